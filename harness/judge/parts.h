#pragma once

#include <algorithm>
#include <vector>

#include "reference/parallel.h"

namespace difftest::harness {

inline constexpr int64_t kPart = 1 << 14;

// Calls `work(begin, end)` for each part of `count` elements.
template <typename Work>
void ForEachPart(int64_t count, const Work& work) {
  reference::ForEachInParallel((count + kPart - 1) / kPart, [&](int64_t i) {
    work(i * kPart, std::min((i + 1) * kPart, count));
  });
}

// What `measure(begin, end)` gives for each part of `count` elements, in order. The parts do not
// depend on the number of threads, and so neither does a sum over them.
template <typename Measure>
auto InParts(int64_t count, const Measure& measure) {
  std::vector<decltype(measure(0, 0))> results((count + kPart - 1) / kPart);
  ForEachPart(count,
              [&](int64_t begin, int64_t end) { results[begin / kPart] = measure(begin, end); });
  return results;
}

}  // namespace difftest::harness
