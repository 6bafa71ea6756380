#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "subject/graph/layout.h"
#include "subject/kernels/convert.h"
#include "subject/runtime/thread_pool.h"

namespace difftest::subject {

// Walks several layouts of one shape together, in rows that are as long as all of them allow.
class RowWalk {
 public:
  static constexpr size_t kMaxLayouts = 6;
  using Offsets = std::array<int64_t, kMaxLayouts>;

  explicit RowWalk(const std::vector<Layout>& layouts);

  int64_t size() const { return size_; }
  int64_t row_length() const { return axes_[0].size; }
  // Within a row.
  int64_t stride(size_t layout) const { return axes_[0].strides[layout]; }

  // Calls `visit(offsets, count)` for the parts of rows that make up elements [begin, end).
  template <typename Visit>
  void ForEach(int64_t begin, int64_t end, const Visit& visit) const {
    std::array<int64_t, kMaxAxes> index{};
    Offsets offsets = start_;
    const auto advance = [&](size_t axis, int64_t steps) {
      index[axis] += steps;
      for (size_t i = 0; i < kMaxLayouts; ++i) offsets[i] += steps * axes_[axis].strides[i];
    };
    for (int64_t axis = 0, rest = begin; rest > 0; rest /= axes_[axis++].size) {
      advance(axis, rest % axes_[axis].size);
    }
    while (begin < end) {
      const int64_t count = std::min(row_length() - index[0], end - begin);
      visit(offsets, count);
      begin += count;
      advance(0, count);
      for (size_t axis = 0; axis + 1 < axes_.size() && index[axis] == axes_[axis].size; ++axis) {
        advance(axis, -index[axis]);
        advance(axis + 1, 1);
      }
    }
  }

 private:
  // No axis that is kept has size 1, so no tensor within kMaxElements has more.
  static constexpr size_t kMaxAxes = 32;

  struct Axis {
    int64_t size = 1;
    Offsets strides = {};
  };

  void ChooseRows();

  std::vector<Axis> axes_;  // The row first.
  Offsets start_ = {};
  int64_t size_;
};

// Copies between any two layouts of one shape.
class StridedCopy {
 public:
  StridedCopy(const Layout& from, DType from_dtype, const Layout& to, DType to_dtype,
              SimdTarget target);
  void Run(const std::byte* from, std::byte* to, ThreadPool& pool) const;

 private:
  RowWalk walk_;
  ConvertRow convert_;
  int64_t from_width_;
  int64_t to_width_;
};

}  // namespace difftest::subject
