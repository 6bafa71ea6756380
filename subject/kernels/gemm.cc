#include "subject/kernels/gemm.h"

#include <algorithm>
#include <utility>

#include "subject/kernels/convert.h"
#include "subject/kernels/epilogue.h"

namespace difftest::subject {
namespace {

// A slab of a panel, this deep, and the next one stay in L2 while a block of rows passes over it.
constexpr int64_t kSlabDepth = 512;

class Gemm {
 public:
  Gemm(GemmProblem problem, const Epilogue& epilogue, const Node& node, SimdTarget target)
      : problem_(std::move(problem)),
        depth_(std::ssize(problem_.b_rows)),
        b_dtype_(node.inputs[1].dtype),
        b_width_(static_cast<int64_t>(SizeOf(b_dtype_))),
        tiles_(problem_.columns == 1 ? ColumnTilesFor(target) : TilesFor(b_dtype_, target)),
        tiling_(problem_.extents(), tiles_.shapes, kMaxBlockRows),
        epilogue_(epilogue, node, target),
        transpose_(FindTransposition(target)) {
    CutIntoSlabs();
    if (!IsHalf(node.inputs[0].dtype)) return;
    widen_ = FindConversion(node.inputs[0].dtype, DType::kF32, target);
    widened_rows_ = Offsets({{tiling_.block_rows()}, {depth_}});
  }

  std::vector<std::string_view> paths() const {
    std::vector<std::string_view> names = epilogue_.paths();
    names.emplace(names.begin(), tiles_.shapes.lanes == 1 ? "one-column tile" : "f32 tile");
    if (widen_ != nullptr) names.emplace_back("widening tile");
    if (IsHalf(b_dtype_)) names.emplace_back("half weights");
    if (slabs_.size() > 1) names.emplace_back("slabs");
    return names;
  }

  size_t packed_bytes() const { return tiling_.total_lanes() * depth_ * b_width_; }
  // A block's offsets, and then its widened rows.
  size_t workspace_bytes() const {
    return kMaxBlockRows * sizeof(int64_t) + widened_rows_.size() * depth_ * sizeof(float);
  }

  void Pack(const std::byte* b, std::byte* packed, ThreadPool& pool) const {
    tiling_.ForEachPanel(pool, [&](const Tiling::Panel& panel) {
      std::byte* to = packed + panel.lanes_before * depth_ * b_width_;
      if (IsHalf(b_dtype_)) return problem_.PackHalves(b, panel, 1, to);
      PackPanel(reinterpret_cast<const float*>(b) + problem_.groups[panel.group].b +
                    panel.first_column * problem_.b_column_stride,
                panel, reinterpret_cast<float*>(to));
    });
  }

  void Run(const Buffers& buffers, const std::byte* packed) const {
    tiling_.ForEachBlock(*buffers.pool, [&](const Tiling::Block& block) {
      const std::byte* panel = packed + block.panel.lanes_before * depth_ * b_width_;
      auto* offsets = buffers.Workspace<int64_t>();
      if (block.has_new_rows) problem_.FindRows(block.first_row, {offsets, offsets + block.rows});
      if (widen_ != nullptr)
        return MultiplyBlock(buffers, block, Widen(buffers, block, offsets), widened_rows_.data(),
                             panel);
      MultiplyBlock(buffers, block, buffers.In(0) + problem_.groups[block.panel.group].a, offsets,
                    panel);
    });
  }

 private:
  struct Slab {
    int64_t first_k = 0;
    int64_t depth = 0;
    std::vector<Span> spans = {};
  };

  // Slabs are summed one after the other, whichever thread has the block.
  void CutIntoSlabs() {
    const int64_t slab_depth = DivideUp(depth_, std::max<int64_t>(DivideUp(depth_, kSlabDepth), 1));
    slabs_.emplace_back();
    for (Span span : problem_.spans) {
      while (span.length > 0) {
        if (slabs_.back().depth == slab_depth)
          slabs_.push_back({slabs_.back().first_k + slab_depth});
        const int64_t length = std::min(span.length, slab_depth - slabs_.back().depth);
        slabs_.back().spans.push_back({span.offset, length});
        slabs_.back().depth += length;
        span = {span.offset + length, span.length - length};
      }
    }
  }

  void PackPanel(const float* b, const Tiling::Panel& panel, float* packed) const {
    const std::vector<int64_t>& rows = problem_.b_rows;
    const int64_t stride = problem_.b_column_stride;
    if (panel.columns < panel.width) std::fill_n(packed, depth_ * panel.width, 0.0F);
    // A cache line of rows at a time, so that a transposed B is read only once.
    constexpr int64_t kRowsAtOnce = 16;
    for (int64_t first = 0; first < depth_; first += kRowsAtOnce) {
      const int64_t count = std::min(kRowsAtOnce, depth_ - first);
      float* to = packed + first * panel.width;
      int64_t adjacent = 1;
      while (adjacent < count && rows[first + adjacent] == rows[first] + adjacent) ++adjacent;
      if (stride == 1) {
        for (int64_t k = 0; k < count; ++k)
          std::copy_n(b + rows[first + k], panel.columns, to + k * panel.width);
      } else if (adjacent == count) {
        transpose_(b + rows[first], stride, to, panel.width, panel.columns, count);
      } else {
        for (int64_t n = 0; n < panel.columns; ++n) {
          for (int64_t k = 0; k < count; ++k)
            to[k * panel.width + n] = b[n * stride + rows[first + k]];
        }
      }
    }
  }

