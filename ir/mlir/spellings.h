#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/type.h"

// Every era's name for each construct. Nothing else in the reader knows an era.
namespace difftest::mlir {

enum class Form : uint8_t {
  kOperator,  // An op of torch's libraries, in the regular syntax.
  kForeign,   // An op of a dialect whose syntax is unknown.
  kNamedOperator,
  // Declarations.
  kModule,
  kFunction,
  kGlobal,
  kClass,
  kClassMember,
  kObject,
  kObjectSlot,
  kGlobalSlot,
  kSlotInitializer,
  kInitializeSlots,
  // Constants.
  kTypedConstant,
  kBool,
  kInt,
  kFloat,
  kNumber,
  kString,
  kNone,
  kLiteral,
  // Data.
  kPack,
  kUnpack,
  kAlias,
  kCopy,
  kOverwrite,
  kGetGlobal,
  kSetGlobal,
  kGetAttr,
  kSetAttr,
  kShapeHint,
  // Control.
  kIf,
  kLoop,
  kCalculate,
  kCall,
  kCallMethod,
  kCallIndirect,
  kYield,
};

Form FormOf(std::string_view op_name);

// An operator's name in today's registry, "namespace.name[.overload]". Older files leave out
// overloads, which the operands' types then decide.
std::string OperatorName(std::string_view op_name, const std::vector<const Type*>& operands);

}  // namespace difftest::mlir
