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

// How a patch lies in memory, in elements: from one to the next in a row, and from row to row.
struct Steps {
  int64_t stride = 1;
  int64_t pitch = 0;
};

// Walks several layouts of one shape together, in patches that fit L1. Their rows are as long as
// all layouts allow, and where those are short a patch has many.
class PatchWalk {
 public:
  static constexpr size_t kMaxLayouts = 6;
  static constexpr int64_t kMaxPatchSize = 1024;
  using Offsets = std::array<int64_t, kMaxLayouts>;

  explicit PatchWalk(const std::vector<Layout>& layouts);

  int64_t patches() const { return patches_; }
  // Of a whole patch. Those at the edges are smaller.
  int64_t rows() const { return axes_[1].step; }
  int64_t columns() const { return axes_[0].step; }
  Steps steps(size_t layout) const { return {axes_[0].strides[layout], axes_[1].strides[layout]}; }

  // Calls `visit(offsets, rows, columns)` for patches [begin, end).
  template <typename Visit>
  void ForEach(int64_t begin, int64_t end, const Visit& visit) const {
    std::array<int64_t, kMaxAxes> index;
    Offsets offsets = start_;
    const auto advance = [&](size_t axis, int64_t elements) {
      index[axis] += elements;
      for (size_t i = 0; i < kMaxLayouts; ++i) offsets[i] += elements * axes_[axis].strides[i];
    };
    for (int64_t axis = 0, rest = begin; axis < std::ssize(axes_); ++axis) {
      const int64_t places = DivideUp(axes_[axis].size, axes_[axis].step);
      index[axis] = 0;
      advance(axis, rest % places * axes_[axis].step);
      rest /= places;
    }
    for (; begin < end; ++begin) {
      visit(offsets, std::min(rows(), axes_[1].size - index[1]),
            std::min(columns(), axes_[0].size - index[0]));
      for (size_t axis = 0; axis < axes_.size(); ++axis) {
        advance(axis, axes_[axis].step);
        if (index[axis] < axes_[axis].size) break;
        advance(axis, -index[axis]);
      }
    }
  }

 private:
  // No axis past the second has size 1, so no tensor of up to 2^32 elements has more.
  static constexpr size_t kMaxAxes = 34;

  struct Axis {
    int64_t size = 1;
    Offsets strides = {};
    int64_t step = 1;  // From one patch to the next.
  };

  void ChoosePatches();

  std::vector<Axis> axes_;  // Along a row, across the rows, and then the others.
  Offsets start_ = {};
  int64_t patches_ = 0;
};

// Copies one patch, in the way that suits how it lies on either side.
class PatchCopy {
 public:
  PatchCopy(DType from_dtype, Steps from, DType to_dtype, Steps to, SimdTarget target);
  void Run(const std::byte* from, std::byte* to, int64_t rows, int64_t columns) const;

 private:
  void RunTransposed(const std::byte* from, std::byte* to, int64_t rows, int64_t columns) const;

  Steps from_;
  Steps to_;
  int64_t from_width_;
  int64_t to_width_;
  ConvertRow convert_;
  ConvertRows convert_rows_;
  // A transposition goes through f32. These two are null for a side that is f32.
  Transpose transpose_ = nullptr;
  ConvertRows widen_ = nullptr;
  ConvertRows narrow_ = nullptr;
};

// Copies between any two layouts of one shape.
class StridedCopy {
 public:
  StridedCopy(const Layout& from, DType from_dtype, const Layout& to, DType to_dtype,
              SimdTarget target);
  void Run(const std::byte* from, std::byte* to, ThreadPool& pool) const;

 private:
  PatchWalk walk_;
  PatchCopy copy_;
  int64_t from_width_;
  int64_t to_width_;
};

}  // namespace difftest::subject
