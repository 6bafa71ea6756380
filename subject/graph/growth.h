#pragma once

#include <algorithm>
#include <cstdint>
#include <set>

#include "subject/graph/layout.h"

namespace difftest::subject {

// Lets one graph serve caches of any length up to a capacity. It is traced at that length, which is
// far from any fixed size in it. So an axis grows if its size is near the capacity, and only the
// start of such an axis is in use.
struct Growth {
  std::set<size_t> caches;  // The arguments. Each grows along its last axis but one.
  std::set<size_t> masks;   // Arguments of ones, as many as the keys after the step.
  int64_t step = 0;         // What each run appends.
  int64_t capacity = 0;

  bool Grows(int64_t size) const { return size >= capacity && size <= capacity + step; }
  int64_t GrowingAxes(const Shape& shape) const {
    return std::ranges::count_if(shape, [&](int64_t size) { return Grows(size); });
  }

  // The part that is in use in a run on caches of that length.
  Layout InUse(Layout layout, int64_t length) const {
    for (int64_t& size : layout.shape) size -= Grows(size) ? capacity - length : 0;
    return layout;
  }
};

// The shape of a cache at another length.
inline Shape WithLength(Shape shape, int64_t length) {
  if (shape.size() >= 2) shape.end()[-2] = length;
  return shape;
}

}  // namespace difftest::subject
