#pragma once

#include <algorithm>
#include <vector>

#include "reference/parallel.h"

namespace difftest::harness {

// What `measure(begin, end)` gives for each part of `count` elements, in order. The parts do not
// depend on the number of threads, and so neither does a sum over them.
template <typename Measure>
auto InParts(int64_t count, const Measure& measure) {
  constexpr int64_t kPart = 1 << 14;
  std::vector<decltype(measure(0, 0))> results((count + kPart - 1) / kPart);
  reference::ForEachInParallel(std::ssize(results), [&](int64_t i) {
    results[i] = measure(i * kPart, std::min((i + 1) * kPart, count));
  });
  return results;
}

}  // namespace difftest::harness
