#include "subject/kernels/strided.h"

namespace difftest::subject {

PatchWalk::PatchWalk(const std::vector<Layout>& layouts) {
  const Shape& shape = layouts[0].shape;
  for (size_t i = 0; i < layouts.size(); ++i) start_.at(i) = layouts[i].offset;
  for (size_t dimension = shape.size(); layouts[0].size() > 0 && dimension-- > 0;) {
    if (shape[dimension] == 1) continue;
    Axis axis{.size = shape[dimension]};
    bool continues = !axes_.empty();
    for (size_t i = 0; i < layouts.size(); ++i) {
      axis.strides.at(i) = layouts[i].strides[dimension];
      continues = continues && axis.strides.at(i) == axes_.back().size * axes_.back().strides.at(i);
    }
    if (continues) {
      axes_.back().size *= axis.size;
    } else {
      axes_.push_back(axis);
    }
  }
  if (axes_.size() < 2) axes_.resize(2);
  ChoosePatches();
  patches_ = layouts[0].size() > 0 ? 1 : 0;
  for (const Axis& axis : axes_) patches_ *= DivideUp(axis.size, axis.step);
}

void PatchWalk::ChoosePatches() {
  // A transposition's patches use up whole cache lines on both sides.
  constexpr int64_t kTransposedRows = 32;
  int64_t least_rows = 1;
  for (size_t layout = 0; layout < kMaxLayouts && least_rows == 1; ++layout) {
    const auto across =
        std::ranges::find(axes_, 1, [&](const Axis& axis) { return axis.strides.at(layout); });
    if (across == axes_.end() || steps(layout).stride <= 1) continue;
    std::rotate(axes_.begin() + 1, across, across + 1);
    least_rows = std::min(kTransposedRows, axes_[1].size);
  }
  axes_[0].step = std::min(axes_[0].size, kMaxPatchSize / least_rows);
  axes_[1].step = std::min(axes_[1].size, kMaxPatchSize / columns());
}

PatchCopy::PatchCopy(DType from_dtype, Steps from, DType to_dtype, Steps to, SimdTarget target)
    : from_(from),
      to_(to),
      from_width_(static_cast<int64_t>(SizeOf(from_dtype))),
      to_width_(static_cast<int64_t>(SizeOf(to_dtype))),
      convert_(FindConversion(from_dtype, to_dtype, target)),
      convert_rows_(FindRowsConversion(from_dtype, to_dtype, target)) {
  const bool is_transposed = from.stride > 1 && from.pitch == 1 && to.stride == 1;
  if (!is_transposed || !IsActivationType(from_dtype) || !IsActivationType(to_dtype)) return;
  transpose_ = FindTransposition(target);
  if (from_dtype != DType::kF32) widen_ = FindRowsConversion(from_dtype, DType::kF32, target);
  if (to_dtype != DType::kF32) narrow_ = FindRowsConversion(DType::kF32, to_dtype, target);
}

void PatchCopy::Run(const std::byte* from, std::byte* to, int64_t rows, int64_t columns) const {
  // For rows as short as an image's three channels, striding down the columns is faster.
  constexpr int64_t kShortRow = 4;
  if (rows == 1 || (from_.pitch == columns * from_.stride && to_.pitch == columns * to_.stride)) {
    convert_(from, from_.stride, to, to_.stride, rows * columns);
  } else if (transpose_ != nullptr) {
    RunTransposed(from, to, rows, columns);
  } else if (convert_rows_ != nullptr && from_.stride == 1 && to_.stride == 1) {
    convert_rows_(from, from_.pitch, to, to_.pitch, rows, columns);
  } else if (columns <= kShortRow) {
    for (int64_t i = 0; i < columns; ++i) {
      convert_(from + i * from_.stride * from_width_, from_.pitch, to + i * to_.stride * to_width_,
               to_.pitch, rows);
    }
  } else {
    for (int64_t i = 0; i < rows; ++i) {
      convert_(from + i * from_.pitch * from_width_, from_.stride, to + i * to_.pitch * to_width_,
               to_.stride, columns);
    }
  }
}

void PatchCopy::RunTransposed(const std::byte* from, std::byte* to, int64_t rows,
                              int64_t columns) const {
  alignas(64) std::array<std::byte, PatchWalk::kMaxPatchSize * sizeof(float)> before;
  alignas(64) std::array<std::byte, PatchWalk::kMaxPatchSize * sizeof(float)> after;
  // NOLINTBEGIN(readability-suspicious-call-argument): its rows are the patch's columns.
  if (widen_ != nullptr) widen_(from, from_.stride, before.data(), rows, columns, rows);
  transpose_(reinterpret_cast<const float*>(widen_ != nullptr ? before.data() : from),
             widen_ != nullptr ? rows : from_.stride,
             reinterpret_cast<float*>(narrow_ != nullptr ? after.data() : to),
             narrow_ != nullptr ? columns : to_.pitch, columns, rows);
  // NOLINTEND(readability-suspicious-call-argument)
  if (narrow_ != nullptr) narrow_(after.data(), columns, to, to_.pitch, rows, columns);
}

StridedCopy::StridedCopy(const Layout& from, DType from_dtype, const Layout& to, DType to_dtype,
                         SimdTarget target)
    : walk_({from.Permute(to.MemoryOrder()), to.Permute(to.MemoryOrder())}),
      copy_(from_dtype, walk_.steps(0), to_dtype, walk_.steps(1), target),
      from_width_(static_cast<int64_t>(SizeOf(from_dtype))),
      to_width_(static_cast<int64_t>(SizeOf(to_dtype))) {}

void StridedCopy::Run(const std::byte* from, std::byte* to, ThreadPool& pool) const {
  pool.ParallelFor(
      walk_.patches(), walk_.rows() * walk_.columns(), [&](int64_t begin, int64_t end) {
        walk_.ForEach(begin, end, [&](const PatchWalk::Offsets& at, int64_t rows, int64_t columns) {
          copy_.Run(from + at[0] * from_width_, to + at[1] * to_width_, rows, columns);
        });
      });
}

}  // namespace difftest::subject
