#pragma once

#include <cstddef>
#include <cstdint>

#include "subject/graph/block_layout.h"
#include "subject/kernels/simd.h"

// The loops over weights in a BlockLayout.
namespace difftest::subject {

struct BlockColumns {
  const BlockLayout* layout;
  int64_t group_bytes;  // The layout's, which takes divisions to find.
  const std::byte* packed;
  int64_t first;  // A multiple of the lanes.
  int64_t count;  // No more than kMaxTileColumns. Results are padded to whole vectors.
};

// A row in 8-bit codes, with a step and the sum of the codes for each block.
struct CodedRow {
  int8_t* codes;
  float* steps;
  int32_t* sums;
};

// Rows are padded with zeros to whole blocks.
struct BlockKernels {
  // Whether the next three can take the row: sums of its blocks neither overflow nor underflow.
  bool (*is_tame)(const BlockLayout& layout, const float* row);
  void (*multiply)(const float* row, const BlockColumns& columns, float* sums);
  void (*quantize)(const BlockLayout& layout, const float* row, const CodedRow& coded);
  void (*multiply_codes)(const CodedRow& row, const BlockColumns& columns, float* sums);
  // Writes the weights of some blocks as a panel for the f32 tile, up to a whole word.
  void (*widen)(const BlockColumns& columns, int64_t first_block, int64_t blocks, float* panel);
};

BlockKernels BlockKernelsFor(const BlockLayout& layout, SimdTarget target);

}  // namespace difftest::subject
