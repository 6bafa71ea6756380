// One operator outside any run, for a subject that lacks it.

#include <c10/core/InferenceMode.h>

#include <algorithm>

#include "reference/interpreter/interpreter.h"
#include "reference/interpreter/results.h"
#include "reference/interpreter/tensors.h"
#include "reference/reference.h"

namespace difftest::reference {
namespace {

c10::IValue FromDatum(const Datum& datum) {
  if (datum.tensor.defined())
    return datum.is_complex ? AsComplex(Borrow(datum.tensor)) : Borrow(datum.tensor);
  if (!datum.list) return ToIValue(datum.constant);
  const c10::impl::GenericList list(c10::AnyType::get());
  for (const Datum& item : *datum.list) list.push_back(FromDatum(item));
  return list;
}

Datum ToDatum(const c10::IValue& value) {
  if (value.isTensor() && value.toTensor().defined())
    return {.tensor = Export(AsReal(value.toTensor())).Clone(),
            .is_complex = value.toTensor().is_complex()};
  if (value.isBool()) return {.constant = value.toBool()};
  if (value.isInt()) return {.constant = value.toInt()};
  if (value.isDouble()) return {.constant = value.toDouble()};
  if (value.isString()) return {.constant = value.toStringRef()};
  if (value.isDevice()) return {.constant = value.toDevice().str()};
  if (value.isNone() || value.isTensor()) return {};
  if (!value.isList() && !value.isTuple()) throw UnsupportedError("its result is no plain data");
  std::vector<Datum> items;
  for (const c10::IValue& item :
       value.isList() ? value.toListRef() : value.toTupleRef().elements().asArrayRef())
    items.push_back(ToDatum(item));
  return {.list = std::move(items)};
}

class LoneOperator : public Interpreter {
 public:
  using Interpreter::Interpreter;

  std::optional<Datum> On(const Function& function, const Op& op, const Stack& operands) {
    const c10::InferenceMode no_autograd;
    // Only a write to the first operand is handed back, and no change to a list.
    const Operator* callee = Operator::Find(op.name);
    const bool writes = callee != nullptr && !callee->written().empty();
    if (writes &&
        (!WritesInPlace(op.name) || callee->written().size() > 1 || !operands.at(0).isTensor()))
      return std::nullopt;
    const std::vector<int64_t> sizes =
        writes ? operands[0].toTensor().sizes().vec() : std::vector<int64_t>();
    Stack stack = operands;
    RunOperator(function, op, stack);
    bool is_shared = writes && operands[0].toTensor().sizes() != sizes;
    const auto is_mutable = [&](ValueId id) { return function.values[id].type.is_mutable; };
    ForEachResult(callee, operands, stack, [&](const Result& result) {
      is_shared |= result.is_view && std::ranges::any_of(op.operands, is_mutable);
    });
    if (is_shared || stack.empty()) return is_shared ? std::nullopt : std::optional(Datum());
    return ToDatum(stack.size() == 1 ? stack[0] : c10::ivalue::Tuple::create(stack));
  }
};

}  // namespace

std::optional<Datum> RunAlone(const Program& program, const Function& function, const Op& op,
                              const std::vector<Datum>& operands) {
  // What stands in for such a tensor would lose its scale.
  if (op.name.find("quantize") != std::string::npos) return std::nullopt;
  Stack stack;
  for (const Datum& operand : operands) stack.push_back(FromDatum(operand));
  try {
    return LoneOperator({&program, &function, {}, {}}).On(function, op, stack);
  } catch (const UnsupportedError&) {
    return std::nullopt;
  } catch (const c10::NotImplementedError&) {
    return std::nullopt;
  } catch (const c10::Error& error) {
    throw InputError(error.what_without_backtrace());
  }
}

}  // namespace difftest::reference
