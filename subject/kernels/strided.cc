#include "subject/kernels/strided.h"

namespace difftest::subject {

RowWalk::RowWalk(const std::vector<Layout>& layouts) : size_(layouts[0].size()) {
  const Shape& shape = layouts[0].shape;
  for (size_t i = 0; i < layouts.size(); ++i) start_.at(i) = layouts[i].offset;
  for (size_t dimension = shape.size(); dimension-- > 0;) {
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
  if (axes_.empty()) axes_.emplace_back();
  ChooseRows();
}

void RowWalk::ChooseRows() {
  // For rows as short as an image's three channels, striding along the next axis is faster.
  constexpr int64_t kShortRow = 4;
  if (axes_.size() > 1 && axes_[0].size <= kShortRow && axes_[1].size > axes_[0].size) {
    return std::swap(axes_[0], axes_[1]);
  }

  // A transposition goes in strips, so that each cache line is used up before it is evicted.
  constexpr int64_t kStrip = 128;
  if (axes_[0].size <= kStrip || axes_[0].size % kStrip != 0) return;
  for (size_t layout = 0; layout < kMaxLayouts; ++layout) {
    const auto across =
        std::ranges::find(axes_, 1, [&](const Axis& axis) { return axis.strides.at(layout); });
    if (across == axes_.end() || stride(layout) <= kShortRow) continue;
    std::rotate(axes_.begin() + 1, across, across + 1);
    Axis strips = {axes_[0].size / kStrip, axes_[0].strides};
    for (int64_t& step : strips.strides) step *= kStrip;
    axes_[0].size = kStrip;
    axes_.insert(axes_.begin() + 2, strips);
    return;
  }
}

StridedCopy::StridedCopy(const Layout& from, DType from_dtype, const Layout& to, DType to_dtype,
                         SimdTarget target)
    : walk_({from, to}),
      convert_(FindConversion(from_dtype, to_dtype, target)),
      from_width_(static_cast<int64_t>(SizeOf(from_dtype))),
      to_width_(static_cast<int64_t>(SizeOf(to_dtype))) {}

void StridedCopy::Run(const std::byte* from, std::byte* to, ThreadPool& pool) const {
  pool.ParallelFor(walk_.size(), 1, [&](int64_t begin, int64_t end) {
    walk_.ForEach(begin, end, [&](const RowWalk::Offsets& offsets, int64_t count) {
      convert_(from + offsets[0] * from_width_, walk_.stride(0), to + offsets[1] * to_width_,
               walk_.stride(1), count);
    });
  });
}

}  // namespace difftest::subject
