// Ops that give another view of their operand's storage, and those that replace such a view.

#include <algorithm>
#include <numeric>

#include "subject/blocks/movement.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

// A view op, from the map that it applies to any layout of its operand.
Lowering ViewOp(Layout (*map)(const Call&, const Layout&)) {
  return [map](const Call& call) {
    return call.Self().Derive(call.graph(), [&](const Layout& x) { return map(call, x); });
  };
}

Layout Swap(const Layout& x, size_t a, size_t b) {
  Axes order = IdentityOrder(x.rank());
  std::swap(order[a], order[b]);
  return x.Permute(order);
}

Layout Transpose(const Call& call, const Layout& x) {
  return x.rank() == 0 ? x : Swap(x, call.Axis(1, x.rank()), call.Axis(2, x.rank()));
}

Layout TransposeMatrix(const Call& /*call*/, const Layout& x) {
  Require(x.rank() <= 2, "its operand has more than two axes");
  return x.rank() == 2 ? Swap(x, 0, 1) : x;
}

Layout TransposeMatrices(const Call& /*call*/, const Layout& x) {
  Require(x.rank() != 1, "its operand is a vector");
  return x.rank() == 0 ? x : Swap(x, x.rank() - 2, x.rank() - 1);
}

Layout ReverseAxes(const Call& /*call*/, const Layout& x) {
  Axes order = IdentityOrder(x.rank());
  std::ranges::reverse(order);
  return x.Permute(order);
}

Layout Permute(const Call& call, const Layout& x) {
  return x.Permute(ToPermutation(call.Ints(1), x.rank()));
}

// (self, from, to)
Layout MoveAxis(const Call& call, const Layout& x) {
  if (x.rank() == 0) return x;
  const size_t axis = call.Axis(1, x.rank());
  Axes order = IdentityOrder(x.rank());
  std::erase(order, axis);
  order.insert(order.begin() + static_cast<std::ptrdiff_t>(call.Axis(2, x.rank())), axis);
  return x.Permute(order);
}

Layout Slice(const Call& call, const Layout& x) {
  const size_t axis = call.Axis(1, x.rank());
  const int64_t size = x.shape[axis];
  const auto bound = [&](int64_t index) {
    return std::clamp<int64_t>(index < 0 ? index + size : index, 0, size);
  };
  const int64_t start = bound(call.Int(2, 0));
  const int64_t end = bound(call.Int(3, size));
  const int64_t step = call.Int(4, 1);
  Require(step > 0, "the step is not positive");
  return x.Slice(axis, start, end > start ? (end - start - 1) / step + 1 : 0, step);
}

Layout Select(const Call& call, const Layout& x) {
  const size_t axis = call.Axis(1, x.rank());
  const int64_t size = x.shape[axis];
  const int64_t index = call.Int(2, 0);
  Require(index >= -size && index < size, "the index is out of range");
  return x.Select(axis, index < 0 ? index + size : index);
}

Layout Unsqueeze(const Call& call, const Layout& x) {
  return x.Unsqueeze(call.Axis(1, x.rank() + 1));
}

Layout Squeeze(const Call& call, const Layout& x) {
  if (x.rank() == 0) return x;
  const size_t axis = call.Axis(1, x.rank());
  return x.shape[axis] == 1 ? x.Select(axis, 0) : x;
}

Layout SqueezeSeveral(const Call& call, const Layout& x) {
  Axes kept = IdentityOrder(x.rank());
  std::vector<int64_t> axes = call.Ints(1);
  if (!call.Has(1)) axes.assign(kept.begin(), kept.end());
  for (size_t i = 0; x.rank() > 0 && i < axes.size(); ++i) {
    if (const size_t axis = WrapAxis(axes[i], x.rank()); x.shape[axis] == 1) std::erase(kept, axis);
  }
  return x.Permute(kept);
}

// (self, axis, start, length)
Layout Narrow(const Call& call, const Layout& x) {
  const size_t axis = call.Axis(1, x.rank());
  const int64_t start = call.Int(2, 0) + (call.Int(2, 0) < 0 ? x.shape[axis] : 0);
  const int64_t length = call.Int(3, 0);
  Require(start >= 0 && length >= 0 && length <= x.shape[axis] - start,
          "the range is outside the axis");
  return x.Slice(axis, start, length);
}

