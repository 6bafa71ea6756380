// Pools in one to three dimensions, on the engine's 2-D one.

#include "subject/ops/pooling.h"

#include <algorithm>

#include "subject/blocks/movement.h"
#include "subject/blocks/windows.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

// Gives the windows along side `axis` of `count`, which has that size.
using WindowRule = Windows (*)(const Call& call, size_t axis, size_t count, int64_t size);

// (self, kernel, stride, padding, ...)
Slide SlideOf(const Call& call, size_t axis, size_t count) {
  const int64_t kernel = call.Sizes(1, count, 0)[axis];
  const int64_t padding = call.Sizes(3, count, 0)[axis];
  Require(2 * padding <= kernel, "the padding is more than half of the window");
  return {kernel, call.Sizes(2, count, kernel)[axis], {padding, padding}};
}

// (..., dilation, ceil_mode)
Windows ForMaximum(const Call& call, size_t axis, size_t count, int64_t size) {
  Slide slide = SlideOf(call, axis, count);
  slide.dilation = call.Sizes(4, count, 1)[axis];
  slide.ceil_mode = call.Flag(5);
  return WindowsOf(slide, size);
}

// (..., ceil_mode, count_include_pad, divisor_override)
Windows ForAverage(const Call& call, size_t axis, size_t count, int64_t size) {
  Slide slide = SlideOf(call, axis, count);
  slide.ceil_mode = call.Flag(4);
  slide.counts_padding = call.Flag(5, true);
  Windows windows = WindowsOf(slide, size);
  if (!call.Has(6)) return windows;
  for (Pool::Window& window : windows) window.divisor = axis == 0 ? call.Int(6, 1) : 1;
  return windows;
}

// (self, output_size)
Windows Adaptive(const Call& call, size_t axis, size_t count, int64_t size) {
  const int64_t cells = call.Sizes(1, count, 0)[axis];
  Windows windows;
  for (int64_t i = 0; i < cells; ++i) {
    const int64_t start = i * size / cells;
    windows.push_back({start, DivideUp((i + 1) * size, cells) - start});
  }
  return windows;
}

std::vector<Windows> WindowsBySide(const Call& call, size_t count, WindowRule rule) {
  const Shape& shape = call.Self().shape();
  Require(shape.size() == count + 1 || shape.size() == count + 2, "the input has the wrong rank");
  std::vector<Windows> sides;
  for (size_t axis = 0; axis < count; ++axis)
    sides.push_back(rule(call, axis, count, shape[shape.size() - count + axis]));
  return sides;
}

Lowering Pooling(size_t count, Reduction reduction, WindowRule rule) {
  return
      [=](const Call& call) { return Pooled(call, reduction, WindowsBySide(call, count, rule)); };
}

Lowering WithIndices(size_t count, WindowRule rule) {
  return [=](const Call& call) {
    const std::vector<Windows> sides = WindowsBySide(call, count, rule);
    return Traced::List({Pooled(call, Reduction::kMax, sides), PlacesOfMaxima(call, sides)});
  };
}

}  // namespace

Traced Pooled(const Call& call, Reduction reduction, const std::vector<Windows>& sides) {
  Graph& graph = call.graph();
  const bool has_batch = call.Self().rank() == sides.size() + 2;
  const View x = has_batch ? call.Read(0) : call.Read(0).Unsqueeze(0);
  const Windows whole = {{.count = 1}};
  View y;
  if (sides.size() == 1) {
    y = SwapAxes(PoolImage(graph, x.Unsqueeze(2), {reduction, whole, sides[0]}).Select(1, 0), 1, 2);
  } else if (sides.size() == 2) {
    const TracedTensor image =
        call.Image(graph.Cast(PoolImage(graph, x, {reduction, sides[0], sides[1]}), x.dtype));
    return has_batch ? image
                     : image.Reshape(graph, {image.shape().begin() + 1, image.shape().end()});
  } else {  // Each plane first, and then across the planes.
    const View planes = PoolImage(graph, MergeAxes(graph, SwapAxes(x, 1, 2), 0, 2),
                                  {reduction, sides[1], sides[2]});
    const int64_t plane = planes.shape()[1] * planes.shape()[2];
    const View stacked =
        graph.Reshape(planes, {x.shape()[0], x.shape()[2], 1, plane * x.shape()[1]});
    y = PoolImage(graph, stacked.Permute({0, 3, 1, 2}), {reduction, sides[0], whole});
    if (!IsFloat(x.dtype))
      y = graph.Map("maximum", {y, graph.Scalar(y.dtype, RangeOf(x.dtype).lowest)});
    y = ReshapeAxes(graph, y, 2, 2, {planes.shape()[1], planes.shape()[2], x.shape()[1]})
            .Permute({0, 4, 1, 2, 3});
  }
  y = graph.Cast(y, x.dtype);
  return has_batch ? call.LikeImages(y) : TracedTensor(y.Select(0, 0));
}

Traced PlacesOfMaxima(const Call& call, const std::vector<Windows>& sides) {
  Graph& graph = call.graph();
  const View x = call.Read(0);
  const size_t first = x.rank() - sides.size();
  // Windows by taps. A short window repeats its last pixel, which then never comes first.
  View places = graph.Scalar(DType::kI64, 0).BroadcastTo({1, 1});
  Shape counts;
  for (size_t axis = first; const Windows& windows : sides) {
    const int64_t size = x.shape()[axis++];
    int64_t taps = 1;
    for (const Pool::Window& window : windows) taps = std::max(taps, window.count);
    std::vector<int64_t> own;
    for (const Pool::Window& window : windows) {
      for (int64_t tap = 0; tap < taps; ++tap)
        own.push_back(
            window.count == 0 ? 0 : window.start + std::min(tap, window.count - 1) * window.step);
    }
    counts.push_back(std::ssize(windows));
    const Formula outer(graph, places.Unsqueeze(1).Unsqueeze(3));
    const View both = outer * static_cast<double>(size) +
                      graph.Reshape(Integers(graph, own), {counts.back(), 1, taps});
    places = MergeAxes(graph, MergeAxes(graph, both, 2, 2), 0, 2);
  }
  const View pixels = Take(graph, MergeAxes(graph, x, first, sides.size()), first, places);
  const View best = TakeAlong(graph, places.BroadcastTo(pixels.shape()), first + 1,
                              RankAlong(graph, pixels, first + 1, 1, {}));
  return call.LikeImages(ReshapeAxes(graph, best, first, 2, counts));
}

OpTable PoolingOps() {
  OpTable ops;
  for (size_t count = 1; count <= 3; ++count) {
    ops.insert(
        ops.end(),
        {{Format("_adaptive_avg_pool{}d", count), Pooling(count, Reduction::kMean, Adaptive)},
         {Format("adaptive_avg_pool{}d", count), Pooling(count, Reduction::kMean, Adaptive)},
         {Format("adaptive_max_pool{}d", count), WithIndices(count, Adaptive)},
         {Format("avg_pool{}d", count), Pooling(count, Reduction::kMean, ForAverage)},
         {Format("max_pool{}d", count), Pooling(count, Reduction::kMax, ForMaximum)},
         {Format("max_pool{}d_with_indices", count), WithIndices(count, ForMaximum)}});
  }
  return ops;
}

}  // namespace difftest::subject
