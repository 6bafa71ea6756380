#pragma once

#include <cstddef>
#include <vector>

namespace difftest::subject {

// Memory that is needed from one step to another, both included.
struct Lifetime {
  size_t bytes = 0;
  size_t first_step = 0;
  size_t last_step = 0;
};

struct ArenaPlan {
  std::vector<size_t> offsets;  // Aligned for any vector.
  size_t bytes = 0;
};

// Rounded up to whole cache lines, and so to any vector.
inline size_t Aligned(size_t bytes) { return (bytes + 63) / 64 * 64; }

// Places each block in the smallest gap that is free for all of its life, the largest first. If
// that wastes much, it tries other orders.
ArenaPlan PlanArena(const std::vector<Lifetime>& blocks);

// The most that is needed at any one step, which no plan can go below.
size_t LargestLiveSet(const std::vector<Lifetime>& blocks);

}  // namespace difftest::subject
