// quantize and dequantize, and the constexpr ops that expand compressed weights.

#include <bit>
#include <utility>

#include "ir/mil/types.h"
#include "subject/blocks/elementwise.h"
#include "subject/blocks/movement.h"
#include "subject/ops/mil/arguments.h"
#include "subject/passes/evaluate.h"

namespace difftest::subject::mil {
namespace {

// The scale and the zero point are each a number, or a vector along 'axis'.
Affine AffineOf(const Arguments& in, const View& x) {
  in.Ignore({"axis"});  // If both are numbers.
  const auto along_axis = [&](const View& parameter) {
    return parameter.layout.size() == 1
               ? in.graph().Reshape(parameter, {})
               : AlongAxis(in.graph(), parameter, in.Axis(x.rank(), 0), x.rank());
  };
  return {along_axis(in["scale"]), along_axis(in.ScalarOr("zero_point", 0))};
}

View ToCodes(const Arguments& in) {
  Graph& graph = in.graph();
  const View x = in["input"];
  const auto [scale, zero_point] = AffineOf(in, x);
  const DType dtype = difftest::mil::DTypeNamed(in.Text("output_dtype", ""));
  return Quantize(graph, graph.Map("div", {x, scale}), graph.Scalar(DType::kF32, 1), zero_point,
                  RangeOf(dtype), dtype);
}

// What a constexpr op gives is the weight once it is rounded, so no product may read its codes.
View Expand(Graph& graph, const View& codes, const Affine& affine) {
  return graph.Cast(Dequantize(graph, codes, affine, ComputeType(affine.scale.dtype)),
                    affine.scale.dtype);
}

View ShiftAndScaleBlocks(const Arguments& in, const View& data) {
  Graph& graph = in.graph();
  const View offset =
      in.Has("offset") ? Stretch(graph, in["offset"], data.shape()) : graph.Scalar(DType::kF32, 0);
  return Expand(graph, data, {Stretch(graph, in["scale"], data.shape()), offset});
}

// Before ios18, narrow integers come as a stream of bits, lowest first, with a 'shape' beside it.
View Unpack(const Arguments& in, std::string_view name, int bits) {
  const Tensor bytes = in.Known(name);
  const Tensor codes(DType::kU8, in.Ints("shape"));
  Require(
      bytes.dtype() == DType::kU8 && bits <= 8 && bytes.size() == DivideUp(codes.size() * bits, 8),
      "the packed data has the wrong length for its shape");
  const uint8_t* next = bytes.data<uint8_t>();
  unsigned pending = 0;
  int pending_bits = 0;
  for (uint8_t& code : codes.elements<uint8_t>()) {
    if (pending_bits < bits)
      pending |= unsigned{*next++} << std::exchange(pending_bits, pending_bits + 8);
    code = pending % (1U << bits);
    pending >>= bits;
    pending_bits -= bits;
  }
  return in.graph().Constant(codes);
}

size_t VectorAxis(const Arguments& in, size_t rank) {
  return WrapAxis(in.Int("vector_axis", 0), rank);
}

// 'lut' has a palette for each block of the indices, and a vector for each entry of a palette.
View LookUpInBlocks(const Arguments& in, const View& indices) {
  Graph& graph = in.graph();
  const View lut = in["lut"];
  const size_t rank = indices.rank();
  Require(lut.rank() == rank + 2, "the table needs two more axes than the indices");
  const int64_t entries = lut.shape()[rank];
  const int64_t length = lut.shape()[rank + 1];
  const Tensor starts(DType::kI64, {lut.shape().begin(), lut.shape().end() - 2});
  for (int64_t i = 0; i < starts.size(); ++i) starts.data<int64_t>()[i] = i * entries;
  const View rows = graph.Map(
      "add", {indices, Stretch(graph, graph.Constant(starts), indices.shape())}, DType::kI64);
  const View vectors = Take(graph, graph.Reshape(lut, {starts.size() * entries, length}), 0, rows);

  const size_t axis = VectorAxis(in, rank);
  Axes order = IdentityOrder(rank);
  order.insert(order.begin() + static_cast<std::ptrdiff_t>(axis) + 1, rank);
  Shape shape = indices.shape();
  shape[axis] *= length;
  return graph.Reshape(vectors.Permute(order), shape);
}

View LutToDense(const Arguments& in) {
  if (!in.Has("shape")) return LookUpInBlocks(in, in["indices"]);
  const View lut = in["lut"];
  const auto entries = static_cast<uint64_t>(lut.layout.size());
  Require(lut.rank() == 1 && entries > 1 && std::has_single_bit(entries),
          "the table's length is no power of two");
  return Take(in.graph(), lut, 0, Unpack(in, "indices", std::countr_zero(entries)));
}

// Where a mask is set, in row-major order.
std::vector<int64_t> SetPositions(const Graph& graph, const View& mask) {
  const std::optional<Tensor> bits = Evaluate(graph, mask);
  if (!bits) throw InputError("the mask is not constant");
  std::vector<int64_t> positions;
  for (int64_t i = 0; i < bits->size(); ++i) {
    if (bits->At(i) != 0) positions.push_back(i);
  }
  return positions;
}

View Densify(Graph& graph, const View& mask, const View& nonzero) {
  const std::vector<int64_t> positions = SetPositions(graph, mask);
  Require(nonzero.shape() == Shape{std::ssize(positions)},
          "the mask and the data differ in their number of elements");
  std::vector<int64_t> sources(mask.layout.size());
  for (int64_t next = 1; const int64_t position : positions) sources[position] = next++;
  return graph.Reshape(
      Take(graph, Pad(graph, nonzero, {{.before = 1}}, graph.Scalar(nonzero.dtype, 0)), 0, sources),
      mask.shape());
}

std::vector<View> Sparsify(Graph& graph, const View& mask, const View& dense) {
  return {mask,
          Take(graph, graph.Reshape(dense, {dense.layout.size()}), 0, SetPositions(graph, mask))};
}

View SparseToDense(const Arguments& in) {
  return Densify(in.graph(), in.Has("shape") ? Unpack(in, "mask", 1) : in["mask"],
                 in["nonzero_data"]);
}

std::vector<View> LutToSparse(const Arguments& in) {
  Graph& graph = in.graph();
  const View mask = in["indices_mask"];
  const View dense = LookUpInBlocks(in, Densify(graph, mask, in["indices_nonzero_data"]));
  return Sparsify(graph, Stretch(graph, mask, dense.shape()).BroadcastTo(dense.shape()), dense);
}

std::vector<View> SparseShiftAndScale(const Arguments& in) {
  const View mask = in["data_mask"];
  return Sparsify(in.graph(), mask,
                  ShiftAndScaleBlocks(in, Densify(in.graph(), mask, in["nonzero_data"])));
}

View CastConstant(const Arguments& in) {
  return in.graph().Cast(in["source_val"], difftest::mil::DTypeNamed(in.Text("output_dtype", "")));
}

}  // namespace

Table QuantizationOps() {
  return {
      {"constexpr_affine_dequantize",
       [](const Arguments& in) {
         return Expand(in.graph(), in["quantized_data"], AffineOf(in, in["quantized_data"]));
       }},
      {"constexpr_blockwise_shift_scale",
       [](const Arguments& in) { return ShiftAndScaleBlocks(in, in["data"]); }},
      {"constexpr_cast", CastConstant},
      {"constexpr_lut_to_dense", LutToDense},
      {"constexpr_lut_to_sparse", LutToSparse},
      {"constexpr_sparse_blockwise_shift_scale", SparseShiftAndScale},
      {"constexpr_sparse_to_dense", SparseToDense},
      {"dequantize",
       [](const Arguments& in) {
         return Dequantize(in.graph(), in["input"], AffineOf(in, in["input"]), in["scale"].dtype);
       }},
      {"quantize", ToCodes},
  };
}

}  // namespace difftest::subject::mil
