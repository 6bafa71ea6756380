#pragma once

#include <cstdint>
#include <optional>

#include "subject/graph/layout.h"

namespace difftest::subject {

// How a matrix of unsigned codes lies in memory, with a scale and a zero point for each block of a
// column. Columns come in groups, and each group's blocks follow each other. A block has the
// group's scales, then any zero points as bytes, and then rows of words, with a word for each
// column.
//
// Byte i of a word holds its code i. With 4 bits, the byte's upper half holds code i + 4.
struct BlockLayout {
  static constexpr int64_t kGroup = 64;  // As wide as a tile, so that a product reads one stream.
  static constexpr int64_t kWordRowBytes = 4 * kGroup;
  static constexpr int64_t kLongestBlock = 256;

  int64_t depth = 0;
  int64_t columns = 0;
  int64_t bits = 8;
  int64_t block = 0;                       // A power of two. The last may be shorter.
  int64_t scale_bytes = 4;                 // Of f32, or of f16.
  std::optional<int32_t> zero_point = {};  // If all blocks have the same.

  int64_t codes_per_word() const { return 32 / bits; }
  int64_t blocks() const { return DivideUp(depth, block); }
  int64_t words() const { return DivideUp(depth, codes_per_word()); }
  int64_t head_bytes() const { return kGroup * (scale_bytes + (zero_point ? 0 : 1)); }
  int64_t block_bytes() const { return head_bytes() + block / codes_per_word() * kWordRowBytes; }
  int64_t group_bytes() const { return blocks() * head_bytes() + words() * kWordRowBytes; }
  int64_t bytes() const { return DivideUp(columns, kGroup) * group_bytes(); }
};

}  // namespace difftest::subject
