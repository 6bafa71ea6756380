// ONNX's quantizers, and its products of codes.

#include "reference/composites/quantization.h"

#include <ATen/ops/arange.h>

#include "ir/onnx/types.h"
#include "reference/composites/onnx/node.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference::onnx {
namespace {

// So that it broadcasts to the input: it is one number, a vector along the axis, or one for each
// block along that.
at::Tensor ForEachElement(const Node& n, const at::Tensor& parameter) {
  if (!parameter.defined()) return parameter;
  const at::Tensor wide = c10::isBarebonesUnsignedType(parameter.scalar_type())
                              ? n.Cast(parameter, at::kLong)
                              : parameter;
  const int64_t block = n.Whole("block_size", 0);
  Expect(block >= 0, "its block_size is negative");
  n.Ignore({"axis"});  // If there is one scale.
  if (wide.numel() == 1 && block == 0) return n.Reshape(wide, {});
  const at::Tensor x = n.In(0);
  const int64_t axis = n.Axis(x.dim(), 1);
  Expect(wide.dim() == (block > 0 ? x.dim() : 1), "the scale has the wrong rank");
  if (block == 0) return AlongAxis(n, wide, axis, x);
  Expect(wide.size(axis) == (x.size(axis) + block - 1) / block, "the scales do not fit the blocks");
  return n("index_select", {wide, axis, at::arange(x.size(axis)).floor_divide(block)})
      .expand(x.sizes());
}

Affine AffineOf(const Node& n, std::string_view zero_point) {
  const at::Tensor given = n.Optional(zero_point);
  Expect(!given.defined() || given.numel() == n.In(1).numel(),
         "the zero point does not fit the scale");
  return {ForEachElement(n, n.In(1)), ForEachElement(n, given)};
}

at::Tensor QuantizeLinear(const Node& n) {
  n.Ignore({"saturate"});  // It is for floats of 8 bits.
  difftest::onnx::Element codes = {DType::kU8};
  if (n.Has("y_zero_point")) codes.dtype = DTypeOf(n["y_zero_point"]).value_or(codes.dtype);
  if (n.Is("output_dtype")) codes = difftest::onnx::ElementOf(n.Whole("output_dtype", 0));
  Affine affine = AffineOf(n, "y_zero_point");
  at::ScalarType precision = n.TypeNamed("precision", n.In(1).scalar_type());
  if (c10::isFloat8Type(precision)) precision = at::kFloat;
  at::Tensor x = n.Cast(n.In(0), precision);
  // In half precision the quotient may be rounded too.
  if (c10::isReducedFloatingType(precision) || IsFloat8(codes.dtype)) {
    x = n("div.Tensor", {x, n.Cast(affine.scale, precision)});
    affine.scale = x.new_ones({});
  }
  if (IsFloat8(codes.dtype)) {
    if (!IsZero(affine.zero_point)) x = n("add.Tensor", {n.Widen(x), n.Widen(affine.zero_point)});
    return ToSmallFloat(n, x, codes);
  }
  return Quantize(n, x, affine, RangeOf(codes.dtype, codes.bits), ScalarTypeOf(codes.dtype));
}

at::Tensor DequantizeLinear(const Node& n) {
  return Dequantize(n, n.Workable(n.In(0)), AffineOf(n, "x_zero_point"),
                    n.TypeNamed("output_dtype", n.In(1).scalar_type()));
}

// Of an input of zeros, its definition divides by 0. Engines then choose a scale of their own.
Stack DynamicQuantizeLinear(const Node& n) {
  Stack results = FollowOnnxDefinition(n);
  if (!n.context().allow) return results;
  const at::Tensor any = n.In(0).new_full({}, HUGE_VAL);
  if (!n.In(0).any().item<bool>()) {
    for (const c10::IValue& y : results) n.context().allow(y.toTensor(), any);
  } else if (n.In(0).isneginf().any().item<bool>()) {  // Its zero point is then ∞/∞.
    for (const size_t i : {0, 2}) n.context().allow(results.at(i).toTensor(), any);
  }
  return results;
}

// In fp64, whose sums of these are exact.
at::Tensor Centered(const Node& n, const at::Tensor& codes, const at::Tensor& zero_point) {
  const at::Tensor wide = n.Cast(codes, at::kDouble);
  return zero_point.defined()
             ? n("sub.Tensor", {wide, n.Cast(zero_point, at::kDouble).expand(codes.sizes())})
             : wide;
}

at::Tensor PerRow(const at::Tensor& x) {
  return x.defined() && x.dim() == 1 && x.numel() > 1 ? x.unsqueeze(1) : x;
}

at::Tensor MatrixSums(const Node& n, const at::Tensor& a, const at::Tensor& b) {
  return n("matmul", {Centered(n, a, PerRow(n.Optional("a_zero_point"))),
                      Centered(n, b, n.Optional("b_zero_point"))});
}

at::Tensor WindowSums(const Node& n, const at::Tensor& x, const at::Tensor& filter) {
  const at::Tensor of_input =
      n.Has("x_zero_point") ? n.Reshape(n["x_zero_point"], {}) : at::Tensor();
  const at::Tensor of_filter =
      n.Has("w_zero_point") ? AlongAxis(n, n["w_zero_point"], 0, filter) : at::Tensor();
  return Convolve(n, Centered(n, x, of_input), Centered(n, filter, of_filter),
                  n.Has("B") ? n.Cast(n["B"], at::kDouble) : at::Tensor());
}

at::Tensor AsIntegers(const Node& n, const at::Tensor& sums) {
  return n.Cast(n.Cast(n("round", {sums}), at::kLong), at::kInt);
}

at::Tensor Requantize(const Node& n, const at::Tensor& sums, const at::Tensor& first,
                      const at::Tensor& second) {
  const at::Tensor step = n("mul.Tensor", {n.Widen(first), n.Widen(second)});
  const at::Tensor zero_point = n.Reshape(n["y_zero_point"], {});
  return Quantize(n, n("mul.Tensor", {n.Cast(sums, at::kFloat), step.expand(sums.sizes())}),
                  {n.Reshape(n["y_scale"], {}), zero_point},
                  RangeOf(DTypeOf(zero_point).value_or(DType::kU8)), zero_point.scalar_type());
}

at::Tensor QLinearConv(const Node& n) {
  const at::Tensor sums = WindowSums(n, n["x"], n["w"]);
  return Requantize(n, sums, n.Reshape(n["x_scale"], {}), AlongAxis(n, n["w_scale"], 1, sums));
}

at::Tensor QLinearMatMul(const Node& n) {
  return Requantize(n, MatrixSums(n, n["a"], n["b"]), PerRow(n["a_scale"]), n["b_scale"]);
}

}  // namespace

Table Quantization() {
  return {
      {"ConvInteger", [](const Node& n) { return AsIntegers(n, WindowSums(n, n.In(0), n.In(1))); }},
      {"DequantizeLinear", DequantizeLinear},
      {"DynamicQuantizeLinear", DynamicQuantizeLinear},
      {"MatMulInteger",
       [](const Node& n) { return AsIntegers(n, MatrixSums(n, n.In(0), n.In(1))); }},
      {"QLinearConv", QLinearConv},
      {"QLinearMatMul", QLinearMatMul},
      {"QuantizeLinear", QuantizeLinear},
  };
}

}  // namespace difftest::reference::onnx
