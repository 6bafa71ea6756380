#include "harness/engines/onnx/translation.h"

#include <algorithm>

#include "fuzz/data.h"
#include "harness/engines/flat_subject.h"
#include "ir/onnx/types.h"

namespace difftest::harness::to_onnx {
namespace {

using Source = Variable::Source;

// Exactly, and wrapping as PyTorch does.
Tensor Integers(DType dtype, const Shape& shape, const Ints& values) {
  Tensor x(dtype, shape);
  VisitDType(dtype, [&]<typename T> {
    std::ranges::transform(values, x.data<T>(),
                           [](int64_t value) { return static_cast<T>(value); });
  });
  return x;
}

}  // namespace

void Translation::Refuse(const std::string& reason) const { throw UnsupportedStep(reason, index_); }

bool Translation::Has(std::string_view name) const {
  const auto found = std::ranges::find(step().arguments, name, &Argument::name);
  return found != step().arguments.end() && !std::holds_alternative<std::monostate>(found->value);
}

const Variable* Translation::Find(std::string_view name) const {
  const auto* ref = step().Find<Ref>(name);
  return ref == nullptr ? nullptr : &VariableOf(*ref);
}

Shape Translation::ShapeOf(std::string_view name) const {
  if (const auto* ints = step().Find<Ints>(name)) return {std::ssize(*ints)};
  return Find(name) == nullptr ? Shape() : Find(name)->shape;
}

double Translation::Real(std::string_view name, double fallback) const {
  if (const auto* real = step().Find<double>(name)) return *real;
  if (const auto* whole = step().Find<int64_t>(name)) return static_cast<double>(*whole);
  if (const auto* flag = step().Find<bool>(name)) return *flag ? 1 : 0;
  if (!Has(name)) return fallback;
  const Variable* x = Find(name);
  if (x == nullptr || x->source != Source::kWeight || x->contents.size() != 1)
    Refuse(Format("ONNX needs one constant number for '{}'", name));
  return x->contents.At(0);
}

int64_t Translation::Int(std::string_view name, int64_t fallback) const {
  if (const auto* whole = step().Find<int64_t>(name)) return *whole;
  return Has(name) ? static_cast<int64_t>(Real(name)) : fallback;
}

Ints Translation::List(std::string_view name, const Ints& fallback) const {
  if (const auto* ints = step().Find<Ints>(name)) return *ints;
  return Has(name) ? Ints{Int(name)} : fallback;
}

std::string Translation::Text(std::string_view name, std::string_view fallback) const {
  const auto* text = step().Find<std::string>(name);
  return text != nullptr ? *text : std::string(fallback);
}

Wire Translation::WireOf(Ref ref) const {
  const Variable& x = VariableOf(ref);
  const std::string& name = context_->names[ref.index];
  if (x.source == Source::kWeight) context_->graph.initializers[name] = x.contents;
  return {name, x.dtype};
}

Wire Translation::operator[](std::string_view name) const {
  const auto* ref = step().Find<Ref>(name);
  if (ref == nullptr) Refuse(Format("its translation needs a tensor for '{}'", name));
  return WireOf(*ref);
}

Wire Translation::As(std::string_view name, DType dtype) const {
  if (!Has(name)) return {};
  if (Find(name) != nullptr) return Cast((*this)[name], dtype);
  if (const auto* real = step().Find<double>(name))
    return Constant(fuzz::Converted(
        Tensor::Full(DType::kF64, {}, IsFloat(dtype) ? *real : std::trunc(*real)), dtype));
  return Constant(Integers(dtype, ShapeOf(name), List(name)));
}

Wire Translation::Parameter(std::string_view name, DType dtype,
                            const std::optional<Shape>& shape) const {
  const Variable* x = Find(name);
  const bool is_weight = x != nullptr && x->source == Source::kWeight;
  const Wire wire = is_weight && x->dtype != dtype ? Constant(fuzz::Converted(x->contents, dtype))
                                                   : As(name, dtype);
  return !Has(name) || !shape || shape == ShapeOf(name) ? wire : Reshape(wire, *shape);
}

Wires Translation::Tensors(std::string_view name) const {
  const auto* refs = step().Find<Refs>(name);
  if (refs == nullptr) return {As(name, dtype())};
  Wires wires;
  for (const Ref ref : *refs) wires.push_back(WireOf(ref));
  return wires;
}

Wire Translation::operator()(const std::string& type, const Wires& inputs,
                             const Attributes& attributes, std::optional<DType> dtype) const {
  return Node(type, inputs, attributes, {dtype.value_or(inputs[0].dtype)})[0];
}

Wires Translation::Node(const std::string& type, Wires inputs, const Attributes& attributes,
                        const std::vector<DType>& dtypes) const {
  while (inputs.back().name.empty()) inputs.pop_back();
  std::vector<to_onnx::Node>& nodes = context_->graph.nodes;
  Wires outputs;
  for (const DType dtype : dtypes)
    outputs.push_back({Format("t{}_{}", nodes.size(), outputs.size()), dtype});
  nodes.push_back({type, std::move(inputs), outputs, attributes, index_});
  return outputs;
}

Wire Translation::Constant(const Tensor& contents) const {
  NamedTensors& initializers = context_->graph.initializers;
  const std::string name = Format("c{}", initializers.size());
  initializers[name] = contents;
  return {name, contents.dtype()};
}

Wire Translation::Numbers(const Ints& values) const {
  return Constant(Integers(DType::kI64, {std::ssize(values)}, values));
}

Wire Translation::Cast(const Wire& x, DType dtype) const {
  if (x.dtype == dtype) return x;
  if (dtype == DType::kF8E8M0) Refuse("ONNX casts to e8m0 otherwise than PyTorch");
  Attributes attributes = {{"to", difftest::onnx::CodeOf(dtype)}};
  // PyTorch saturates only e4m3fn.
  if (IsFloat8(dtype) && dtype != DType::kF8E4M3Fn) attributes["saturate"] = 0;
  return (*this)("Cast", {x}, attributes, dtype);
}

Wire Translation::Reshape(const Wire& x, const Shape& shape) const {
  const bool is_empty = std::ranges::count(shape, 0) > 0;
  return (*this)("Reshape", {x, Numbers(shape)},
                 is_empty ? Attributes{{"allowzero", 1}} : Attributes());
}

Wire Translation::Transpose(const Wire& x, Ints order) const {
  for (int64_t& axis : order) axis = Wrapped(axis, std::ssize(order));
  return order.empty() ? x : (*this)("Transpose", {x}, {{"perm", order}});
}

Wire Translation::Stack(Wires parts, int64_t axis) const {
  for (Wire& part : parts) part = (*this)("Unsqueeze", {part, Numbers({axis})});
  return (*this)("Concat", parts, {{"axis", axis}});
}

Wire Translation::Reduce(const std::string& type, const Wire& x, const Ints& axes,
                         bool keeps_axes) const {
  Attributes attributes = {{"keepdims", keeps_axes ? 1 : 0}};
  if (axes.empty()) return (*this)(type, {x}, attributes);
  if (opset() >= 18 || type == "ReduceSum") return (*this)(type, {x, Numbers(axes)}, attributes);
  attributes["axes"] = axes;
  return (*this)(type, {x}, attributes);
}

}  // namespace difftest::harness::to_onnx
