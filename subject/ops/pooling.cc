#include <algorithm>

#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

using Windows = std::vector<Pool::Window>;

// `windows(axis, size)` gives the windows along the height (0) or the width (1).
Traced PoolImage(const Call& call, Reduction reduction,
                 const std::function<Windows(size_t, int64_t)>& windows) {
  Graph& graph = call.graph();
  View image = call.ReadFloat(0);
  const bool has_batch = image.rank() == 4;
  Require(has_batch || image.rank() == 3, "the input is not an image");
  if (!has_batch) image = image.With(image.layout.Unsqueeze(0));

  const View x = graph.Dense(image.Permute({0, 2, 3, 1}));
  Require(x.shape()[1] > 0 && x.shape()[2] > 0, "the image is empty");
  Pool op = {reduction, windows(0, x.shape()[1]), windows(1, x.shape()[2])};
  const Shape shape = {x.shape()[0], std::ssize(op.rows), std::ssize(op.columns), x.shape()[3]};
  const TracedTensor y = call.Image(graph.Add(std::move(op), {x}, DType::kF32, shape));
  return has_batch ? y : y.Reshape(graph, {shape[3], shape[1], shape[2]});
}

Traced MaxPool(const Call& call) {
  const std::array kernels = call.Pair(1, {0, 0});
  return PoolImage(call, Reduction::kMax, [&](size_t axis, int64_t size) {
    const int64_t kernel = kernels.at(axis);
    const int64_t stride = call.Pair(2, kernels).at(axis);
    const int64_t padding = call.Pair(3, {0, 0}).at(axis);
    const int64_t dilation = call.Pair(4, {1, 1}).at(axis);
    Require(kernel > 0 && stride > 0 && dilation > 0, "a size, a stride or a dilation is 0");
    Require(2 * padding <= kernel, "the padding is more than half of the window");

    // Ceil mode lets the last window hang over the end, as long as it starts inside the image.
    const int64_t overhang = call.Flag(5) ? stride - 1 : 0;
    const int64_t last_start = std::min(size + padding + overhang - (kernel - 1) * dilation - 1,
                                        call.Flag(5) ? size - 1 : size + padding);
    Windows windows;
    for (int64_t start = -padding; start <= last_start; start += stride) {
      const int64_t first = start < 0 ? DivideUp(-start, dilation) : 0;
      const int64_t end = std::min(kernel, DivideUp(size - start, dilation));
      windows.push_back({start + first * dilation, std::max<int64_t>(end - first, 0), dilation});
    }
    Require(!windows.empty(), "the window is larger than the padded input");
    return windows;
  });
}

Traced AdaptiveAveragePool(const Call& call) {
  return PoolImage(call, Reduction::kMean, [&](size_t axis, int64_t size) {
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
      {"max_pool2d", MaxPool},
  };
}

}  // namespace difftest::subject
