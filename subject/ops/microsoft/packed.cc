// ONNX Runtime's weights of a few bits, with a scale for each block.

#include "subject/blocks/movement.h"
#include "subject/blocks/products.h"
#include "subject/ops/onnx/arguments.h"

namespace difftest::subject::onnx {
namespace {

int64_t WidthOf(const Arguments& in) {
  const int64_t bits = in.Int("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) throw UnsupportedError("the engine has 2, 4 and 8 bits");
  return bits;
}

// The codes in each byte of the last axis, from its lowest bits on.
View Fields(Graph& graph, const View& bytes, int64_t bits) {
  Require(bytes.dtype == DType::kU8 && bytes.rank() > 0, "packed codes have to be u8");
  const int64_t count = 8 / bits;
  const Tensor table(DType::kU8, {256, count});
  for (int64_t i = 0; i < table.size(); ++i)
    table.Set(i, static_cast<double>((i / count >> (i % count * bits)) % (1 << bits)));
  const View fields = Take(graph, graph.Constant(table), 0, graph.Cast(bytes, DType::kI32));
  return MergeAxes(graph, fields, bytes.rank() - 1, 2);
}

View TimesPacked(const Arguments& in) {
  Graph& graph = in.graph();
  if (in.Flag("weight_prepacked") || in[1].layout.size() == 0)
    throw UnsupportedError("the engine has only the plain layout of its weights");
  const int64_t bits = WidthOf(in);
  const int64_t rows = in.Sizes("N", 1, 0)[0];
  const int64_t depth = in.Sizes("K", 1, 0)[0];
  const int64_t block = in.Sizes("block_size", 1, 0)[0];
  Require(rows > 0 && depth > 0 && block > 0, "its sizes are not positive");
  const int64_t blocks = DivideUp(depth, block);
  View middle = graph.Scalar(DType::kU8, 1 << (bits - 1));
  if (const std::optional<View> given = in.IfGiven("zero_points")) {
    middle = graph.Reshape(*given, {rows, given->layout.size() / rows});
    if (!IsFloat(middle.dtype)) middle = Fields(graph, middle, bits);
    Require(middle.shape()[1] >= blocks, "there are too few zero points");
    middle = middle.Slice(1, 0, blocks).Unsqueeze(2);
  }
  const View weights =
      Dequantize(graph, graph.Reshape(Fields(graph, in[1], bits), {rows, blocks, block}),
                 {graph.Reshape(in[2], {rows, blocks, 1}), middle}, in[0].dtype);
  return Multiply(graph, in[0], SwapAxes(MergeAxes(graph, weights, 1, 2).Slice(1, 0, depth), 0, 1),
                  in.IfGiven("bias"),
                  {.coarse_block = in.Int("accuracy_level", 0) == 4 ? block : 0});
}

View RowsOfPacked(const Arguments& in) {
  Graph& graph = in.graph();
  const size_t gathered = WrapAxis(in.Int("gather_axis", 0), in[0].rank());
  const size_t blocked = WrapAxis(in.Int("quantize_axis", 1), in[0].rank());
  if (IsFloat(in[0].dtype) || gathered == blocked)
    throw UnsupportedError("the engine gathers only whole blocks of integers");
  const int64_t bits = WidthOf(in);
  const int64_t block = in.Sizes("block_size", 1, 128)[0];
  Require(block > 0 && in[2].rank() == in[0].rank(), "the scales do not fit the blocks");
  const bool packs = !in.Flag("is_unpacked") && in[0].dtype == DType::kU8;
  const auto size = static_cast<double>(in[0].shape()[gathered]);
  const Formula given(graph, graph.Reshape(graph.Cast(in[1], DType::kI64), {in[1].layout.size()}));
  const Formula index = given.Unless(given("lt", 0), given + size);
  const Formula is_outside = index("lt", 0)("logical_or", index("ge", size));
  const auto pick = [&](const View& x, bool has_codes) {
    const View rows = Take(graph, x, gathered, index.Unless(is_outside, 0));
    return has_codes && packs ? Fields(graph, rows, bits) : rows;
  };
  const View codes = pick(in[0], true);
  std::vector<int64_t> owners(codes.shape()[blocked]);
  for (int64_t i = 0; i < std::ssize(owners); ++i) owners[i] = i / block;
  const View middle = in.Has("zero_points")
                          ? Take(graph, pick(in.Named("zero_points"), true), blocked, owners)
                          : graph.Scalar(DType::kU8, packs ? 1 << (bits - 1) : 0);
  const Formula y(
      graph, Dequantize(graph, codes, {Take(graph, pick(in[2], false), blocked, owners), middle},
                        in[2].dtype));
  const View all = y.Unless(FromAxis(is_outside, gathered, codes.rank()), 0).As(in[2].dtype);
  return ReshapeAxes(graph, all, gathered, 1, in[1].shape());
}

}  // namespace

Table OpsOnPackedWeights() {
  return {{"GatherBlockQuantized", RowsOfPacked}, {"MatMulNBits", TimesPacked}};
}

}  // namespace difftest::subject::onnx
