// Products of 8-bit codes. With zero points p for A and q for B, over K terms:
//
//   Σ (a − p)(b − q)  =  Σ a·b  −  p · Σ (b − q)  −  q · Σ a
//
// The second part is packed with the weights. The third is needed only for asymmetric weights, and
// its sums are one more product, with a panel of ones. All of it is exact, modulo 2³².

#include <algorithm>
#include <cstring>
#include <utility>

#include "subject/kernels/epilogue.h"
#include "subject/kernels/tiling.h"

namespace difftest::subject {
namespace {

class CodeGemm {
 public:
  CodeGemm(GemmProblem problem, Codes codes, EpiloguePlan epilogue, TileKernels<CodeTile> tiles)
      : tiling_(std::move(problem), tiles.lanes, tiles.max_vectors),
        codes_(std::move(codes)),
        epilogue_(std::move(epilogue)),
        tiles_(tiles) {
    for (const Span& span : tiling_.problem().spans) {
      for (int64_t i = 0; i < span.length; ++i) slots_.push_back(quads_ * kQuad + i);
      quads_ += DivideUp(span.length, kQuad);
    }
    if (std::ranges::count(codes_.weight_zero_points, 0) == std::ssize(codes_.weight_zero_points))
      return;
    // The tile reads zeros for A where a span ends within a quad.
    ones_ = Tensor::Full(DType::kI8, {quads_ * tiles.lanes * kQuad}, 1);
  }

  std::vector<std::string_view> paths() const {
    return {ones_.defined() ? "asymmetric code tile" : "code tile"};
  }

  // A panel is its columns' starting sums, and then a quad of each column at a time.
  size_t packed_bytes() const { return tiling_.total_lanes() * (1 + quads_) * kQuad; }

  void Pack(const std::byte* b, std::byte* packed, ThreadPool& pool) const {
    tiling_.ForEachPanel(pool, [&](const Tiling::Panel& panel) {
      PackPanel(reinterpret_cast<const int8_t*>(b) + panel.group->b, panel,
                packed + panel.lanes_before * (1 + quads_) * kQuad);
    });
  }

  void Run(const Buffers& buffers, const std::byte* packed) const {
    tiling_.ForEachBlock(*buffers.pool, [&](const Tiling::Block& block) {
      alignas(64) std::array<float, Tiling::kMaxBlockSize> staged;
      for (int64_t tile = block.first_tile; tile < block.last_tile; ++tile)
        MultiplyTile(buffers, packed + block.panel.lanes_before * (1 + quads_) * kQuad, block, tile,
                     staged.data());
      epilogue_.Finish(buffers,
                       {block.out, block.rows, block.panel.columns, tiling_.problem().out_stride},
                       staged.data());
    });
  }

 private:
  void PackPanel(const int8_t* b, const Tiling::Panel& panel, std::byte* packed) const {
    const GemmProblem& problem = tiling_.problem();
    const int64_t width = panel.vectors * tiles_.lanes;
    std::memset(packed, 0, width * (1 + quads_) * kQuad);
    auto* quads = reinterpret_cast<int8_t*>(packed + width * kQuad);
    for (int64_t n = 0; n < panel.columns; ++n) {
      const int8_t* column = b + (panel.first_column + n) * problem.b_column_stride;
      int64_t sum = -tiling_.depth() *
                    codes_.weight_zero_points[panel.group->column + panel.first_column + n];
      for (size_t k = 0; const int64_t slot : slots_) {
        const int8_t code = column[problem.b_rows[k++]];
        quads[(slot / kQuad * width + n) * kQuad + slot % kQuad] = code;
        sum += code;
      }
      reinterpret_cast<int32_t*>(packed)[n] = static_cast<int32_t>(-codes_.zero_point * sum);
    }
  }

  void MultiplyTile(const Buffers& buffers, const std::byte* packed, const Tiling::Block& block,
                    int64_t index, float* staged) const {
    const GemmProblem& problem = tiling_.problem();
    const Tiling::Panel& panel = block.panel;
    const int64_t first_row = tiling_.FirstRow(index);
    const int64_t rows = tiling_.FirstRow(index + 1) - first_row;
    CodeTile tile = {.a = buffers.In<uint8_t>(0) + panel.group->a,
                     .row_offsets = &problem.a_rows[first_row],
                     .spans = problem.spans};

    std::array<int32_t, kMaxTileRows> row_sums{};
    if (ones_.defined()) {
      tile.panel = ones_.data<int8_t>();
      tile.out = row_sums.data();
      tiles_.Multiply(tile, rows, 1);
      tile.row_sums = row_sums.data();
      tile.zero_points = &codes_.weight_zero_points[block.column];
    }

    tile.starts = reinterpret_cast<const int32_t*>(packed);
    tile.panel = reinterpret_cast<const int8_t*>(packed) + panel.vectors * tiles_.lanes * kQuad;
    tile.columns = panel.columns;
    if (codes_.scales.empty()) {
      tile.out_stride = problem.out_stride;
      tile.out =
          buffers.Out<int32_t>() + block.out + (first_row - block.first_row) * tile.out_stride;
    } else {
      tile.scales = &codes_.scales[block.column];
      tile.bias = epilogue_.Bias(buffers, block.column);
      tile.out_stride = panel.columns;
      tile.out = staged + (first_row - block.first_row) * tile.out_stride;
    }
    tiles_.Multiply(tile, rows, panel.vectors);
  }

  Tiling tiling_;
  Codes codes_;
  EpiloguePlan epilogue_;
  TileKernels<CodeTile> tiles_;
  int64_t quads_ = 0;           // In a row of A. Each span starts a new one.
  std::vector<int64_t> slots_;  // For each term, its place among the quads' bytes.
  Tensor ones_;                 // Undefined for symmetric weights.
};

}  // namespace

Kernel PlanCodeGemm(GemmProblem problem, const Codes& codes, const Epilogue& epilogue,
                    const Node& node, const PlanContext& context) {
  return WithPackedWeights(
      context, CodeGemm(std::move(problem), codes, EpiloguePlan(epilogue, node, context.target),
                        CodeTilesFor(context.target)));
}

}  // namespace difftest::subject
