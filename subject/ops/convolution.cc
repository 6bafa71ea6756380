#include <format>

#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

// Dense N,H,W,C with a border of zeros, so that no kernel has edges to test for.
View PadChannelsLast(Graph& graph, const View& image, std::array<int64_t, 2> padding) {
  const View x = image.Permute({0, 2, 3, 1});
  if (padding[0] == 0 && padding[1] == 0) return graph.Dense(x);
  Shape shape = x.shape();
  shape[1] += 2 * padding[0];
  shape[2] += 2 * padding[1];
  const Layout inside =
      Layout::Dense(shape).Slice(1, padding[0], x.shape()[1]).Slice(2, padding[1], x.shape()[2]);
  return graph.Add(Place{inside}, {graph.Scalar(x.dtype, 0).BroadcastTo(shape), x}, x.dtype, shape);
}

// (input, filter, bias, stride, padding, dilation, ...)
Traced Convolve(const Call& call, int64_t groups) {
  Graph& graph = call.graph();
  const View image = call.ReadFloat(0);
  const View filter = call.ReadFloat(1);
  if (image.rank() != 4 || filter.rank() != 4) {
    throw UnsupportedError("the engine convolves batches of 2-D images only");
  }
  if (image.shape()[1] == 0)
    throw UnsupportedError("the engine convolves no image without channels");
  const Convolution op = {
      .stride = call.Pair(3, {1, 1}), .dilation = call.Pair(5, {1, 1}), .groups = groups};
  const int64_t channels = filter.shape()[0];
  Require(groups > 0 && channels % groups == 0, "the groups do not divide the filters");
  Require(image.shape()[1] == filter.shape()[1] * groups,
          std::format("the filter needs {} channels and the input has {}",
                      filter.shape()[1] * groups, image.shape()[1]));

  const View x = PadChannelsLast(graph, image, call.Pair(4, {0, 0}));
  Shape shape = {x.shape()[0], 0, 0, channels};
  for (size_t i = 0; i < 2; ++i) {
    Require(op.stride.at(i) > 0 && op.dilation.at(i) > 0, "a stride or a dilation is 0");
    const int64_t reach = (filter.shape()[2 + i] - 1) * op.dilation.at(i) + 1;
    Require(reach > 0 && reach <= x.shape()[1 + i],
            "the filter is empty or larger than the padded input");
    shape[1 + i] = (x.shape()[1 + i] - reach) / op.stride.at(i) + 1;
  }
  View y = graph.Add(op, {x, filter}, DType::kF32, shape);
  if (call.Has(2)) y = graph.Map("add", {y, call.ReadFloat(2).BroadcastTo({channels})});
  return call.Image(y);
}

Traced Conv2d(const Call& call) { return Convolve(call, call.Int(6, 1)); }

Traced General(const Call& call) {
  if (call.Flag(6)) throw UnsupportedError("the engine lacks transposed convolution");
  return Convolve(call, call.Int(8, 1));
}

}  // namespace

OpTable ConvolutionOps() {
  return {{"_convolution", General}, {"conv2d", Conv2d}, {"convolution", General}};
}

}  // namespace difftest::subject
