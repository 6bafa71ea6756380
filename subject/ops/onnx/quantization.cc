// Quantizers, and products of codes.

#include "ir/onnx/types.h"
#include "subject/blocks/elementwise.h"
#include "subject/blocks/movement.h"
#include "subject/blocks/products.h"
#include "subject/ops/onnx/small_floats.h"
#include "subject/ops/onnx/windows.h"
#include "subject/passes/evaluate.h"

namespace difftest::subject::onnx {
namespace {

using difftest::onnx::ElementOf;

// A scale or a zero point of the tensor, of each slice along 'axis', or of each block along it.
View Spread(const Arguments& in, const View& parameter) {
  Graph& graph = in.graph();
  const View x = in[0];
  in.Ignore({"axis", "block_size"});  // If there is one for all.
  if (parameter.layout.size() == 1) return graph.Reshape(parameter, {});
  const size_t axis = in.Axis(x.rank(), 1);
  const int64_t block = in.Sizes("block_size", 1, 0)[0];
  if (block == 0) return AlongAxis(graph, parameter, axis, x.rank());
  Require(parameter.rank() == x.rank(), "the scales of blocks need the input's rank");
  std::vector<int64_t> blocks(x.shape()[axis]);
  for (int64_t i = 0; i < std::ssize(blocks); ++i) blocks[i] = i / block;
  return Take(graph, parameter, axis, blocks);
}

View ZeroPoint(const Arguments& in, std::string_view name) {
  return in.Has(name) ? in.Named(name) : in.graph().Scalar(DType::kU8, 0);
}

View ToCodes(const Arguments& in) {
  Graph& graph = in.graph();
  in.Ignore({"saturate"});  // Only floats of 8 bits have it.
  const View zero_point = ZeroPoint(in, "y_zero_point");
  const auto [dtype, bits] = in.Int("output_dtype", 0) == 0
                                 ? difftest::onnx::Element{zero_point.dtype}
                                 : ElementOf(in.Int("output_dtype", 0));
  // The division is in the scale's dtype, unless the node names another.
  const DType precision =
      in.Int("precision", 0) == 0 ? in[1].dtype : ElementOf(in.Int("precision", 0)).dtype;
  const View steps = graph.Map("div", {in[0], Spread(in, in[1]).BroadcastTo(in[0].shape())},
                               IsFloat8(precision) ? DType::kF32 : precision);
  if (IsFloat8(dtype))
    return ToSmallFloat(in, Formula(graph, steps) + Spread(in, zero_point), {dtype, bits});
  return Quantize(graph, steps, graph.Scalar(DType::kF32, 1), Spread(in, zero_point),
                  RangeOf(dtype, bits), dtype);
}

View FromCodes(const Arguments& in) {
  const int64_t code = in.Int("output_dtype", 0);
  return Dequantize(in.graph(), in[0],
                    {Spread(in, in[1]), Spread(in, ZeroPoint(in, "x_zero_point"))},
                    code == 0 ? in[1].dtype : ElementOf(code).dtype);
}

// One side of a product. Its zero point broadcasts to it.
struct QuantizedOperand {
  View codes;
  View zero_point;

