// Ops that give another view of their operand's storage.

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

Layout Permute(const Call& call, const Layout& x) {
  return x.Permute(ToPermutation(call.Ints(1), x.rank()));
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
      {"contiguous", Contiguous},
      {"detach", Identity},
      {"dropout", Dropout},
      {"dropout_", Dropout},
      {"expand", ViewOp(Expand)},
      {"flatten.using_ints", Flatten},
      {"permute", ViewOp(Permute)},
      {"prims.collapse", Flatten},
      {"reshape", Reshape},
      {"select.int", ViewOp(Select)},
      {"slice.Tensor", ViewOp(Slice)},
      {"squeeze.dim", ViewOp(Squeeze)},
      {"t", ViewOp(TransposeMatrix)},
      {"transpose.int", ViewOp(Transpose)},
      {"unsqueeze", ViewOp(Unsqueeze)},
      {"view", Reshape},
  };
}

}  // namespace difftest::subject
