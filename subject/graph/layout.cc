#include "subject/graph/layout.h"

#include <algorithm>
#include <numeric>

#include "ir/error.h"
#include "ir/format.h"

namespace difftest::subject {

Layout Layout::Dense(const Shape& shape, int64_t offset) {
  ElementCount(shape);  // Refuses a shape whose strides would overflow.
  Layout layout{shape, std::vector<int64_t>(shape.size()), offset};
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    layout.strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return layout;
}

bool Layout::IsDense() const {
  int64_t expected = 1;
  for (size_t axis = rank(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != expected) return size() == 0;
    expected *= shape[axis];
  }
  return true;
}

bool Layout::IsBroadcast() const {
  for (size_t axis = 0; axis < rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] == 0) return true;
  }
  return false;
}

Axes Layout::MemoryOrder() const {
  Axes order = IdentityOrder(rank());
  std::ranges::stable_sort(order, std::greater(), [&](size_t axis) { return strides[axis]; });
  return order;
}

Layout Layout::Distinct() const {
  Layout result = *this;
  for (size_t axis = 0; axis < rank(); ++axis) {
    if (strides[axis] == 0) result.shape[axis] = std::min<int64_t>(shape[axis], 1);
  }
  return result;
}

Layout Layout::Permute(const Axes& order) const {
  Layout result{{}, {}, offset};
  for (const size_t axis : order) {
    result.shape.push_back(shape[axis]);
    result.strides.push_back(strides[axis]);
  }
  return result;
}

Layout Layout::Slice(size_t axis, int64_t start, int64_t count, int64_t step) const {
  Layout result = *this;
  if (count > 0) result.offset += start * strides[axis];
  if (count > 1) result.strides[axis] *= step;
  result.shape[axis] = count;
  return result;
}

Layout Layout::Select(size_t axis, int64_t index) const {
  Axes others = IdentityOrder(rank());
  std::erase(others, axis);
  return Slice(axis, index, 1).Permute(others);
}

Layout Layout::Unsqueeze(size_t axis) const {
  Layout result = *this;
  const auto at = static_cast<std::ptrdiff_t>(axis);
  result.strides.insert(result.strides.begin() + at,
                        axis < rank() ? strides[axis] * shape[axis] : 1);
  result.shape.insert(result.shape.begin() + at, 1);
  return result;
}

Layout Layout::BroadcastTo(const Shape& target) const {
  if (BroadcastShapes(shape, target) != target) {
    throw InputError(Format("{} does not broadcast to {}", ToString(shape), ToString(target)));
  }
  ElementCount(target);
  Layout result{target, std::vector<int64_t>(target.size()), offset};
  const size_t added = target.size() - rank();
  for (size_t axis = 0; axis < rank(); ++axis) {
    if (shape[axis] == target[added + axis]) result.strides[added + axis] = strides[axis];
  }
  return result;
}

std::optional<Layout> Layout::Reshape(const Shape& target) const {
  Layout result = Dense(target, offset);
  if (IsDense()) return result;

  // From the last axis on, each new axis takes its elements out of a run of evenly spaced ones.
  size_t next = rank();
  int64_t run_length = 1;
  int64_t run_stride = 1;
  for (size_t axis = target.size(); axis-- > 0;) {
    while (run_length % target[axis] != 0) {
      --next;
      if (shape[next] == 1) continue;
      if (run_length == 1) run_stride = strides[next];
      if (strides[next] != run_stride * run_length) return std::nullopt;
      run_length *= shape[next];
    }
    result.strides[axis] = run_stride;
    run_stride *= target[axis];
    run_length /= target[axis];
  }
  return result;
}

Shape BroadcastShapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t axis = result.size() - shorter.size(); const int64_t size : shorter) {
    int64_t& merged = result[axis++];
    if (merged != size && merged != 1 && size != 1) {
      throw InputError(Format("{} and {} do not broadcast", ToString(a), ToString(b)));
    }
    if (merged == 1) merged = size;
  }
  return result;
}

Axes IdentityOrder(size_t rank) {
  Axes order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Axes Inverse(const Axes& order) {
  Axes inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse[order[i]] = i;
  return inverse;
}

std::vector<int64_t> Offsets(const Layout& layout) {
  std::vector<int64_t> offsets = {layout.offset};
  for (size_t axis = 0; axis < layout.rank(); ++axis) {
    std::vector<int64_t> finer;
    finer.reserve(offsets.size() * layout.shape[axis]);
    for (const int64_t base : offsets) {
      for (int64_t i = 0; i < layout.shape[axis]; ++i)
        finer.push_back(base + i * layout.strides[axis]);
    }
    offsets = std::move(finer);
  }
  return offsets;
}

}  // namespace difftest::subject
