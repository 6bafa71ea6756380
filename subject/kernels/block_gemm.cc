// Products with weights that stay in blocks of codes. A few rows widen them in registers. More rows
// share a slab that is widened in cache.

#include <algorithm>

#include "subject/kernels/blocks.h"
#include "subject/kernels/epilogue.h"
#include "subject/kernels/gemm.h"
#include "subject/kernels/row_products.h"

namespace difftest::subject {
namespace {

class BlockGemm {
 public:
  BlockGemm(const BlockMatMul& op, const Node& node, SimdTarget target)
      : layout_(op.layout),
        group_bytes_(layout_.group_bytes()),
        quantizes_(op.may_quantize),
        rows_(node.size() / layout_.columns),
        padded_(layout_.blocks() * layout_.block),
        first_(node.inputs[0].layout.offset),
        kernels_(BlockKernelsFor(layout_, target)),
        tiles_(TilesFor(DType::kF32, target)),
        tiling_({1, rows_, layout_.depth, layout_.columns}, tiles_.shapes, kMaxBlockRows),
        row_offsets_(Offsets({{tiling_.block_rows()}, {layout_.depth}})),
        epilogue_(op.epilogue, node, target) {}

  Kernel AsKernel() && {
    std::vector<std::string_view> paths = epilogue_.paths();
    const std::string_view by_rows = quantizes_ ? "coded block rows" : "block rows";
    paths.emplace(paths.begin(), rows_ <= kFewRows ? by_rows : "block tile");
    paths.emplace_back(layout_.bits == 4 ? "4-bit blocks" : "8-bit blocks");
    const size_t staged = kFewRows * staged_floats() * sizeof(float);
    return {.run = std::move(*this),
            .scratch_bytes = staged,
            .workspace_bytes = (kSlab + kMaxBlockRows) * kMaxTileColumns * sizeof(float),
            .paths = paths};
  }

  void operator()(const Buffers& buffers) const {
    if (rows_ <= kFewRows && Stage(buffers)) return MultiplyRows(buffers);
    tiling_.ForEachBlock(*buffers.pool,
                         [&](const Tiling::Block& block) { MultiplyBlock(buffers, block); });
  }

 private:
  static constexpr int64_t kSlab = BlockLayout::kLongestBlock;

  // A row is staged as floats, and after those as a CodedRow.
  int64_t staged_floats() const { return 2 * padded_; }
  float* Staged(const Buffers& buffers, int64_t row) const {
    return reinterpret_cast<float*>(buffers.scratch) + row * staged_floats();
  }
  CodedRow Coded(const Buffers& buffers, int64_t row) const {
    float* steps = Staged(buffers, row) + padded_ + padded_ / 4;
    return {reinterpret_cast<int8_t*>(steps) - padded_, steps,
            reinterpret_cast<int32_t*>(steps + layout_.blocks())};
  }

  // False if a row is not tame.
  bool Stage(const Buffers& buffers) const {
    for (int64_t row = 0; row < rows_; ++row) {
      float* x = Staged(buffers, row);
      std::fill(std::copy_n(buffers.In(0) + first_ + row * layout_.depth, layout_.depth, x),
                x + padded_, 0.0F);
      if (!kernels_.is_tame(layout_, x)) return false;
      if (quantizes_) kernels_.quantize(layout_, x, Coded(buffers, row));
    }
    return true;
  }

  void MultiplyRows(const Buffers& buffers) const {
    const int64_t parts = DivideUp(layout_.columns, kMaxTileColumns);
    buffers.pool->Divide(
        parts, layout_.depth * kMaxTileColumns / 8, [&](int64_t begin, int64_t end) {
          alignas(64) std::array<float, kMaxTileColumns> sums;
          for (int64_t first = begin * kMaxTileColumns; begin++ < end; first += kMaxTileColumns) {
            const BlockColumns columns = {&layout_, group_bytes_, buffers.inputs[1], first,
                                          std::min(kMaxTileColumns, layout_.columns - first)};
            for (int64_t row = 0; row < rows_; ++row) {
              quantizes_ ? kernels_.multiply_codes(Coded(buffers, row), columns, sums.data())
                         : kernels_.multiply(Staged(buffers, row), columns, sums.data());
              epilogue_.Finish(buffers, {row, first, 1, columns.count},
                               {sums.data(), kMaxTileColumns});
            }
          }
        });
  }

  void MultiplyBlock(const Buffers& buffers, const Tiling::Block& block) const {
    const Tiling::Panel& panel = block.panel;
    auto* slab = buffers.Workspace<float>();
    float* kept = slab + kSlab * kMaxTileColumns;
    const float* a = buffers.In(0) + first_ + block.first_row * layout_.depth;
    for (int64_t k = 0; k < layout_.depth; k += kSlab) {
      kernels_.widen({&layout_, group_bytes_, buffers.inputs[1], panel.first_column, panel.columns},
                     k / layout_.block, kSlab / layout_.block, slab);
      const std::array<Span, 1> spans = {{{k, std::min(kSlab, layout_.depth - k)}}};
      tiling_.ForEachTile(
          block, {buffers.inputs[1], 0}, 0, [&](int64_t row, int64_t rows, Lookahead ahead) {
            float* sums = kept + row * panel.width;
            tiles_.Multiply({a, &row_offsets_[row], spans, slab, sums, panel.width, k > 0, ahead},
                            rows, panel.vectors);
            if (k + kSlab < layout_.depth) return;
            epilogue_.Finish(buffers,
                             {block.first_row + row, panel.first_column, rows, panel.columns},
                             {sums, panel.width});
          });
    }
  }

  BlockLayout layout_;
  int64_t group_bytes_;
  bool quantizes_;
  int64_t rows_;
  int64_t padded_;  // The depth in whole blocks.
  int64_t first_;   // Where the rows start in their buffer.
  BlockKernels kernels_;
  TileKernels<Tile> tiles_;
  Tiling tiling_;
  std::vector<int64_t> row_offsets_;
  EpiloguePlan epilogue_;
};

}  // namespace

Kernel Plan(const BlockMatMul& op, const Node& node, const PlanContext& context) {
  return BlockGemm(op, node, context.target).AsKernel();
}

}  // namespace difftest::subject
