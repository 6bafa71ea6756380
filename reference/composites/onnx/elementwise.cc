// ONNX's pointwise ops and its reductions.

#include <ATen/ops/arange.h>

#include <cmath>

#include "ir/onnx/types.h"
#include "reference/composites/onnx/node.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference::onnx {
namespace {

enum class Gives : uint8_t { kNumber, kBits, kTruth };  // Bits are the same with a sign or without.

// Arithmetic stays in half precision, where LibTorch's result is the one that users compare with.
at::Tensor Operand(const Node& n, const at::Tensor& x, Gives gives = Gives::kNumber) {
  return x.is_floating_point() ? x : n.Workable(x, gives != Gives::kBits);
}

auto Pointwise(std::string_view name, size_t count, Gives gives = Gives::kNumber) {
  return [=](const Node& n) {
    Stack operands;
    for (size_t i = 0; i < count; ++i) {
      Expect(n.In(i).dtype() == n.dtype(), "its inputs differ in dtype");
      operands.emplace_back(Operand(n, n.In(i), gives));
    }
    const at::Tensor y = n(name, operands);
    return gives == Gives::kTruth ? y : n.Cast(y, n.dtype());
  };
}

auto Folding(std::string_view name, bool averages = false) {
  return [=](const Node& n) {
    const std::vector<at::Tensor> inputs = n.Inputs();
    at::Tensor y = Operand(n, inputs[0]);
    for (size_t i = 1; i < inputs.size(); ++i) y = n(name, {y, Operand(n, inputs[i])});
    return n.Cast(averages ? n("div.Scalar", {y, std::ssize(inputs)}) : y, inputs[0].scalar_type());
  };
}

at::Tensor Div(const Node& n) {
  if (n.In(0).is_floating_point()) return Pointwise("div.Tensor", 2)(n);
  return n.Cast(n("div.Tensor_mode", {n.Workable(n.In(0)), n.Workable(n.In(1)), "trunc"}),
                n.dtype());
}

at::Tensor Pow(const Node& n) {
  const bool has_floats = n.In(0).is_floating_point() || n.In(1).is_floating_point();
  const auto operand = [&](size_t i) {
    if (n.In(0).dtype() == n.In(1).dtype()) return n.Workable(n.In(i));
    if (!has_floats) return n.Cast(n.In(i), at::kLong);
    return n.Cast(n.In(i), n.dtype() == at::kFloat && !n.In(1).is_floating_point() ? at::kFloat
                                                                                   : at::kDouble);
  };
  return n.Cast(n("pow.Tensor_Tensor", {operand(0), operand(1)}), n.dtype());
}

at::Tensor BitShift(const Node& n) {
  const bool is_left = n.Choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  const at::Tensor x = n.Cast(n.Workable(n.In(0), !is_left), at::kLong);
  const at::Tensor factor = n("pow.Tensor_Tensor", {x.new_full({}, 2), n.Cast(n.In(1), at::kLong)});
  return n.Cast(is_left ? n("mul.Tensor", {x, factor}) : n("div.Tensor_mode", {x, factor, "trunc"}),
                n.dtype());
}

at::Tensor IsInf(const Node& n) {
  at::Tensor y = n("isinf", {n.In(0)});
  if (!n.Is("detect_negative", true)) y = n("logical_and", {y, n("gt.Scalar", {n.In(0), 0})});
  return n.Is("detect_positive", true) ? y : n("logical_and", {y, n("lt.Scalar", {n.In(0), 0})});
}

at::Tensor Clip(const Node& n) {
  at::Tensor y = Operand(n, n.In(0));
  for (const auto& [limit, keep] : {std::pair("min", "maximum"), {"max", "minimum"}}) {
    if (n.Has(limit)) y = n(keep, {y, n.Reshape(Operand(n, n.Optional(limit)), {})});
  }
  // ONNX's text has the largest numbers for limits that are left out, and its definition none.
  if (y.is_floating_point() && n.context().allow && y.isinf().any().item<bool>()) {
    y = n("clone", {y});
    n.context().allow(y, y.abs().where(y.isinf(), 0));
  }
  return n.Cast(y, n.dtype());
}

// Unlike ATen's, it keeps a NaN.
at::Tensor Sign(const Node& n) {
  const at::Tensor y = Pointwise("sign", 1)(n);
  return y.is_floating_point() ? n("where.self", {n("isnan", {n.In(0)}), n.In(0), y}) : y;
}

at::Tensor Where(const Node& n) {
  return n.Cast(n("where.self",
                  {n.In(0), Operand(n, n.In(1), Gives::kBits), Operand(n, n.In(2), Gives::kBits)}),
                n.In(1).scalar_type());
}

at::Tensor CastTo(const Node& n) {
  n.Ignore({"saturate", "round_mode"});  // They are for floats of 8 bits.
  const auto [dtype, bits] = difftest::onnx::ElementOf(n.Whole("to", 0));
  if (IsFloat8(dtype)) return ToSmallFloat(n, n.In(0), {dtype, bits});
  if (bits == 0) return n.Cast(n.In(0), ScalarTypeOf(dtype));
  const int64_t shift = dtype == DType::kI8 ? 8 : 0;
  const at::Tensor low =
      n("remainder.Scalar", {n("add.Scalar", {n.Cast(n.In(0), at::kLong), shift}), 16});
  const at::Tensor y = n.Cast(n("sub.Scalar", {low, shift}), ScalarTypeOf(dtype));
  // ONNX leaves open what a float that is out of range becomes.
  if (n.In(0).is_floating_point() && n.context().allow) {
    const at::Tensor x = n.In(0).to(at::kDouble);
    const at::Tensor is_outside = x.ne(x.clamp(-shift, 15 - shift));
    if (is_outside.any().item<bool>())
      n.context().allow(y, x.new_zeros(x.sizes()).masked_fill(is_outside, HUGE_VAL));
  }
  return y;
}

Stack Dropout(const Node& n) {
  n.Ignore({"ratio", "seed"});
  const bool trains = n.opset() < 7 ? !n.Is("is_test") : n.Is("training_mode");
  if (trains && n.Real("ratio", 0.5) != 0) throw UnsupportedError("dropout is random in training");
  const at::Tensor mask = n.In(0).new_ones(n.In(0).sizes(), n.opset() < 10 ? n.dtype() : at::kBool);
  // Only since opset 12 does ONNX say what the mask holds in inference.
  if (n.opset() < 12 && n.results() > 1 && n.context().allow)
    n.context().allow(mask, mask.new_full(mask.sizes(), HUGE_VAL, at::kDouble));
  return {n.In(0), mask};
}

// Before opset 7, a vector of slopes is for the channels.
Stack ParametricRelu(const Node& n) {
  Stack operands = n.operands();
  if (n.opset() < 7 && n.In(1).dim() == 1 && n.In(0).dim() > 2)
    operands[1] = StartingAt(n.In(1), 1, n.In(0).dim());
  return FollowOnnxDefinition({n.context(), operands});
}

// `reduce(x, axes)` keeps the axes.
template <typename Reduce>
auto Reduction(Reduce reduce) {
  return [=](const Node& n) {
    const bool keeps = n.Is("keepdims", true);
    if (n.Is("noop_with_empty_axes") && n.Wholes("axes").empty()) return n.In(0);
    const Ints axes = n.Wholes("axes").empty() ? Sequence(0, n.In(0).dim()) : n.Axes({});
    const at::Tensor y = n.Cast(reduce(n, n.Workable(n.In(0)), axes), n.dtype());
    return keeps ? y : y.squeeze(axes);
  };
}

at::Tensor Sum(const Node& n, const at::Tensor& x, const Ints& axes) {
  return n("sum.dim_IntList", {x, axes, true});
}

at::Tensor Mean(const Node& n, const at::Tensor& x, const Ints& axes) {
  if (x.is_floating_point()) return n("mean.dim", {x, axes, true});
  const at::Tensor sum = Sum(n, x, axes);
  return x.numel() == 0 ? sum : n("div.Scalar_mode", {sum, x.numel() / sum.numel(), "trunc"});
}

at::Tensor Product(const Node& n, at::Tensor x, const Ints& axes) {
  if (x.dim() == 0) return x;
  Ints shape = x.sizes().vec();
  for (const int64_t axis : axes) shape.at(axis) = 1;
  const int64_t kept = x.dim() - std::ssize(axes);
  x = n("flatten.using_ints", {x.movedim(axes, Sequence(kept, x.dim())), kept});
  return n.Reshape(n("prod.dim_int", {x, kept}), shape);
}

// Of no elements, it is the far end of the dtype.
auto Extreme(bool is_largest) {
  return Reduction([=](const Node& n, const at::Tensor& x, const Ints& axes) {
    if (x.numel() > 0) return n(is_largest ? "amax" : "amin", {x, axes, true});
    const at::Tensor none = x.sum(axes, true);
    if (x.is_floating_point()) return none.fill_(is_largest ? -HUGE_VAL : HUGE_VAL);
    if (n.dtype() == at::kLong) return none.fill_(is_largest ? INT64_MIN : INT64_MAX);
    const Range range = RangeOf(DTypeOf(n.In(0)).value_or(DType::kI64));
    return none.fill_(is_largest ? range.lowest : range.highest);
  });
}

at::Tensor LogOfSumOfExp(const Node& n, const at::Tensor& x, const Ints& axes) {
  Expect(x.is_floating_point(), "it needs floats");
  return n("logsumexp", {x, axes, true});
}

auto IndexOf(std::string_view extreme) {
  return [=](const Node& n) {
    const at::Tensor x = n.Workable(n.In(0));
    const int64_t axis = n.Axis(x.dim(), 0);
    const bool keeps = n.Is("keepdims", true);
    if (!n.Is("select_last_index")) return n(extreme, {x, axis, keeps});
    return n("rsub.Scalar",
             {n(extreme, {n("flip", {x, Ints{axis}}), axis, keeps}), x.size(axis) - 1});
  };
}

// Of equal elements, the earlier comes first.
Stack TopK(const Node& n) {
  const at::Tensor x = n.Workable(n.In(0));
  const int64_t axis = n.Axis(x.dim(), -1);
  const int64_t count = n.Whole(n.Has("K") ? "K" : "k", 0);
  if (!n.Is("sorted", true) && count > 1)
    throw UnsupportedError("unsorted results may come in any order");
  const Stack sorted = n.Results("sort.stable", {x, true, axis, n.Is("largest", true)});
  return {n.Cast(sorted[0].toTensor().narrow(axis, 0, count), n.dtype()),
          sorted[1].toTensor().narrow(axis, 0, count)};
}

auto Cumulative(std::string_view name, int64_t neutral) {
  return [=](const Node& n) {
    at::Tensor y = n.Workable(n.In(0), false);
    const int64_t axis = n.Axis(y.dim(), 0);
    if (n.Is("reverse")) y = n("flip", {y, Ints{axis}});
    if (n.Is("exclusive") && y.size(axis) > 0) {
      const at::Tensor first = y.new_full(y.narrow(axis, 0, 1).sizes(), neutral);
      y = n("cat", {std::vector{first, y.slice(axis, 0, -1)}, axis});
    }
    y = n(name, {y, axis});
    return n.Cast(n.Is("reverse") ? n("flip", {y, Ints{axis}}) : y, n.dtype());
  };
}

// Until opset 13 the input counts as a matrix, whose columns start at the axis.
auto ByRow(std::string_view name) {
  return [=](const Node& n) {
    const bool is_old = n.opset() < 13;
    const int64_t axis = n.Axis(n.In(0).dim(), is_old ? 1 : -1);
    const at::Tensor x = is_old ? n("flatten.using_ints", {n.WideAt(0), axis}) : n.WideAt(0);
    at::Tensor y = n(name, {x, axis});
    if (name == "argmax")
      y = n("eq.Tensor", {y.unsqueeze(-1), at::arange(x.size(axis))}).movedim(-1, axis);
    return n.Reshape(n.Cast(y, n.dtype()), n.In(0).sizes().vec());
  };
}

}  // namespace

