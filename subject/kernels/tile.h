#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "ir/dtype.h"
#include "subject/kernels/simd.h"

// The register tile that every matrix product and convolution but the depthwise ones comes down to.
namespace difftest::subject {

// Consecutive elements of a row of A, from the row's start. A matrix's row is one span; a
// convolution's is one per line of its window, which is why no im2col copy is needed.
struct Span {
  int64_t offset = 0;
  int64_t length = 0;
};

// Weights that will soon be needed. A tile asks for `step` more bytes of them with each row of its
// panel, so that memory is read while the multipliers work.
struct Lookahead {
  const std::byte* first = nullptr;
  int64_t step = 0;
};

struct Tile {
  const float* a;
  const int64_t* row_offsets;  // Where each row starts in `a`.
  std::span<const Span> spans;
  const void* panel;  // B: for each element of the spans, whole aligned vectors of columns.
  float* sums;        // In whole aligned vectors too.
  int64_t sums_pitch;
  bool resume = false;  // Go on from `sums`, not from zero.
  Lookahead ahead = {};
};

// A dot-product instruction takes this many codes of a row and of each column.
inline constexpr int64_t kQuad = 4;

// The same for u8 by i8, summed in i32. What has a value for each column is whole aligned vectors.
struct CodeTile {
  const uint8_t* a;
  const int64_t* row_offsets;
  std::span<const int64_t> quads;  // Where each starts in a row. They may overlap, or span gaps.
  const int8_t* panel;             // For each of them, whole aligned vectors of quads.
  const int32_t* starts;           // For each column, what its sums start from.
  // Unless null, each row's sum times each column's zero point is taken off.
  const int32_t* row_sums;
  const int32_t* zero_points;
  const float* scales;  // Unless null, the sums are scaled, and are then f32.
  void* sums;
  Lookahead ahead = {};
};

inline constexpr int64_t kMaxTileRows = 8;
inline constexpr int64_t kMaxTileColumns = 64;

// The sizes that fit a target's registers.
struct TileShapes {
  int64_t lanes;
  int64_t max_vectors;
  int64_t rows_of_widest;  // Narrower tiles have up to kMaxTileRows.
};

template <typename Work>
struct TileKernels {
  TileShapes shapes;
  void (*const* table)(const Work&);  // By rows, then by vectors.

  void Multiply(const Work& tile, int64_t rows, int64_t vectors) const {
    table[(rows - 1) * shapes.max_vectors + vectors - 1](tile);
  }
};

// The panel is of f32, f16 or bf16.
TileKernels<Tile> TilesFor(DType weights, SimdTarget target);
// For a panel of one column, in f32.
TileKernels<Tile> ColumnTilesFor(SimdTarget target);
TileKernels<CodeTile> CodeTilesFor(SimdTarget target);

// Tiles that take two neighbouring terms in bf16 for each float of A and of the panel.
struct PairTiles {
  TileKernels<Tile> dots;   // Twice as fast as f32, but the instruction takes denormals for zero.
  TileKernels<Tile> exact;  // For operands with which that could matter, which this finds:
  bool (*has_tiny)(const float* pairs, int64_t count);
};

// Empty on a target that gains nothing by them.
std::optional<PairTiles> PairTilesFor(SimdTarget target);

// The sum of one row's codes.
using SumCodes = int32_t (*)(const uint8_t* row, std::span<const Span> spans);
SumCodes SumCodesFor(SimdTarget target);

}  // namespace difftest::subject
