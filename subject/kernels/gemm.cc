#include "subject/kernels/gemm.h"

#include <algorithm>
#include <utility>

#include "subject/kernels/epilogue.h"
#include "subject/kernels/tiling.h"

namespace difftest::subject {
namespace {

// A slab of a panel, this deep, stays in L2 while a block of rows passes over it.
constexpr int64_t kSlabDepth = 768;

class Gemm {
 public:
  Gemm(GemmProblem problem, EpiloguePlan epilogue, TileKernels<Tile> tiles, ConvertRow widen)
      : tiling_(std::move(problem), tiles.lanes, tiles.max_vectors),
        epilogue_(std::move(epilogue)),
        tiles_(tiles),
        widen_(widen) {
    CutIntoSlabs();
    for (int64_t row = 0; widen != nullptr && row < Tiling::kMaxBlockRows; ++row)
      widened_rows_.push_back(row * tiling_.depth());
  }

  std::vector<std::string_view> paths() const {
    std::vector<std::string_view> names = {tiles_.lanes == 1 ? "one-column tile" : "f32 tile"};
    if (widen_ != nullptr) names.emplace_back("widening tile");
    if (slabs_.size() > 1) names.emplace_back("slabs");
    if (epilogue_.is_staged()) names.emplace_back("staged epilogue");
    return names;
  }

  size_t packed_bytes() const { return tiling_.total_lanes() * tiling_.depth() * sizeof(float); }

  void Pack(const std::byte* b, std::byte* packed, ThreadPool& pool) const {
    tiling_.ForEachPanel(pool, [&](const Tiling::Panel& panel) {
      PackPanel(reinterpret_cast<const float*>(b) + panel.group->b, panel,
                reinterpret_cast<float*>(packed) + panel.lanes_before * tiling_.depth());
    });
  }

  void Run(const Buffers& buffers, const std::byte* packed) const {
    tiling_.ForEachBlock(*buffers.pool, [&](const Tiling::Block& block) {
      const float* panel =
          reinterpret_cast<const float*>(packed) + block.panel.lanes_before * tiling_.depth();
      if (widen_ != nullptr)
        return MultiplyBlock(buffers, block, Widen(buffers, block), widened_rows_.data(), panel);
      MultiplyBlock(buffers, block, buffers.In(0) + block.panel.group->a,
                    &tiling_.problem().a_rows[block.first_row], panel);
    });
  }

 private:
  struct Slab {
    int64_t first_k = 0;
    std::vector<Span> spans = {};
  };

  // Slabs are summed one after the other, whichever thread has the block.
  void CutIntoSlabs() {
    const int64_t depth = tiling_.depth();
    const int64_t slab_depth = DivideUp(depth, std::max<int64_t>(DivideUp(depth, kSlabDepth), 1));
    slabs_.emplace_back();
    for (int64_t k = 0; Span span : tiling_.problem().spans) {
      while (span.length > 0) {
        if (k == slabs_.back().first_k + slab_depth) slabs_.push_back({k});
        const int64_t length = std::min(span.length, slabs_.back().first_k + slab_depth - k);
        slabs_.back().spans.push_back({span.offset, length});
        span = {span.offset + length, span.length - length};
        k += length;
      }
    }
  }

  void PackPanel(const float* b, const Tiling::Panel& panel, float* packed) const {
    // A cache line of rows at a time, so that a transposed B is read only once.
    constexpr int64_t kRowsAtOnce = 16;
    const GemmProblem& problem = tiling_.problem();
    const int64_t width = panel.vectors * tiles_.lanes;
    for (int64_t first = 0; first < tiling_.depth(); first += kRowsAtOnce) {
      const int64_t last = std::min(first + kRowsAtOnce, tiling_.depth());
      if (panel.columns < width) std::fill(packed + first * width, packed + last * width, 0.0F);
      for (int64_t n = 0; n < panel.columns; ++n) {
        const float* column = b + (panel.first_column + n) * problem.b_column_stride;
        for (int64_t k = first; k < last; ++k) packed[k * width + n] = column[problem.b_rows[k]];
      }
    }
  }

