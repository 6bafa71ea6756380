#include "subject/ops/mil/arguments.h"

#include "ir/format.h"
#include "subject/passes/evaluate.h"

namespace difftest::subject::mil {

std::vector<View> Arguments::List(std::string_view name) const {
  const Traced& operand = Operand(name);
  if (!operand.Is<TracedList>()) return {(*this)[name]};
  std::vector<View> views;
  for (const Traced& item : *operand.As<TracedList>())
    views.push_back(item.As<TracedTensor>().Read(graph()));
  Require(!views.empty(), Format("'{}' is empty", name));
  return views;
}

Tensor Arguments::Known(std::string_view name) const {
  const std::optional<Tensor> value = Evaluate(graph(), (*this)[name]);
  if (!value)
    throw UnsupportedError(
        Format("the engine needs a '{}' that depends on no input's elements", name));
  return *value;
}

std::vector<int64_t> Arguments::Ints(std::string_view name) const {
  const Tensor value = Known(name);
  Require(!IsFloat(value.dtype()) && SizeOf(value.dtype()) <= sizeof(int32_t),
          Format("'{}' is not of int32 or bool", name));
  std::vector<int64_t> ints(value.size());
  for (int64_t i = 0; i < value.size(); ++i) ints[i] = static_cast<int64_t>(value.At(i));
  return ints;
}

std::vector<int64_t> Arguments::Ints(std::string_view name, size_t count, int64_t fallback) const {
  std::vector<int64_t> ints = Has(name) ? Ints(name) : std::vector(count, fallback);
  Require(ints.size() == count,
          Format("'{}' should have {} elements, not {}", name, count, ints.size()));
  return ints;
}

double Arguments::Number(std::string_view name, double fallback) const {
  if (!Has(name)) return fallback;
  const Tensor value = Known(name);
  Require(value.size() == 1, Format("'{}' should be one number", name));
  return value.At(0);
}

}  // namespace difftest::subject::mil
