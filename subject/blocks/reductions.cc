#include "subject/blocks/reductions.h"

#include <algorithm>

namespace difftest::subject {
namespace {

// It is its own inverse.
Axes SwappedWithLast(size_t axis, size_t rank) {
  Axes order = IdentityOrder(rank);
  std::swap(order[axis], order.back());
  return order;
}

View Rows(Graph& graph, const View& x, const Axes& order) {
  if (x.dtype == DType::kU64) throw UnsupportedError("the engine reduces and sorts no u64");
  return graph.Dense(x.Permute(order), ComputeType(x.dtype));
}

// A sum over the pixels of images whose channels come last, which then need not be transposed.
// `x` has the axes to reduce at its end.
std::optional<View> AsPool(Graph& graph, const View& x, Reduction reduction, int64_t length) {
  constexpr int64_t kLeastChannels = 16;
  const bool adds = reduction == Reduction::kSum || reduction == Reduction::kMean;
  if (!adds || !IsComputedInF32(x.dtype) || length < 2 || x.rank() < 3) return std::nullopt;
  const int64_t images = x.shape()[0];
  const int64_t channels = x.shape()[1];
  if (channels < kLeastChannels || images == 0 || images * channels * length != x.layout.size())
    return std::nullopt;
  const std::optional<Layout> planes = x.layout.Reshape({images, channels, 1, length});
  if (!planes || !planes->Permute({0, 2, 3, 1}).IsDense()) return std::nullopt;
  return graph.Add(Pool{reduction, {{0, 1}}, {{0, length}}},
                   {x.With(Layout::Dense({images, 1, length, channels}, planes->offset))},
                   DType::kF32, {images, 1, 1, channels});
}

}  // namespace

View ReduceAxes(Graph& graph, const View& x, Reduction reduction, const std::vector<int64_t>& axes,
                bool keep) {
  if (reduction == Reduction::kMean && !IsFloat(x.dtype))
    throw UnsupportedError("the engine averages no integers");
  std::vector<bool> reduced(std::max<size_t>(x.rank(), 1), axes.empty());
  for (const int64_t axis : axes) reduced[WrapAxis(axis, reduced.size())] = true;

  Axes order = IdentityOrder(x.rank());
  std::ranges::stable_partition(order, [&](size_t axis) { return !reduced[axis]; });
  Shape shape;
  int64_t length = 1;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    if (reduced[axis]) length *= x.shape()[axis];
    if (!reduced[axis] || keep) shape.push_back(reduced[axis] ? 1 : x.shape()[axis]);
  }
  Require(length > 0 || (reduction != Reduction::kMax && reduction != Reduction::kMin),
          "there is no extreme of no elements");

  if (const std::optional<View> y = AsPool(graph, x.Permute(order), reduction, length))
    return graph.Reshape(*y, shape);
  const View rows = graph.Reshape(Rows(graph, x, order), {ElementCount(shape), length});
  return graph.Add(Reduce{reduction}, {rows}, rows.dtype, shape);
}

View ScanAlong(Graph& graph, const View& x, size_t axis, Reduction reduction) {
  const Axes order = SwappedWithLast(axis, x.rank());
  const View rows = Rows(graph, x, order);
  return graph.Add(Scan{reduction}, {rows}, rows.dtype, rows.shape()).Permute(order);
}

View SoftmaxAlong(Graph& graph, const View& x, size_t axis) {
  Require(IsFloat(x.dtype), "softmax needs floats");
  const Axes order = SwappedWithLast(axis, x.rank());
  const View rows = Rows(graph, x, order);
  return graph.Add(Softmax{}, {rows}, rows.dtype, rows.shape()).Permute(order);
}

View RankAlong(Graph& graph, const View& x, size_t axis, int64_t count, Rank op) {
  Require(count >= 0 && count <= x.shape()[axis], "it asks for more elements than the axis has");
  const Axes order = SwappedWithLast(axis, x.rank());
  const View rows = Rows(graph, x, order);
  Shape shape = rows.shape();
  shape.back() = count;
  return graph.Add(op, {rows}, DType::kI64, shape).Permute(order);
}

}  // namespace difftest::subject
