#include "subject/blocks/windows.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

// `windows(axis, size)` gives the windows along the height (0) or the width (1).
Traced PoolSelf(const Call& call, Reduction reduction,
                const std::function<Windows(size_t, int64_t)>& windows) {
  Graph& graph = call.graph();
  View image = call.Read(0);
  const bool has_batch = image.rank() == 4;
  Require(has_batch || image.rank() == 3, "the input is not an image");
  if (!has_batch) image = image.Unsqueeze(0);
  const View pooled = PoolImage(
      graph, image, {reduction, windows(0, image.shape()[2]), windows(1, image.shape()[3])});
  const TracedTensor y = call.Image(graph.Cast(pooled, image.dtype));
  return has_batch ? y : y.Reshape(graph, {y.shape().begin() + 1, y.shape().end()});
}

// (self, kernel, stride, padding, ...)
Slide SlideOf(const Call& call, size_t axis) {
  const std::array kernels = call.Pair(1, {0, 0});
  const int64_t padding = call.Pair(3, {0, 0}).at(axis);
  Require(2 * padding <= kernels.at(axis), "the padding is more than half of the window");
  return {kernels.at(axis), call.Pair(2, kernels).at(axis), {padding, padding}};
}

// (..., dilation, ceil_mode)
Traced MaxPool(const Call& call) {
  return PoolSelf(call, Reduction::kMax, [&](size_t axis, int64_t size) {
    Slide slide = SlideOf(call, axis);
    slide.dilation = call.Pair(4, {1, 1}).at(axis);
    slide.ceil_mode = call.Flag(5);
    return WindowsOf(slide, size);
  });
}

// (..., ceil_mode, count_include_pad, divisor_override)
Traced AveragePool(const Call& call) {
  return PoolSelf(call, Reduction::kMean, [&](size_t axis, int64_t size) {
    Slide slide = SlideOf(call, axis);
    slide.ceil_mode = call.Flag(4);
    slide.counts_padding = call.Int(5, 1) != 0;
    Windows windows = WindowsOf(slide, size);
    if (!call.Has(6)) return windows;
    for (Pool::Window& window : windows) window.divisor = axis == 0 ? call.Int(6, 1) : 1;
    return windows;
  });
}

Traced AdaptiveAveragePool(const Call& call) {
  return PoolSelf(call, Reduction::kMean, [&](size_t axis, int64_t size) {
    const int64_t count = call.Pair(1, {0, 0}).at(axis);
    Windows windows;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t start = i * size / count;
      windows.push_back({start, DivideUp((i + 1) * size, count) - start});
    }
    return windows;
  });
}

}  // namespace

OpTable PoolingOps() {
  return {
      {"_adaptive_avg_pool2d", AdaptiveAveragePool},
      {"adaptive_avg_pool2d", AdaptiveAveragePool},
      {"avg_pool2d", AveragePool},
      {"max_pool2d", MaxPool},
  };
}

}  // namespace difftest::subject
