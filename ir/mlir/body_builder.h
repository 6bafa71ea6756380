#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/mlir/program_builder.h"
#include "ir/mlir/syntax.h"
#include "ir/program.h"

namespace difftest::mlir {

// What a name stands for: a value of the function, or else an object or a function's symbol.
struct Binding {
  std::optional<ValueId> value = {};
  const StaticValue* object = nullptr;
  std::string symbol = {};
  const Type* type = nullptr;  // As written, for checking uses; null if unknown.
};

// One function under construction: its names in scope, and the block that ops are appended to.
class BodyBuilder {
 public:
  BodyBuilder(ProgramBuilder& program, Function& function)
      : program_(&program), function_(&function), block_(&function.body), scopes_(1) {}

  ProgramBuilder& program() const { return *program_; }
  const ModuleIndex& index() const { return program_->index(); }
  Value& value(ValueId id) const { return function_->values[id]; }
  Block& block() const { return *block_; }
  Scanner ScannerAt(size_t offset) const { return Scanner(program_->source(), offset); }

  [[noreturn]] void Fail(const syntax::Op& op, std::string_view cause) const;
  void Require(const syntax::Op& op, size_t operands, size_t results, size_t regions = 0) const;

  // Runs `fill` with a scope of its own, appending to `block`.
  void Within(Block& block, const std::function<void()>& fill);

  // These fail for a name that is defined twice, not at all, or with another type.
  void Bind(const syntax::Value& name, Binding binding);
  ValueId Define(const syntax::Value& name);
  const Binding& Find(const syntax::Value& use) const;
  std::vector<ValueId> Values(std::span<const syntax::Value> uses) const;
  // The op's first operand.
  const StaticValue& Object(const syntax::Op& op) const;

  // A value that has no name in scope.
  ValueId NewValue(const std::string& name, Type type);

  // Append leaves the results to the caller. Emit defines those of `source`.
  Op& Append(OpKind kind, const syntax::Op& source, std::vector<ValueId> operands = {});
  Op& Emit(OpKind kind, const syntax::Op& source, std::vector<ValueId> operands);

 private:
  ProgramBuilder* program_;
  Function* function_;
  Block* block_;
  std::vector<std::unordered_map<std::string, Binding>> scopes_;
};

}  // namespace difftest::mlir
