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

// Places the largest block first, each in the smallest gap that is free for all of its life.
ArenaPlan PlanArena(const std::vector<Lifetime>& blocks);

// The most that is needed at any one step, which no plan can go below.
size_t LargestLiveSet(const std::vector<Lifetime>& blocks);

}  // namespace difftest::subject