  // The block's rows in f32, where they stay in cache for all of the panels.
  const float* Widen(const Buffers& buffers, const Tiling::Block& block) const {
    thread_local std::vector<float> rows(Tiling::kMaxBlockRows * kMaxWidenedDepth);
    for (int64_t i = 0; block.has_new_rows && i < block.rows; ++i) {
      const auto* from = buffers.In<uint16_t>(0) + block.panel.group->a +
                         tiling_.problem().a_rows[block.first_row + i];
      widen_(reinterpret_cast<const std::byte*>(from), 1,
             reinterpret_cast<std::byte*>(&rows[widened_rows_[i]]), 1, tiling_.depth());
    }
    return rows.data();
  }

  void MultiplyBlock(const Buffers& buffers, const Tiling::Block& block, const float* a,
                     const int64_t* row_offsets, const float* packed) const {
    const Tiling::Panel& panel = block.panel;
    const int64_t out_stride = tiling_.problem().out_stride;
    alignas(64) std::array<float, Tiling::kMaxBlockSize> staged;
    float* sums = epilogue_.is_staged() ? staged.data() : buffers.Out() + block.out;
    for (const Slab& slab : slabs_) {
      const bool is_last = &slab == &slabs_.back();
      Tile tile = {.a = a,
                   .spans = slab.spans,
                   .panel = packed + slab.first_k * panel.vectors * tiles_.lanes,
                   .out_stride = epilogue_.is_staged() ? panel.columns : out_stride,
                   .columns = panel.columns,
                   .resume = &slab != &slabs_.front(),
                   .bias = is_last ? epilogue_.Bias(buffers, block.column) : nullptr};
      for (int64_t t = block.first_tile; t < block.last_tile; ++t) {
        const int64_t row = tiling_.FirstRow(t) - block.first_row;
        tile.row_offsets = row_offsets + row;
        tile.out = sums + row * tile.out_stride;
        if (is_last) tile.residual = epilogue_.Residual(buffers, block.out + row * out_stride);
        tiles_.Multiply(tile, tiling_.FirstRow(t + 1) - tiling_.FirstRow(t), panel.vectors);
      }
    }
    epilogue_.Finish(buffers, {block.out, block.rows, panel.columns, out_stride}, staged.data());
  }

  Tiling tiling_;
  EpiloguePlan epilogue_;
  TileKernels<Tile> tiles_;
  ConvertRow widen_;  // Null if A is f32.
  std::vector<int64_t> widened_rows_;
  std::vector<Slab> slabs_;
};

template <typename T>
void MultiplyRow(const GemmProblem& problem, const T* a, const T* b, T* out) {
  for (int64_t n = 0; n < problem.columns; ++n, b += problem.b_column_stride) {
    T sum = 0;
    for (int64_t k = 0; const Span& span : problem.spans) {
      for (int64_t i = 0; i < span.length; ++i) sum += a[span.offset + i] * b[problem.b_rows[k++]];
    }
    out[n] = sum;
  }
}

template <typename T>
Kernel WideGemm(GemmProblem whole) {
  return {[problem = std::move(whole)](const Buffers& buffers) {
    const int64_t rows = std::ssize(problem.a_rows);
    buffers.pool->ParallelFor(
        std::ssize(problem.groups) * rows, std::ssize(problem.b_rows) * problem.columns,
        [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            const GemmProblem::Group& group = problem.groups[i / rows];
            MultiplyRow(problem, buffers.In<T>(0) + group.a + problem.a_rows[i % rows],
                        buffers.In<T>(1) + group.b,
                        buffers.Out<T>() + group.out + i % rows * problem.out_stride);
          }
        });
  }};
}

}  // namespace

Kernel PlanGemm(GemmProblem problem, const Epilogue& epilogue, const Node& node,
                const PlanContext& context) {
  const DType dtype = node.inputs[0].dtype;
  const TileKernels<Tile> tiles = FloatTilesFor(context.target, problem.columns);
  return WithPackedWeights(
      context, Gemm(std::move(problem), EpiloguePlan(epilogue, node, context.target), tiles,
                    IsHalf(dtype) ? FindConversion(dtype, DType::kF32, context.target) : nullptr));
}

Kernel PlanWideGemm(GemmProblem problem, const Node& node) {
  // Integers are computed without a sign, so that they wrap.
  Kernel kernel = node.dtype == DType::kF64 ? WideGemm<double>(std::move(problem))
                                            : WideGemm<uint64_t>(std::move(problem));
  kernel.paths = {"wide product"};
  return kernel;
}

}  // namespace difftest::subject
