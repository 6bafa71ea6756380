// Products of bf16 by bf16, on a dot-product instruction that takes two terms in each lane.

#include <cstring>

#include "subject/kernels/epilogue.h"
#include "subject/kernels/gemm.h"

namespace difftest::subject {
namespace {

class PairGemm {
 public:
  PairGemm(GemmProblem problem, PairTiles tiles, const Epilogue& epilogue, const Node& node,
           SimdTarget target)
      : problem_(std::move(problem)),
        pairs_(std::ssize(problem_.b_rows) / 2),
        tiles_(tiles),
        tiling_(problem_.extents(), tiles_.dots.shapes, kMaxBlockRows),
        row_offsets_(Offsets({{tiling_.block_rows()}, {pairs_}})),
        epilogue_(epilogue, node, target) {}

  std::vector<std::string_view> paths() const {
    std::vector<std::string_view> names = epilogue_.paths();
    names.emplace(names.begin(), kPairTile);
    return names;
  }

  // Each panel starts with a row that says whether it has tiny weights.
  size_t packed_bytes() const { return tiling_.total_lanes() * (1 + pairs_) * sizeof(float); }
  size_t workspace_bytes() const {
    return sizeof(Head) + row_offsets_.size() * pairs_ * sizeof(float);
  }

  void Pack(const std::byte* b, std::byte* packed, ThreadPool& pool) const {
    tiling_.ForEachPanel(pool, [&](const Tiling::Panel& panel) {
      float* start = reinterpret_cast<float*>(packed) + panel.lanes_before * (1 + pairs_);
      problem_.PackHalves(b, panel, 2, reinterpret_cast<std::byte*>(start + panel.width));
      *start = tiles_.has_tiny(start + panel.width, pairs_ * panel.width) ? 1 : 0;
    });
  }

  void Run(const Buffers& buffers, const std::byte* packed) const {
    tiling_.ForEachBlock(*buffers.pool, [&](const Tiling::Block& block) {
      const Tiling::Panel& panel = block.panel;
      const GemmProblem::Group& group = problem_.groups[panel.group];
      auto* head = buffers.Workspace<Head>();
      auto* a = reinterpret_cast<float*>(head + 1);
      if (block.has_new_rows) Gather(buffers.In<uint16_t>(0) + group.a, block, *head, a);
      const float* start =
          reinterpret_cast<const float*>(packed) + panel.lanes_before * (1 + pairs_);
      const TileKernels<Tile>& tiles = head->has_tiny || *start != 0 ? tiles_.exact : tiles_.dots;
      const std::span weights(start + panel.width, pairs_ * panel.width);
      const std::array<Span, 1> spans = {{{0, pairs_}}};
      alignas(64) std::array<float, kMaxTileRows * kMaxTileColumns> sums;
      tiling_.ForEachTile(block, std::as_bytes(weights), panel.width * int64_t{sizeof(float)},
                          [&](int64_t row, int64_t rows, Lookahead ahead) {
                            tiles.Multiply({a, &row_offsets_[row], spans, weights.data(),
                                            sums.data(), panel.width, false, ahead},
                                           rows, panel.vectors);
                            epilogue_.Finish(
                                buffers,
                                {group.row + block.first_row + row,
                                 group.column + panel.first_column, rows, panel.columns},
                                {sums.data(), panel.width});
                          });
    });
  }

 private:
  // What a thread keeps of its block, before the rows themselves.
  struct alignas(64) Head {
    std::array<int64_t, kMaxBlockRows> offsets;
    bool has_tiny;
  };

  // A row may start at an odd element, and so has to be moved to be read in pairs.
  void Gather(const uint16_t* from, const Tiling::Block& block, Head& head, float* to) const {
    problem_.FindRows(block.first_row, std::span(head.offsets).first(block.rows));
    for (int64_t i = 0; i < block.rows; ++i)
      std::memcpy(to + row_offsets_[i], from + head.offsets[i], pairs_ * sizeof(float));
    head.has_tiny = tiles_.has_tiny(to, block.rows * pairs_);
  }

  GemmProblem problem_;
  int64_t pairs_;  // In a row.
  PairTiles tiles_;
  Tiling tiling_;
  std::vector<int64_t> row_offsets_;
  EpiloguePlan epilogue_;
};

}  // namespace

Kernel PlanPairGemm(GemmProblem problem, PairTiles tiles, const Epilogue& epilogue,
                    const Node& node, const PlanContext& context) {
  return WithPackedWeights(context,
                           PairGemm(std::move(problem), tiles, epilogue, node, context.target));
}

}  // namespace difftest::subject
