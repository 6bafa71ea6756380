// Products of 8-bit codes. With zero points p for A and q for B, over K terms:
//
//   Σ (a − p)(b − q)  =  Σ a·b  −  p · Σ (b − q)  −  q · Σ a
//
// The second part is packed with the weights. The third is needed only for asymmetric weights. All
// of it is exact, modulo 2³².

#include <algorithm>
#include <cstring>
#include <utility>

#include "subject/kernels/epilogue.h"
#include "subject/kernels/gemm.h"

namespace difftest::subject {
namespace {

class CodeGemm {
 public:
  CodeGemm(GemmProblem problem, Codes codes, const Epilogue& epilogue, const Node& node,
           SimdTarget target)
      : problem_(std::move(problem)),
        codes_(std::move(codes)),
        tiles_(CodeTilesFor(target)),
        tiling_(problem_.extents(), tiles_.shapes, kMaxBlockRows) {
    CoverWithQuads();
    if (!codes_.scales.empty()) epilogue_.emplace(epilogue, node, target);
    if (std::ranges::count(codes_.weight_zero_points, 0) < std::ssize(codes_.weight_zero_points))
      sum_codes_ = SumCodesFor(target);
  }

  std::vector<std::string_view> paths() const {
    std::vector<std::string_view> names = epilogue_ ? epilogue_->paths() : decltype(names)();
    names.emplace(names.begin(), sum_codes_ != nullptr ? "asymmetric code tile" : "code tile");
    return names;
  }

  size_t packed_bytes() const { return tiling_.total_lanes() * bytes_per_lane(); }
  static size_t workspace_bytes() { return sizeof(BlockRows); }

  void Pack(const std::byte* b, std::byte* packed, ThreadPool& pool) const {
    tiling_.ForEachPanel(pool, [&](const Tiling::Panel& panel) {
      PackPanel(reinterpret_cast<const int8_t*>(b), panel,
                packed + panel.lanes_before * bytes_per_lane());
    });
  }

  void Run(const Buffers& buffers, const std::byte* packed) const {
    tiling_.ForEachBlock(*buffers.pool, [&](const Tiling::Block& block) {
      MultiplyBlock(buffers, block, packed + block.panel.lanes_before * bytes_per_lane());
    });
  }

 private:
  struct BlockRows {
    std::array<int64_t, kMaxBlockRows> offsets;
    std::array<int32_t, kMaxBlockRows> sums;
  };

  // A packed panel has these rows of four bytes for each column, and then one for each quad.
  enum Row : uint8_t { kStarts, kZeroPoints, kScales, kFirstQuad };

  int64_t bytes_per_lane() const { return (kFirstQuad + std::ssize(quads_)) * kQuad; }

  // The weights are zero for whatever else a quad holds. None goes past the row's last element,
  // which may be the last of its buffer.
  void CoverWithQuads() {
    for (const Span& span : problem_.spans) extent_ = std::max(extent_, span.offset + span.length);
    for (const Span& span : problem_.spans) {
      for (int64_t at = span.offset; at < span.offset + span.length; ++at) {
        if (quads_.empty() || at >= quads_.back() + kQuad ||
            slots_.back() % kQuad + quads_.back() >= at)
          quads_.push_back(std::min(at, std::max<int64_t>(extent_ - kQuad, 0)));
        slots_.push_back((std::ssize(quads_) - 1) * kQuad + at - quads_.back());
      }
    }
  }

  void PackPanel(const int8_t* b, const Tiling::Panel& panel, std::byte* packed) const {
    const GemmProblem::Group& group = problem_.groups[panel.group];
    std::memset(packed, 0, panel.width * bytes_per_lane());
    auto* quads = reinterpret_cast<int8_t*>(packed) + kFirstQuad * panel.width * kQuad;
    for (int64_t n = 0; n < panel.columns; ++n) {
      const int8_t* column = b + group.b + (panel.first_column + n) * problem_.b_column_stride;
      const int64_t index = group.column + panel.first_column + n;
      const int32_t zero_point = codes_.weight_zero_points[index];
      int64_t sum = -std::ssize(slots_) * zero_point;
      for (size_t k = 0; const int64_t slot : slots_) {
        const int8_t code = column[problem_.b_rows[k++]];
        quads[(slot / kQuad * panel.width + n) * kQuad + slot % kQuad] = code;
        sum += code;
      }
      auto* numbers = reinterpret_cast<int32_t*>(packed) + n;
      numbers[kStarts * panel.width] = static_cast<int32_t>(-codes_.zero_point * sum);
      numbers[kZeroPoints * panel.width] = zero_point;
      if (epilogue_)
        reinterpret_cast<float*>(packed)[kScales * panel.width + n] = codes_.scales[index];
    }
  }

