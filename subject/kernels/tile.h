#pragma once

#include <cstdint>
#include <span>

#include "subject/kernels/simd.h"

// The register tile that every matrix product and convolution but the depthwise ones comes down to.
namespace difftest::subject {

// Consecutive elements of a row of A, from the row's start. A matrix's row is one run; a
// convolution's is one per line of its window, which is why no im2col copy is needed.
struct Run {
  int64_t offset = 0;
  int64_t length = 0;
};

struct Tile {
  const float* a;
  const int64_t* row_offsets;  // Where each row starts in `a`.
  std::span<const Run> runs;
  const float* panel;  // B: for each element of the runs, whole aligned vectors of columns.
  float* out;
  int64_t out_stride;
  int64_t columns;
  bool resume;            // Go on from the sums in `out`, not from zero.
  const float* bias;      // Added at the end, unless null.
  const float* residual;  // The same, and laid out as `out`.
};

struct TileKernels {
  static constexpr int64_t kMaxRows = 6;

  int64_t lanes;
  int64_t max_vectors;
  void (*const* table)(const Tile&);  // By rows, then by vectors.

  void Multiply(const Tile& tile, int64_t rows, int64_t vectors) const {
    table[(rows - 1) * max_vectors + vectors - 1](tile);
  }
};

TileKernels TileKernelsFor(SimdTarget target);

}  // namespace difftest::subject
