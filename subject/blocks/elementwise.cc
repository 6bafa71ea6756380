#include "subject/blocks/elementwise.h"

#include <algorithm>
#include <array>

#include "subject/ops/pointwise.h"

namespace difftest::subject {
namespace {

// f32 holds every code of up to 24 bits.
DType ComputeTypeOfCodes(DType real, Range codes) {
  return std::max(-codes.lowest, codes.highest) > 0x1p24 ? DType::kF64 : ComputeType(real);
}

}  // namespace

View Apply(Graph& graph, std::string_view function, std::vector<View> operands, DType dtype) {
  // These give the same bits whether or not their operands have a sign.
  constexpr auto kForU64 = std::to_array<std::string_view>(
      {"add", "sub", "mul", "eq", "ne", "where", "bitwise_and", "bitwise_or", "bitwise_xor"});
  const PointwiseFunction& found = FindPointwise(function);
  if (dtype == DType::kU64 && std::ranges::count(kForU64, function) == 0)
    throw UnsupportedError("the engine lacks this op for u64");
  return graph.Map(found.name, std::move(operands), ComputeType(dtype),
                   found.is_predicate ? DType::kBool : dtype);
}

View Power(Graph& graph, const View& x, double exponent, DType dtype) {
  const DType wide = ComputeType(dtype);
  if (exponent == 1) return graph.Cast(x, dtype);
  if (exponent == 2) return Apply(graph, "mul", {x, x}, dtype);
  if (exponent == 3) return Apply(graph, "mul", {graph.Map("mul", {x, x}, wide), x}, dtype);
  if (exponent == 0.5) return Apply(graph, "sqrt", {x}, dtype);
  if (exponent == -0.5) return Apply(graph, "rsqrt", {x}, dtype);
  return Apply(graph, "pow", {x, graph.Scalar(DType::kF64, exponent)}, dtype);
}

View Quantize(Graph& graph, const View& x, const View& factor, const View& zero_point, Range range,
              DType dtype) {
  Require(IsFloat(x.dtype), "only floats can be quantized");
  Require(range.lowest <= range.highest, "the range of codes is empty");
  return graph.Map(
      "quantize",
      {x, factor.BroadcastTo(x.shape()), zero_point.BroadcastTo(x.shape()),
       graph.Scalar(DType::kF64, range.lowest), graph.Scalar(DType::kF64, range.highest)},
      ComputeTypeOfCodes(x.dtype, range), dtype);
}

View Dequantize(Graph& graph, const View& codes, const Affine& affine, DType dtype) {
  Require(IsFloat(dtype), "codes can only be dequantized to floats");
  return graph.Map("dequantize",
                   {codes, affine.scale.BroadcastTo(codes.shape()),
                    affine.zero_point.BroadcastTo(codes.shape())},
                   ComputeTypeOfCodes(dtype, IsFloat(codes.dtype) ? Range() : RangeOf(codes.dtype)),
                   dtype);
}

}  // namespace difftest::subject
