// _scaled_mm: a product of float8 or packed float4, scaled by tensor, by row or by block.

#include "subject/blocks/movement.h"
#include "subject/blocks/products.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

constexpr int64_t kTileRows = 128;
constexpr int64_t kTileBlocks = 4;

// Each byte is looked up as a pair.
View Unpacked(Graph& graph, const View& bytes) {
  const Tensor pairs(DType::kF32, {256, 2});
  for (int64_t i = 0; i < pairs.size(); ++i)
    pairs.Set(i, Decode(formats::kE2M1, (i / 2 >> 4 * (i % 2)) & 15));
  return MergeAxes(graph, Take(graph, graph.Constant(pairs), 0, graph.Cast(bytes, DType::kI64)), 1,
                   2);
}

// Where the scale of each row and block is among cuBLAS's tiles, whose rows are dealt out in fours.
std::vector<int64_t> SwizzledPlaces(int64_t rows, int64_t blocks) {
  std::vector<int64_t> places;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t tile = row / kTileRows * DivideUp(blocks, kTileBlocks) + block / kTileBlocks;
      const int64_t line = tile * kTileRows + row % 32 * 4 + row % kTileRows / 32;
      places.push_back(line * kTileBlocks + block % kTileBlocks);
    }
  }
  return places;
}

// Both have the sum along their rows.
View Dequantized(Graph& graph, const View& codes, View scales) {
  Require(codes.dtype == DType::kU8 || IsFloat8(codes.dtype), "it needs float8 or packed float4");
  const View x = codes.dtype == DType::kU8 ? Unpacked(graph, codes) : codes;
  const int64_t rows = x.shape()[0];
  const int64_t depth = x.shape()[1];
  int64_t block =
      scales.rank() == 2 && scales.shape()[1] > 1 ? kTileRows : std::max<int64_t>(depth, 1);
  if (IsFloat8(scales.dtype)) {
    block = scales.dtype == DType::kF8E8M0 ? 32 : 16;
    const int64_t blocks = DivideUp(depth, block);
    const int64_t count = scales.layout.size();
    if (count ==
        DivideUp(rows, kTileRows) * DivideUp(blocks, kTileBlocks) * kTileRows * kTileBlocks)
      scales = Take(graph, graph.Reshape(scales, {count}), 0, SwizzledPlaces(rows, blocks));
    scales = graph.Reshape(scales, {rows, blocks});
  } else if (scales.layout.size() == 1) {
    return graph.Map("mul", {x, graph.Reshape(scales, {})}, DType::kF32);
  }
  Require(scales.rank() == 2 && scales.shape()[1] >= DivideUp(depth, block),
          "the scales do not fit the blocks");
  const int64_t height = scales.shape()[0] == rows ? 1 : kTileRows;
  Require(scales.shape()[0] == DivideUp(rows, height), "the scales do not fit the rows");
  const View each = Stretch(graph, scales, {scales.shape()[0] * height, scales.shape()[1] * block})
                        .BroadcastTo({scales.shape()[0] * height, scales.shape()[1] * block});
  return graph.Map("mul", {x, each.Slice(0, 0, rows).Slice(1, 0, depth)}, DType::kF32);
}

Traced ScaledProduct(const Call& call) {
  Graph& graph = call.graph();
  Require(call.Read(0).rank() == 2 && call.Read(1).rank() == 2, "it needs two matrices");
  const DType dtype = call.DTypeOr(6, call.Read(0).dtype);
  if (call.Has(5) && IsFloat8(dtype))
    throw UnsupportedError("the engine lacks scale_result, on which PyTorch's devices differ");
  const View of_b = call.Read(3);
  // A scale of a whole tensor or row goes on the sum, whose terms then stay exact.
  std::vector<View> outer;
  const auto factor = [&](const View& codes, const View& scales, bool is_second) {
    const bool is_column = scales.shape() == Shape{codes.shape()[0], 1};
    if (IsFloat8(scales.dtype) || (scales.layout.size() != 1 && !is_column))
      return Dequantized(graph, codes, scales);
    const int64_t count = scales.layout.size();
    outer.push_back(graph.Reshape(scales, is_second ? Shape{1, count} : Shape{count, 1}));
    return Dequantized(graph, codes, graph.Scalar(DType::kF32, 1));
  };
  const View a = factor(call.Read(0), call.Read(2), false);
  const View b =
      factor(call.Read(1).Permute({1, 0}),
             of_b.rank() == 2 && !IsFloat8(of_b.dtype) ? of_b.Permute({1, 0}) : of_b, true);
  View y = Multiply(graph, a, b.Permute({1, 0}));
  for (const View& scales : outer) y = graph.Map("mul", {y, scales}, DType::kF32);
  if (call.Has(4)) y = graph.Map("add", {y, call.Read(4).BroadcastTo(y.shape())}, DType::kF32);
  return TracedTensor(graph.Cast(y, dtype));
}

}  // namespace

OpTable ScaledMatMulOps() { return {{"_scaled_mm", ScaledProduct}}; }

}  // namespace difftest::subject