  Formula Centered(Graph& graph) const {
    return Formula(graph, codes) - zero_point.BroadcastTo(codes.shape());
  }
};

// The kernels want the weights' zero points as they are packed. The input's, which may be found
// only as the model runs, they take for 0: its share of each sum is subtracted afterwards.
std::optional<Codes> CodesFor(Graph& graph, const View& zero_points, int64_t columns) {
  const std::optional<Tensor> known = Evaluate(graph, zero_points);
  if (!known || (known->size() != 1 && known->size() != columns)) return std::nullopt;
  Codes codes = {0, {}};
  for (int64_t i = 0; i < columns; ++i)
    codes.weight_zero_points.push_back(static_cast<int32_t>(known->At(i % known->size())));
  return codes;
}

// Of the first operand, a vector is for its rows.
View ByRow(const View& parameter) {
  return parameter.rank() == 1 && parameter.shape()[0] > 1 ? parameter.Unsqueeze(1) : parameter;
}

View SumsOfMatrices(Graph& graph, QuantizedOperand a, QuantizedOperand b) {
  a.zero_point = ByRow(a.zero_point);
  const std::optional<Codes> codes = a.codes.rank() >= 2 && b.codes.rank() == 2
                                         ? CodesFor(graph, b.zero_point, b.codes.shape()[1])
                                         : std::nullopt;
  if (!codes) return graph.Cast(Multiply(graph, a.Centered(graph), b.Centered(graph)), DType::kI32);
  const Formula share = b.Centered(graph).Reduced(Reduction::kSum, {0}) * a.zero_point;
  const MatMul op = {{WithKernelSigns(graph, a.codes, b.codes, *codes)}};
  return graph.Map("sub", {Multiply(graph, a.codes, b.codes, std::nullopt, op), share},
                   DType::kI32);
}

View SumsOfWindows(const Arguments& in, QuantizedOperand x, QuantizedOperand filter) {
  Graph& graph = in.graph();
  const Geometry geometry = GeometryOf(in, x.codes, filter.codes);
  x.zero_point = graph.Cast(graph.Reshape(x.zero_point, {}), x.codes.dtype);
  filter.zero_point = AlongAxis(graph, filter.zero_point, 0, filter.codes.rank());
  const std::optional<Codes> codes =
      x.codes.rank() == 4 ? CodesFor(graph, filter.zero_point, filter.codes.shape()[0])
                          : std::nullopt;
  if (!codes) {  // In f64 these sums are exact.
    const View y = Convolved(in, x.Centered(graph).As(DType::kF64),
                             filter.Centered(graph).As(DType::kF64), geometry);
    return graph.Cast(graph.Cast(y, DType::kI64), DType::kI32);
  }
  const Formula share =
      filter.Centered(graph).Reduced(Reduction::kSum, {1, 2, 3}, false) * x.zero_point;
  Convolution op = Planar(geometry);
  const auto [rows, columns] = std::exchange(op.padding, {});
  View padded = Pad(graph, x.codes, {{}, {}, rows, columns}, x.zero_point);
  op.epilogue.codes = WithKernelSigns(graph, padded, filter.codes, *codes);
  return graph.Map("sub", {Convolve(graph, padded, filter.codes, op, {}), share}, DType::kI32)
      .Permute({0, 3, 1, 2});
}

// The last two of the eight required inputs are the result's scale and zero point.
View Requantized(const Arguments& in, const View& sums, const View& first_scale,
                 const View& second_scale) {
  Graph& graph = in.graph();
  const Formula factor = Formula(graph, first_scale) * second_scale / graph.Reshape(in[6], {});
  return Quantize(graph, graph.Cast(sums, DType::kF32), factor, graph.Reshape(in[7], {}),
                  RangeOf(in[7].dtype), in[7].dtype);
}

View QuantizedMatMul(const Arguments& in) {
  return Requantized(in, SumsOfMatrices(in.graph(), {in[0], in[2]}, {in[3], in[5]}), ByRow(in[1]),
                     in[4]);
}

View QuantizedConv(const Arguments& in) {
  Graph& graph = in.graph();
  Formula sums(graph, SumsOfWindows(in, {in[0], in[2]}, {in[3], in[5]}));
  const auto by_channel = [&](const View& x) { return AlongAxis(graph, x, 1, in[0].rank()); };
  if (in.Has("B")) sums = sums + by_channel(in.Named("B")).BroadcastTo(sums.shape());
  return Requantized(in, sums, graph.Reshape(in[1], {}), by_channel(in[4]));
}

}  // namespace

Table QuantizationOps() {
  return {
      {"ConvInteger",
       [](const Arguments& in) {
         return SumsOfWindows(in, {in[0], ZeroPoint(in, "x_zero_point")},
                              {in[1], ZeroPoint(in, "w_zero_point")});
       }},
      {"DequantizeLinear", FromCodes},
      {"MatMulInteger",
       [](const Arguments& in) {
         return SumsOfMatrices(in.graph(), {in[0], ZeroPoint(in, "a_zero_point")},
                               {in[1], ZeroPoint(in, "b_zero_point")});
       }},
      {"QLinearConv", QuantizedConv},
      {"QLinearMatMul", QuantizedMatMul},
      {"QuantizeLinear", ToCodes},
  };
}

}  // namespace difftest::subject::onnx
