#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/tensor.h"

namespace difftest::subject {

using Axes = std::vector<size_t>;

// Where a tensor's elements lie in a flat buffer, in elements. Every view op is one of these maps.
struct Layout {
  Shape shape;
  std::vector<int64_t> strides;
  int64_t offset = 0;

  static Layout Dense(const Shape& shape, int64_t offset = 0);

  size_t rank() const { return shape.size(); }
  int64_t size() const { return ElementCount(shape); }

  // Row-major with no gaps, from any offset.
  bool IsDense() const;
  // Whether some element stands at more than one index.
  bool IsBroadcast() const;
  // The axes from the largest stride to the smallest.
  Axes MemoryOrder() const;

  // With each axis along which it repeats cut to one element.
  Layout Distinct() const;
  Layout Permute(const Axes& order) const;
  Layout Slice(size_t axis, int64_t start, int64_t count, int64_t step = 1) const;
  Layout Select(size_t axis, int64_t index) const;
  Layout Unsqueeze(size_t axis) const;
  // Throws InputError if the shapes do not broadcast.
  Layout BroadcastTo(const Shape& target) const;
  // Empty if no strides can give the same row-major order under that shape.
  std::optional<Layout> Reshape(const Shape& target) const;
};

// The shape that both broadcast to. Throws InputError.
Shape BroadcastShapes(const Shape& a, const Shape& b);

Axes IdentityOrder(size_t rank);
Axes Inverse(const Axes& order);

// The offset of every element, in row-major order.
std::vector<int64_t> Offsets(const Layout& layout);

inline int64_t DivideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

}  // namespace difftest::subject
