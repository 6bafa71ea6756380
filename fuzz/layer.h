#pragma once

#include <array>

#include "fuzz/draw.h"

// The sizes of a real layer, which is large on several axes at once.
namespace difftest::fuzz {

// The most multiplications in one case: a plain loop gets through them in about a second.
inline constexpr int64_t kMostWork = int64_t{1} << 28;
// Beyond this many, a case is in f32. LibTorch is ten times slower in f16, bf16 and integers.
inline constexpr int64_t kMostWorkInAnyDType = int64_t{1} << 25;

// Limits on Layer::elements().
inline constexpr int64_t kModestLayer = 160'000;
inline constexpr int64_t kWideLayer = 1'500'000;
inline constexpr int64_t kAnyLayer = INT64_MAX;

struct Layer {
  // In any order. Two are long, and the third is too if kMostWork allows.
  std::array<int64_t, 3> sizes;

  int64_t longest() const;
  int64_t middle() const;
  int64_t shortest() const;
  // Of the largest tensor that two of the sizes make.
  int64_t elements() const { return longest() * middle(); }
  int64_t work() const { return sizes[0] * sizes[1] * sizes[2]; }
};

// Up to 4,096 by 4,096. The more a layer costs to judge, the rarer it is.
Layer DrawLayer(Draw& draw, int64_t most_elements);

// `base`, which is a power of two, or up to half as much again: whole tiles, or those and a tail.
int64_t SizeNear(Draw& draw, int64_t base);

}  // namespace difftest::fuzz
