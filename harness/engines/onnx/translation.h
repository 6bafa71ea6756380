#pragma once

#include <functional>
#include <numeric>
#include <optional>
#include <string_view>

#include "harness/engines/onnx/graph.h"
#include "ir/case/case.h"

namespace difftest::harness::to_onnx {

// What a quantized tensor's codes stand for.
struct Affine {
  Wire scale;
  Wire zero_point = {};
  Attributes attributes = {};
};

// The graph so far, with what the steps before have left.
struct Context {
  const Case* c;
  std::vector<std::string> names;  // By variable.
  Graph graph;
  std::map<size_t, Affine> quantized = {};
};

// One step as it is translated: its arguments by name, and the way to add nodes.
class Translation {
 public:
  Translation(Context& context, size_t step) : context_(&context), index_(step) {}

  const Step& step() const { return context_->c->steps[index_]; }
  int opset() const { return context_->graph.opset; }
  Context& context() const { return *context_; }
  [[noreturn]] void Refuse(const std::string& reason) const;

  const Variable& VariableOf(Ref ref) const { return (*context_->c)[ref]; }
  // Of a result, as the reference has it.
  DType dtype(size_t result = 0) const { return VariableOf(step().results[result]).dtype; }
  const Shape& shape() const { return VariableOf(step().results[0]).shape; }

  // The name of the first argument, which ATen and MIL spell differently.
  std::string_view first() const { return step().arguments[0].name; }
  // False for None, and for an argument that the op does not have.
  bool Has(std::string_view name) const;
  // Null unless it is a tensor.
  const Variable* Find(std::string_view name) const;
  Shape ShapeOf(std::string_view name) const;
  int64_t RankOf(std::string_view name) const { return std::ssize(ShapeOf(name)); }
  // A number, or a constant tensor of one element.
  double Real(std::string_view name, double fallback = 0) const;
  int64_t Int(std::string_view name, int64_t fallback = 0) const;
  Ints List(std::string_view name, const Ints& fallback = {}) const;
  std::string Text(std::string_view name, std::string_view fallback = "") const;

  Wire WireOf(Ref ref) const;
  // A tensor as it is.
  Wire operator[](std::string_view name) const;
  // A tensor, a number or a list of integers, in that dtype. For None it is the absent wire.
  Wire As(std::string_view name, DType dtype) const;
  // The same, but a weight is converted here and not by a node, and may be given another shape.
  Wire Parameter(std::string_view name, DType dtype, const std::optional<Shape>& shape = {}) const;
  Wires Tensors(std::string_view name) const;

  // Adds a node whose one output has the dtype of its first input, unless another is given.
  Wire operator()(const std::string& type, const Wires& inputs, const Attributes& attributes = {},
                  std::optional<DType> dtype = {}) const;
  Wires Node(const std::string& type, Wires inputs, const Attributes& attributes,
             const std::vector<DType>& dtypes) const;

  Wire Constant(const Tensor& contents) const;
  Wire Number(DType dtype, double value) const { return Constant(Tensor::Full(dtype, {}, value)); }
  Wire Numbers(const Ints& values) const;
  Wire Cast(const Wire& x, DType dtype) const;
  Wire Reshape(const Wire& x, const Shape& shape) const;
  Wire Expand(const Wire& x, const Shape& shape) const {
    return (*this)("Expand", {x, Numbers(shape)});
  }
  Wire Transpose(const Wire& x, Ints order) const;
  Wire Slice(const Wire& x, const Ints& starts, const Ints& ends, const Ints& axes,
             const Ints& steps) const {
    return (*this)("Slice", {x, Numbers(starts), Numbers(ends), Numbers(axes), Numbers(steps)});
  }
  Wire Stack(Wires parts, int64_t axis) const;
  // An op that gives bools.
  Wire Test(const std::string& type, const Wires& inputs) const {
    return (*this)(type, inputs, {}, DType::kBool);
  }
  Wire Where(const Wire& condition, const Wire& yes, const Wire& no) const {
    return (*this)("Where", {condition, yes, no}, {}, yes.dtype);
  }
  // With a number as its second input.
  Wire With(const std::string& type, const Wire& x, double number) const {
    return (*this)(type, {x, Number(x.dtype, number)});
  }
  Wire IsBelow(const Wire& x, double number) const {
    return Test("Less", {x, Number(x.dtype, number)});
  }
  Wire Equals(const Wire& x, double number) const {
    return Test("Equal", {x, Number(x.dtype, number)});
  }
  // Over all axes if there are none.
  Wire Reduce(const std::string& type, const Wire& x, const Ints& axes, bool keeps_axes) const;

 private:
  Context* context_;
  size_t index_;
};

// An op that takes several nodes computes f16 and bf16 in f32, so that it rounds only its result.
inline DType Wide(DType dtype) { return IsHalf(dtype) ? DType::kF32 : dtype; }

inline int64_t Wrapped(int64_t axis, int64_t rank) { return axis < 0 ? axis + rank : axis; }

inline Ints Axes(int64_t rank) {
  Ints axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

// The order that undoes a transpose.
inline Ints Inverse(const Ints& order) {
  Ints back(order.size());
  for (int64_t i = 0; const int64_t axis : order) back[axis] = i++;
  return back;
}

// Gives an op's result, or its results. They are then cast to the dtypes that they should have.
struct Rule : std::function<Wires(const Translation&)> {
  template <typename Translate>
  Rule(Translate translate)
      : function([translate = std::move(translate)](const Translation& c) {
          return Wires{translate(c)};
        }) {}
};

// Each of these is one file of ops/. A rule serves all the ops whose names its key has.
using RuleTable = std::vector<std::pair<std::string, Rule>>;
RuleTable FunctionRules();
RuleTable IndexingRules();
RuleTable LayerRules();
RuleTable MovementRules();
RuleTable PointwiseRules();
RuleTable QuantizationRules();
RuleTable ResizeRules();
RuleTable StatisticsRules();
RuleTable WindowRules();

// If the operands are PyTorch's quantized tensors: `type` on what they stand for, or
// `integer_type` on their codes, as the step's result asks. Otherwise just `type`.
Wire Product(const Translation& c, const std::string& type, const std::string& integer_type,
             const std::vector<std::string_view>& operands, const Attributes& attributes);

}  // namespace difftest::harness::to_onnx