  void MultiplyBlock(const Buffers& buffers, const Tiling::Block& block,
                     const std::byte* packed) const {
    const Tiling::Panel& panel = block.panel;
    const GemmProblem::Group& group = problem_.groups[panel.group];
    const uint8_t* a = buffers.In<uint8_t>(0) + group.a;
    int64_t* row_offsets = buffers.Workspace<BlockRows>()->offsets.data();
    int32_t* row_sums = buffers.Workspace<BlockRows>()->sums.data();
    if (block.has_new_rows)
      problem_.FindRows(block.first_row, {row_offsets, row_offsets + block.rows});
    for (int64_t i = 0; sum_codes_ != nullptr && block.has_new_rows && i < block.rows; ++i)
      row_sums[i] = sum_codes_(a + row_offsets[i], problem_.spans);

    const int64_t row_bytes = panel.width * kQuad;
    alignas(64) std::array<float, kMaxTileRows * kMaxTileColumns> sums;
    tiling_.ForEachTile(
        block, {packed, packed + panel.width * bytes_per_lane()}, row_bytes,
        [&](int64_t row, int64_t rows, Lookahead ahead) {
          // A row that is shorter than a quad is read from a copy.
          static constexpr std::array<int64_t, kMaxTileRows> kCopies = {0,  4,  8,  12,
                                                                        16, 20, 24, 28};
          std::array<uint8_t, kMaxTileRows * kQuad> copies = {};
          for (int64_t i = 0; extent_ < kQuad && i < rows; ++i)
            std::copy_n(a + row_offsets[row + i], extent_, &copies[kCopies[i]]);
          tiles_.Multiply(
              {.a = extent_ < kQuad ? copies.data() : a,
               .row_offsets = extent_ < kQuad ? kCopies.data() : row_offsets + row,
               .quads = quads_,
               .panel = reinterpret_cast<const int8_t*>(packed + kFirstQuad * row_bytes),
               .starts = reinterpret_cast<const int32_t*>(packed + kStarts * row_bytes),
               .row_sums = sum_codes_ != nullptr ? row_sums + row : nullptr,
               .zero_points = reinterpret_cast<const int32_t*>(packed + kZeroPoints * row_bytes),
               .scales = epilogue_ ? reinterpret_cast<const float*>(packed + kScales * row_bytes)
                                   : nullptr,
               .sums = sums.data(),
               .ahead = ahead},
              rows, panel.vectors);
          const Patch patch = {group.row + block.first_row + row, group.column + panel.first_column,
                               rows, panel.columns};
          if (epilogue_) return epilogue_->Finish(buffers, patch, {sums.data(), panel.width});
          for (int64_t i = 0; i < rows; ++i) {
            std::memcpy(
                buffers.Out<int32_t>() + (patch.row + i) * problem_.out_stride + patch.column,
                &sums[i * panel.width], panel.columns * sizeof(int32_t));
          }
        });
  }

  GemmProblem problem_;
  Codes codes_;
  TileKernels<CodeTile> tiles_;
  Tiling tiling_;
  std::optional<EpiloguePlan> epilogue_;  // Empty if the result is the i32.
  SumCodes sum_codes_ = nullptr;          // Null for symmetric weights.
  int64_t extent_ = 0;                    // Of a row of A, with its gaps.
  std::vector<int64_t> quads_;
  std::vector<int64_t> slots_;  // For each term, its place among the quads' bytes.
};

}  // namespace

Kernel PlanCodeGemm(GemmProblem problem, const Codes& codes, const Epilogue& epilogue,
                    const Node& node, const PlanContext& context) {
  return WithPackedWeights(context,
                           CodeGemm(std::move(problem), codes, epilogue, node, context.target));
}

}  // namespace difftest::subject