// (self, offset, rows' axis, columns' axis)
Layout Diagonal(const Call& call, const Layout& x) {
  const size_t rows = call.Axis(2, x.rank(), 0);
  const size_t columns = call.Axis(3, x.rank(), 1);
  Require(rows != columns, "the two axes are the same");
  const int64_t offset = std::clamp(call.Int(1, 0), -x.shape[rows], x.shape[columns]);
  const int64_t top = std::max<int64_t>(-offset, 0);
  const int64_t left = std::max<int64_t>(offset, 0);
  const int64_t length = std::min(x.shape[rows] - top, x.shape[columns] - left);
  Axes others = IdentityOrder(x.rank());
  std::erase_if(others, [&](size_t axis) { return axis == rows || axis == columns; });
  Layout y = x.Slice(rows, top, length).Slice(columns, left, length).Permute(others);
  y.shape.push_back(length);
  y.strides.push_back(x.strides[rows] + x.strides[columns]);
  return y;
}

// (self, axis, size, step)
Layout SlidingWindows(const Call& call, const Layout& x) {
  // PyTorch lets a scalar have an axis 0, and then drops that of the windows.
  if (x.rank() == 0) return SlidingWindows(call, x.Unsqueeze(0)).Select(0, 0);
  const size_t axis = call.Axis(1, x.rank());
  const int64_t size = call.Int(2, 0);
  const int64_t step = call.Int(3, 1);
  Require(step > 0 && size >= 0 && size <= x.shape[axis], "the size or the step is out of range");
  Layout y = x.Slice(axis, 0, (x.shape[axis] - size) / step + 1, step);
  y.shape.push_back(size);
  y.strides.push_back(x.strides[axis]);
  return y;
}

// slice_scatter and the like, whose second operand takes the place of a view of the first.
Lowering Replacing(Layout (*map)(const Call&, const Layout&)) {
  return [map](const Call& call) {
    const Traced copy = call.LikeSelf(call.Read(0));
    copy.As<TracedTensor>()
        .Derive(call.graph(), [&](const Layout& x) { return map(call.Without(1), x); })
        .Write(call.graph(), call.Read(1));
    return copy;
  };
}

Traced Parts(const Call& call, size_t axis, const Shape& sizes, bool drops_axis = false) {
  std::vector<Traced> parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    Require(size >= 0 && size <= call.Self().shape()[axis] - start, "the parts overrun the axis");
    parts.emplace_back(call.Self().Derive(call.graph(), [&](const Layout& x) {
      return drops_axis ? x.Select(axis, start) : x.Slice(axis, start, size);
    }));
    start += size;
  }
  Require(start == call.Self().shape()[axis], "the parts do not fill the axis");
  return Traced::List(std::move(parts));
}

Traced SplitAsGiven(const Call& call) {
  return Parts(call, call.Axis(2, call.Self().rank()), call.Ints(1));
}

// The last part may be shorter. `split` gives the size of a part, and `chunk` their number.
Traced SplitEvenly(const Call& call) {
  const size_t axis = call.Axis(2, call.Self().rank());
  const int64_t total = call.Self().shape()[axis];
  const int64_t given = call.Int(1, 0);
  const bool is_count = call.op().name == "aten.chunk";
  Require((!is_count || given <= kMaxSize) && (given > 0 || total == 0),
          "the size or the count is out of range");
  if (total == 0) return Parts(call, axis, Shape(is_count ? std::max<int64_t>(given, 0) : 1, 0));
  const int64_t size = is_count ? DivideUp(total, given) : given;
  Shape sizes(total / size, size);
  if (total % size > 0) sizes.push_back(total % size);
  return Parts(call, axis, sizes);
}

Traced Unbind(const Call& call) {
  const size_t axis = call.Axis(1, call.Self().rank());
  return Parts(call, axis, Shape(call.Self().shape()[axis], 1), true);
}

Traced AsStrided(const Call& call) {
  return call.Self().Restrided(
      {call.Ints(1), call.Ints(2), call.Int(3, call.Self().alias().offset)});
}

