#include "subject/ops/onnx/arguments.h"

#include <algorithm>

#include "subject/lowering/registry.h"
#include "subject/passes/evaluate.h"

namespace difftest::subject::onnx {

std::vector<View> Arguments::All() const {
  std::vector<View> views = call().ReadAll(Noted(0));
  Require(!views.empty(), "it needs an input");
  return views;
}

View Arguments::Named(std::string_view name, DType dtype) const {
  const Traced& operand = Operand(name);
  return operand.IsNumber() ? graph().Constant(ScalarTensor(operand, dtype)) : Read(operand);
}

Tensor Arguments::Known(const View& x) const {
  const std::optional<Tensor> constant = Evaluate(graph(), x);
  return constant ? *constant : call().ElementsOf(x);
}

std::vector<int64_t> Arguments::Ints(std::string_view name) const {
  if (!Has(name)) return {};
  if (!Operand(name).Is<TracedTensor>()) return call().Ints(PlaceOf(name));
  const Tensor known = Known(graph().Cast(Named(name), DType::kI64));
  return {known.elements<int64_t>().begin(), known.elements<int64_t>().end()};
}

std::vector<double> Arguments::Reals(std::string_view name) const {
  std::vector<double> reals;
  if (!Has(name)) return reals;
  if (const auto* list = std::get_if<TracedList>(&Operand(name))) {
    for (const Traced& item : **list) reals.push_back(item.ToDouble());
    return reals;
  }
  const Tensor known = Known(Named(name, DType::kF64));
  for (int64_t i = 0; i < known.size(); ++i) reals.push_back(known.At(i));
  return reals;
}

Shape Arguments::Sizes(std::string_view name, size_t count, int64_t fallback) const {
  Shape sizes = Has(name) ? Ints(name) : Shape(count, fallback);
  Require(sizes.size() == count,
          Format("'{}' should have {} elements, not {}", name, count, sizes.size()));
  Require(std::ranges::all_of(sizes, [](int64_t n) { return n >= 0 && n <= kMaxSize; }),
          Format("'{}' is out of range", name));
  return sizes;
}

int64_t Arguments::Int(std::string_view name, int64_t fallback) const {
  const std::vector<int64_t> ints = Has(name) ? Ints(name) : std::vector{fallback};
  Require(ints.size() == 1, Format("'{}' should be one number", name));
  return ints[0];
}

double Arguments::Real(std::string_view name, double fallback) const {
  const std::vector<double> reals = Has(name) ? Reals(name) : std::vector{fallback};
  Require(reals.size() == 1, Format("'{}' should be one number", name));
  return reals[0];
}

View Arguments::Aten(std::string_view name, std::vector<Traced> operands) const {
  const Op op = {.name = Format("aten.{}", name), .location = {}};
  return Read(
      (*FindLowering(op.name, false))({graph(), op, std::move(operands), call().context()}));
}

std::vector<View> Arguments::Onnx(std::string_view type, const NamedInputs& inputs,
                                  std::initializer_list<std::string_view> attributes,
                                  size_t results) const {
  Op op = {
      .name = Format("onnx.{}", type), .location = {}, .results = std::vector<ValueId>(results)};
  std::vector<Traced> operands;
  for (const auto& [name, x] : inputs) {
    if (!x) continue;
    op.operand_names.push_back(name);
    operands.emplace_back(TracedTensor(*x));
  }
  for (const std::string_view name : attributes) {
    if (!Has(name)) continue;
    op.operand_names.emplace_back(name);
    operands.push_back(Operand(name));
  }
  op.operands.resize(operands.size());
  const Traced result = (*FindLowering(op.name, false))({graph(), op, operands, call().context()});
  if (results == 1) return {Read(result)};
  return With({result}).ReadAll(0);
}

View FromAxis(View x, size_t axis, size_t rank) {
  Require(axis + x.rank() <= rank, "its second input does not fit the first");
  while (axis + x.rank() < rank) x = x.Unsqueeze(x.rank());
  return x;
}

}  // namespace difftest::subject::onnx
