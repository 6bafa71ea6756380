#pragma once

#include <cstdint>
#include <span>

#include "subject/kernels/simd.h"

// The register tile that every matrix product and convolution but the depthwise ones comes down to.
namespace difftest::subject {

// Consecutive elements of a row of A, from the row's start. A matrix's row is one span; a
// convolution's is one per line of its window, which is why no im2col copy is needed.
struct Span {
  int64_t offset = 0;
  int64_t length = 0;
};

struct Tile {
  const float* a;
  const int64_t* row_offsets = nullptr;  // Where each row starts in `a`.
  std::span<const Span> spans;
  const float* panel;  // B: for each element of the spans, whole aligned vectors of columns.
  float* out = nullptr;
  int64_t out_stride;
  int64_t columns;
  bool resume;                      // Go on from the sums in `out`, not from zero.
  const float* bias;                // Added at the end, unless null.
  const float* residual = nullptr;  // The same, and laid out as `out`.
};

// A dot-product instruction takes this many codes of a row and of each column.
inline constexpr int64_t kQuad = 4;

// The same for u8 by i8, summed in i32.
struct CodeTile {
  const uint8_t* a;
  const int64_t* row_offsets;
  std::span<const Span> spans;
  const int8_t* panel = nullptr;    // For each quad of the spans, whole aligned vectors of quads.
  const int32_t* starts = nullptr;  // For each column, what its sums start from, unless null.
  // Unless null, each row's sum times each column's zero point is taken off.
  const int32_t* row_sums = nullptr;
  const int32_t* zero_points = nullptr;
  // Unless null, `out` gets sum · scale + bias in f32. Otherwise it gets the sums.
  const float* scales = nullptr;
  const float* bias = nullptr;
  void* out = nullptr;
  int64_t out_stride = 1;
  int64_t columns = 1;
};

inline constexpr int64_t kMaxTileRows = 6;

template <typename Work>
struct TileKernels {
  int64_t lanes;
  int64_t max_vectors;
  void (*const* table)(const Work&);  // By rows, then by vectors.

  void Multiply(const Work& tile, int64_t rows, int64_t vectors) const {
    table[(rows - 1) * max_vectors + vectors - 1](tile);
  }
};

TileKernels<Tile> FloatTilesFor(SimdTarget target, int64_t columns);
TileKernels<CodeTile> CodeTilesFor(SimdTarget target);

}  // namespace difftest::subject