Table Elementwise() {
  using enum Gives;
  Table table = {
      {"Add", Pointwise("add.Tensor", 2, kBits)},
      {"And", Pointwise("logical_and", 2)},
      {"ArgMax", IndexOf("argmax")},
      {"ArgMin", IndexOf("argmin")},
      {"BitShift", BitShift},
      {"BitwiseAnd", Pointwise("bitwise_and.Tensor", 2, kBits)},
      {"BitwiseNot", Pointwise("bitwise_not", 1, kBits)},
      {"BitwiseOr", Pointwise("bitwise_or.Tensor", 2, kBits)},
      {"BitwiseXor", Pointwise("bitwise_xor.Tensor", 2, kBits)},
      {"Cast", CastTo},
      {"Clip", Clip},
      {"CumProd", Cumulative("cumprod", 1)},
      {"CumSum", Cumulative("cumsum", 0)},
      {"Div", Div},
      {"Dropout", Dropout},
      {"Equal", Pointwise("eq.Tensor", 2, kTruth)},
      {"Gelu",
       [](const Node& n) {
         return n("gelu", {n.In(0), n.Choice("approximate", {"none", "tanh"})});
       }},
      {"Greater", Pointwise("gt.Tensor", 2, kTruth)},
      {"Hardmax", ByRow("argmax")},
      {"Identity", [](const Node& n) { return n.In(0); }},
      {"IsInf", IsInf},
      {"IsNaN", Pointwise("isnan", 1, kTruth)},
      {"Less", Pointwise("lt.Tensor", 2, kTruth)},
      {"LogSoftmax", ByRow("log_softmax.int")},
      {"Max", Folding("maximum")},
      {"Mean", Folding("add.Tensor", true)},
      {"Min", Folding("minimum")},
      {"Mod",
       [](const Node& n) {
         return Pointwise(n.Is("fmod") ? "fmod.Tensor" : "remainder.Tensor", 2)(n);
       }},
      {"Mul", Pointwise("mul.Tensor", 2, kBits)},
      {"Not", Pointwise("logical_not", 1)},
      {"Or", Pointwise("logical_or", 2)},
      {"PRelu", ParametricRelu},
      {"Pow", Pow},
      {"ReduceLogSumExp", Reduction(LogOfSumOfExp)},
      {"ReduceMax", Extreme(true)},
      {"ReduceMean", Reduction(Mean)},
      {"ReduceMin", Extreme(false)},
      {"ReduceProd", Reduction(Product)},
      {"ReduceSum", Reduction(Sum)},
      {"Sign", Sign},
      {"Softmax", ByRow("softmax.int")},
      // ONNX has no threshold. ATen's usual one shows in f64, and past this one f32 would overflow.
      {"Softplus", [](const Node& n) { return n("softplus", {n.In(0), 1, 80}); }},
      {"Sub", Pointwise("sub.Tensor", 2, kBits)},
      {"Sum", Folding("add.Tensor")},
      {"TopK", TopK},
      {"Where", Where},
      {"Xor", Pointwise("logical_xor", 2)},
  };
  // ATen has these under the same names, in lower case.
  for (const std::string_view name :
       {"abs",  "acos",  "acosh",   "asin", "asinh", "atan", "atanh", "ceil",
        "cos",  "cosh",  "erf",     "exp",  "floor", "log",  "neg",   "reciprocal",
        "relu", "round", "sigmoid", "sin",  "sinh",  "sqrt", "tan",   "tanh"})
    table.emplace_back(static_cast<char>(std::toupper(name[0])) + std::string(name.substr(1)),
                       Pointwise(name, 1));
  return table;
}

}  // namespace difftest::reference::onnx
