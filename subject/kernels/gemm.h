#pragma once

#include <vector>

#include "subject/kernels/kernel.h"
#include "subject/kernels/tiling.h"

namespace difftest::subject {

// Matrix products of one size, out = A · B, by where their elements lie in inputs 0 and 1.
struct GemmProblem {
  // One of the products: an item of a batch, or a convolution's group. These are its offsets.
  struct Group {
    int64_t a = 0;
    int64_t b = 0;
    int64_t row = 0;  // In the output, as is the next.
    int64_t column = 0;
  };

  std::vector<Group> groups;
  Layout a_rows;            // Where each row of A starts. A table would be as large as a channel.
  std::vector<Span> spans;  // What a row of A consists of.
  std::vector<int64_t> b_rows;  // Where each row of B starts: one per element of the spans.
  int64_t b_column_stride = 1;
  int64_t columns = 0;
  int64_t out_stride = 0;

  // Fills `offsets` with those of the rows from `first` on.
  void FindRows(int64_t first, std::span<int64_t> offsets) const;

  // A panel of B in f16 or bf16, with so many of a column's elements side by side.
  void PackHalves(const std::byte* b, const Tiling::Panel& panel, int64_t together,
                  std::byte* packed) const;

  Tiling::Extents extents() const {
    return {std::ssize(groups), a_rows.size(), std::ssize(b_rows), columns};
  }
};

// Enough for a panel to be worth fetching, and few enough for the block's sums to stay in L1.
inline constexpr int64_t kMaxBlockRows = 96;

// The most elements in a row of A that PlanGemm() widens from f16 or bf16 by itself, a block of
// rows at a time. They have to be one span.
inline constexpr int64_t kMaxWidenedDepth = 2048;

// In f32, through the register tile.
Kernel PlanGemm(GemmProblem problem, const Epilogue& epilogue, const Node& node,
                const PlanContext& context);
// Of bf16 by bf16, where a row of A is one span of an even length.
inline constexpr std::string_view kPairTile = "bf16 pair tile";
Kernel PlanPairGemm(GemmProblem problem, PairTiles tiles, const Epilogue& epilogue,
                    const Node& node, const PlanContext& context);
// Of a node for which this holds: it has few rows, and B can be read column by column as it lies.
bool ReadsTransposed(const Node& node);
Kernel PlanTransposedGemm(GemmProblem problem, const Epilogue& epilogue, const Node& node,
                          SimdTarget target);
// Of 8-bit codes, through a tile of four-way dot products.
Kernel PlanCodeGemm(GemmProblem problem, const Codes& codes, const Epilogue& epilogue,
                    const Node& node, const PlanContext& context);
// In f64 or i64, which models use for little. It has no epilogue.
Kernel PlanWideGemm(GemmProblem problem, const Node& node);

}  // namespace difftest::subject
