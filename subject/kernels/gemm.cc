#include "subject/kernels/gemm.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "subject/kernels/epilogue.h"

namespace difftest::subject {
namespace {

// A slab of a panel, this deep, stays in L2 while a block of rows passes over it.
constexpr int64_t kSlabDepth = 768;
constexpr int64_t kBlockRows = 16 * TileKernels::kMaxRows;
// About how many multiply-adds take as long as moving one element.
constexpr int64_t kMultipliesPerMove = 8;

// Part `i` of `total` cut into `parts` that differ by at most one.
std::pair<int64_t, int64_t> Part(int64_t total, int64_t parts, int64_t i) {
  return {total * i / parts, total * (i + 1) / parts};
}

class Gemm {
 public:
  Gemm(GemmProblem problem, const EpiloguePlan& epilogue, TileKernels tiles)
      : problem_(std::move(problem)),
        epilogue_(epilogue),
        tiles_(tiles),
        rows_(std::ssize(problem_.a_rows)),
        depth_(std::ssize(problem_.b_rows)),
        vectors_(DivideUp(problem_.columns, tiles.lanes)),
        panels_(DivideUp(vectors_, tiles.max_vectors)),
        blocks_(DivideUp(rows_, kBlockRows)) {
    CutIntoSlabs();
  }

  int64_t packed_size() const {
    return std::ssize(problem_.groups) * vectors_ * tiles_.lanes * depth_;
  }

  void Pack(const float* b, float* packed, ThreadPool& pool) const {
    const int64_t cost = depth_ * tiles_.max_vectors * tiles_.lanes;
    pool.ParallelFor(std::ssize(problem_.groups) * panels_, cost, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const Panel panel = PanelAt(i / panels_, i % panels_);
        PackPanel(b + problem_.groups[i / panels_].b, panel, packed + panel.packed_offset);
      }
    });
  }

  void Multiply(const Buffers& buffers, const float* packed) const {
    const int64_t tasks = std::ssize(problem_.groups) * blocks_ * panels_;
    // With few rows, the time goes into reading the panel.
    const int64_t rows = std::max(rows_ / blocks_, kMultipliesPerMove);
    const int64_t cost =
        rows * (depth_ + kMultipliesPerMove) * problem_.columns / panels_ / kMultipliesPerMove;
    buffers.pool->ParallelFor(tasks, cost, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        MultiplyBlock(buffers, packed, i / (blocks_ * panels_), i / panels_ % blocks_, i % panels_);
      }
    });
  }

 private:
  // Columns of B that one tile spans. Packed, they are padded with zeros to whole vectors.
  struct Panel {
    int64_t first_column;
    int64_t columns;
    int64_t vectors;
    int64_t packed_offset;
  };

  struct Slab {
    int64_t first_k = 0;
    std::vector<Run> runs = {};
  };

  // Slabs are summed one after the other, so cutting changes no bit of the result.
  void CutIntoSlabs() {
    const int64_t slab_depth = DivideUp(depth_, std::max<int64_t>(DivideUp(depth_, kSlabDepth), 1));
    slabs_.emplace_back();
    for (int64_t k = 0; Run run : problem_.runs) {
      while (run.length > 0) {
        if (k == slabs_.back().first_k + slab_depth) slabs_.push_back({k});
        const int64_t length = std::min(run.length, slabs_.back().first_k + slab_depth - k);
        slabs_.back().runs.push_back({run.offset, length});
        run = {run.offset + length, run.length - length};
        k += length;
      }
    }
  }

  Panel PanelAt(int64_t group, int64_t index) const {
    const auto [first, last] = Part(vectors_, panels_, index);
    return {.first_column = first * tiles_.lanes,
            .columns = std::min(last * tiles_.lanes, problem_.columns) - first * tiles_.lanes,
            .vectors = last - first,
            .packed_offset = (group * vectors_ + first) * tiles_.lanes * depth_};
  }

  void PackPanel(const float* b, const Panel& panel, float* packed) const {
    // A cache line of rows at a time, so that a transposed B is read only once.
    constexpr int64_t kRowsAtOnce = 16;
    const int64_t width = panel.vectors * tiles_.lanes;
    for (int64_t first = 0; first < depth_; first += kRowsAtOnce) {
      const int64_t last = std::min(first + kRowsAtOnce, depth_);
      if (panel.columns < width) std::fill(packed + first * width, packed + last * width, 0.0F);
      for (int64_t n = 0; n < panel.columns; ++n) {
        const float* column = b + (panel.first_column + n) * problem_.b_column_stride;
        for (int64_t k = first; k < last; ++k) packed[k * width + n] = column[problem_.b_rows[k]];
      }
    }
  }

  void MultiplyBlock(const Buffers& buffers, const float* packed, int64_t group_index,
                     int64_t block, int64_t panel_index) const {
    const GemmProblem::Group& group = problem_.groups[group_index];
    const Panel panel = PanelAt(group_index, panel_index);
    const int64_t tile_count = DivideUp(rows_, TileKernels::kMaxRows);
    const auto [first_tile, last_tile] = Part(tile_count, blocks_, block);
    for (const Slab& slab : slabs_) {
      const bool is_last = &slab == &slabs_.back();
      for (int64_t t = first_tile; t < last_tile; ++t) {
        const auto [first_row, last_row] = Part(rows_, tile_count, t);
        const int64_t out = group.out + first_row * problem_.out_stride + panel.first_column;
        const Tile tile = {
            .a = buffers.Floats(0) + group.a,
            .row_offsets = &problem_.a_rows[first_row],
            .runs = slab.runs,
            .panel = packed + panel.packed_offset + slab.first_k * panel.vectors * tiles_.lanes,
            .out = buffers.FloatOutput() + out,
            .out_stride = problem_.out_stride,
            .columns = panel.columns,
            .resume = &slab != &slabs_.front(),
            .bias = is_last ? epilogue_.Bias(buffers, group.bias + panel.first_column) : nullptr,
            .residual = is_last ? epilogue_.Residual(buffers, out) : nullptr};
        tiles_.Multiply(tile, last_row - first_row, panel.vectors);
        if (is_last)
          epilogue_.Activate(tile.out, last_row - first_row, panel.columns, tile.out_stride);
      }
    }
  }

  GemmProblem problem_;
  EpiloguePlan epilogue_;
  TileKernels tiles_;
  int64_t rows_;
  int64_t depth_;
  int64_t vectors_;
  int64_t panels_;
  int64_t blocks_;
  std::vector<Slab> slabs_;
};

}  // namespace

Kernel PlanGemm(GemmProblem problem, const Epilogue& epilogue, const Node& node,
                const PlanContext& context) {
  const auto gemm =
      std::make_shared<const Gemm>(std::move(problem), EpiloguePlan(epilogue, node, context.target),
                                   TileKernelsFor(context.target));
  return WithPackedWeights(
      context, gemm->packed_size(),
      [gemm](const float* b, float* packed, ThreadPool& pool) { gemm->Pack(b, packed, pool); },
      [gemm](const Buffers& buffers, const float* packed) { gemm->Multiply(buffers, packed); });
}

}  // namespace difftest::subject