Traced Resize(const Call& call) {
  const Layout layout = Layout::Dense(call.Ints(1), call.Self().alias().offset);
  if (layout.shape == call.Self().shape()) return call[0];
  if (layout.size() > call.Self().alias().size() || call.Has(2))
    throw UnsupportedError("a tensor that grows has undefined contents");
  return call.Self().Restrided(layout);
}

Traced Unflatten(const Call& call) {
  Shape shape = call.Self().shape();
  const auto at = shape.begin() + static_cast<std::ptrdiff_t>(call.Axis(1, shape.size()));
  const Shape sizes = ResolveOpenSize(call.Ints(2), *at);
  shape.insert(shape.erase(at), sizes.begin(), sizes.end());
  return call.Self().Reshape(call.graph(), shape);
}

Layout Expand(const Call& call, const Layout& x) {
  Shape shape = call.Ints(1);
  Require(shape.size() >= x.rank(), "it has fewer sizes than its operand has axes");
  for (size_t axis = shape.size() - x.rank(); const int64_t size : x.shape) {
    if (shape[axis] == -1) shape[axis] = size;
    ++axis;
  }
  return x.BroadcastTo(shape);
}

Traced Reshape(const Call& call) {
  return call.Self().Reshape(call.graph(),
                             ResolveOpenSize(call.Ints(1), ElementCount(call.Self().shape())));
}

Traced Flatten(const Call& call) {
  Shape shape = call.Self().rank() == 0 ? Shape{1} : call.Self().shape();
  const auto first = shape.begin() + static_cast<std::ptrdiff_t>(call.Axis(1, shape.size(), 0));
  const auto last = shape.begin() + static_cast<std::ptrdiff_t>(call.Axis(2, shape.size(), -1));
  Require(first <= last, "the first axis comes after the last");
  *first = std::accumulate(first, last + 1, int64_t{1}, std::multiplies());
  shape.erase(first + 1, last + 1);
  return call.Self().Reshape(call.graph(), shape);
}

Traced Contiguous(const Call& call) {
  const Traced copy = call.Has(1) ? call.InFormat(call.Read(0), 1) : TracedTensor(call.Read(0));
  const Axes order = copy.As<TracedTensor>().alias().MemoryOrder();
  return call.Self().alias().Permute(order).IsDense() ? call[0] : copy;
}

Traced Dropout(const Call& call) {
  if (call.Flag(2) && call[1].ToDouble() != 0)
    throw UnsupportedError("dropout is random in training");
  return call[0];
}

Traced Identity(const Call& call) { return call.Self(); }

}  // namespace

OpTable ViewOps() {
  return {
      {"_unsafe_view", Reshape},
      {"alias", Identity},
      {"as_strided", AsStrided},
      {"chunk", SplitEvenly},
      {"contiguous", Contiguous},
      {"detach", Identity},
      {"diagonal", ViewOp(Diagonal)},
      {"diagonal_scatter", Replacing(Diagonal)},
      {"dropout", Dropout},
      {"dropout_", Dropout},
      {"expand", ViewOp(Expand)},
      {"flatten.using_ints", Flatten},
      {"movedim.int", ViewOp(MoveAxis)},
      {"mT", ViewOp(TransposeMatrices)},
      {"narrow", ViewOp(Narrow)},
      {"numpy_T", ViewOp(ReverseAxes)},
      {"permute", ViewOp(Permute)},
      {"prims.collapse", Flatten},
      {"reshape", Reshape},
      {"resize_", Resize},
      {"select.int", ViewOp(Select)},
      {"select_scatter", Replacing(Select)},
      {"slice.Tensor", ViewOp(Slice)},
      {"slice_scatter", Replacing(Slice)},
      {"split.Tensor", SplitEvenly},
      {"split_with_sizes", SplitAsGiven},
      {"squeeze", ViewOp(SqueezeSeveral)},
      {"squeeze.dim", ViewOp(Squeeze)},
      {"squeeze.dims", ViewOp(SqueezeSeveral)},
      {"t", ViewOp(TransposeMatrix)},
      {"transpose.int", ViewOp(Transpose)},
      {"unbind.int", Unbind},
      {"unflatten.int", Unflatten},
      {"unfold", ViewOp(SlidingWindows)},
      {"unsqueeze", ViewOp(Unsqueeze)},
      {"view", Reshape},
  };
}

}  // namespace difftest::subject