  // The block's rows in f32, where they stay in cache for all of the panels.
  const float* Widen(const Buffers& buffers, const Tiling::Block& block,
                     const int64_t* offsets) const {
    auto* rows = reinterpret_cast<float*>(buffers.Workspace<int64_t>() + kMaxBlockRows);
    const uint16_t* a = buffers.In<uint16_t>(0) + problem_.groups[block.panel.group].a;
    for (int64_t i = 0, run = 0; block.has_new_rows && i < block.rows; i += run) {
      run = 1;
      while (i + run < block.rows && offsets[i + run] == offsets[i] + run * depth_) ++run;
      widen_(reinterpret_cast<const std::byte*>(a + offsets[i]), 1,
             reinterpret_cast<std::byte*>(rows + widened_rows_[i]), 1, run * depth_);
    }
    return rows;
  }

  void MultiplyBlock(const Buffers& buffers, const Tiling::Block& block, const float* a,
                     const int64_t* row_offsets, const std::byte* packed) const {
    const Tiling::Panel& panel = block.panel;
    const GemmProblem::Group& group = problem_.groups[panel.group];
    alignas(64) std::array<float, kMaxBlockRows * kMaxTileColumns> kept;
    for (const Slab& slab : slabs_) {
      const int64_t row_bytes = panel.width * b_width_;
      const std::span weights(packed + slab.first_k * row_bytes, slab.depth * row_bytes);
      tiling_.ForEachTile(
          block, weights, row_bytes, [&](int64_t row, int64_t rows, Lookahead ahead) {
            float* sums = kept.data() + (slabs_.size() > 1 ? row * panel.width : 0);
            const Patch patch = {group.row + block.first_row + row,
                                 group.column + panel.first_column, rows, panel.columns};
            tiles_.Multiply({a, row_offsets + row, slab.spans, weights.data(), sums, panel.width,
                             slab.first_k > 0, ahead},
                            rows, panel.vectors);
            if (&slab == &slabs_.back()) epilogue_.Finish(buffers, patch, {sums, panel.width});
          });
    }
  }

  GemmProblem problem_;
  int64_t depth_;
  DType b_dtype_;
  int64_t b_width_;
  TileKernels<Tile> tiles_;
  Tiling tiling_;
  EpiloguePlan epilogue_;
  Transpose transpose_;
  ConvertRow widen_ = nullptr;  // Null if A is f32.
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
    const int64_t rows = problem.a_rows.size();
    buffers.pool->ParallelFor(
        std::ssize(problem.groups) * rows, std::ssize(problem.b_rows) * problem.columns,
        [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            const GemmProblem::Group& group = problem.groups[i / rows];
            int64_t offset = 0;
            problem.FindRows(i % rows, {&offset, 1});
            MultiplyRow(
                problem, buffers.In<T>(0) + group.a + offset, buffers.In<T>(1) + group.b,
                buffers.Out<T>() + (group.row + i % rows) * problem.out_stride + group.column);
          }
        });
  }};
}

}  // namespace

void GemmProblem::FindRows(int64_t first, std::span<int64_t> offsets) const {
  const int64_t length = a_rows.shape.back();
  const int64_t stride = a_rows.strides.back();
  for (int64_t done = 0, run = 0; done < std::ssize(offsets); done += run) {
    int64_t start = 0;
    for (int64_t axis = std::ssize(a_rows.shape) - 1, rest = first + done; rest > 0;
         rest /= a_rows.shape[axis--])
      start += rest % a_rows.shape[axis] * a_rows.strides[axis];
    run = std::min(length - (first + done) % length, std::ssize(offsets) - done);
    for (int64_t i = 0; i < run; ++i) offsets[done + i] = start + i * stride;
  }
}

void GemmProblem::PackHalves(const std::byte* b, const Tiling::Panel& panel, int64_t together,
                             std::byte* packed) const {
  const auto* from = reinterpret_cast<const uint16_t*>(b) + groups[panel.group].b +
                     panel.first_column * b_column_stride;
  for (int64_t k = 0; const int64_t row : b_rows) {
    uint16_t* to =
        reinterpret_cast<uint16_t*>(packed) + (k - k % together) * panel.width + k % together;
    for (int64_t n = 0; n < panel.width; ++n)
      to[n * together] = n < panel.columns ? from[row + n * b_column_stride] : 0;
    ++k;
  }
}

Kernel PlanGemm(GemmProblem problem, const Epilogue& epilogue, const Node& node,
                const PlanContext& context) {
  return WithPackedWeights(context, Gemm(std::move(problem), epilogue, node, context.target));
}

Kernel PlanWideGemm(GemmProblem problem, const Node& node) {
  // Integers are computed without a sign, so that they wrap.
  Kernel kernel = node.dtype == DType::kF64 ? WideGemm<double>(std::move(problem))
                                            : WideGemm<uint64_t>(std::move(problem));
  kernel.paths = {"wide product"};
  return kernel;
}

}  // namespace difftest::subject
