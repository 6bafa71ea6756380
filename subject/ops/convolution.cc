// Convolutions in one to three dimensions, all on the engine's 2-D one or its matrix product.

#include "subject/ops/convolution.h"

#include "subject/blocks/movement.h"
#include "subject/blocks/products.h"
#include "subject/blocks/windows.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

// After (input, filter, bias, stride, padding) each family of ops has an order of its own.
Geometry GeometryOf(const Call& call) {
  const Shape filter = call.Read(1).shape();
  Require(filter.size() >= 3 && filter.size() <= 5, "the filter has not one to three sides");
  const size_t count = filter.size() - 2;
  const bool is_general = call.op().name.ends_with("convolution");
  const bool says_transposed = call.op().name.starts_with("aten.conv_transpose");
  Geometry geometry = {.slides = {},
                       .groups = call.Int(is_general ? 8 : 6, 1),
                       .is_transposed = says_transposed || (is_general && call.Flag(6))};
  if (geometry.is_transposed) geometry.output_padding = call.Sizes(is_general ? 7 : 5, count, 0);
  const std::string named = call[4].Is<std::string>() ? call.Text(4, "") : "";
  Require(named.empty() || named == "same" || named == "valid",
          "the padding is neither same nor valid");
  for (size_t i = 0; i < count; ++i) {
    const int64_t dilation = call.Sizes(says_transposed ? 7 : 5, count, 1)[i];
    int64_t total = named == "same" ? (filter[2 + i] - 1) * dilation : 0;
    if (named.empty()) total = 2 * call.Sizes(4, count, 0)[i];
    geometry.slides.push_back(
        {filter[2 + i], call.Sizes(3, count, 1)[i], {total / 2, total - total / 2}, dilation});
  }
  return geometry;
}

// Each window's planes become channels of one image.
View ConvolveVolume(Graph& graph, const View& x, const View& filter, const Geometry& geometry,
                    const std::optional<View>& bias) {
  const Slide& depth = geometry.slides[0];
  const int64_t count = std::ssize(WindowsOf(depth, x.shape()[2]));
  const View padded = Pad(graph, x, {{}, {}, depth.padding, {}, {}}, graph.Scalar(x.dtype, 0));
  Layout windows = padded.layout.Slice(2, 0, count, depth.stride).Unsqueeze(3);
  windows.shape[3] = depth.kernel;
  windows.strides[3] = padded.layout.strides[2] * depth.dilation;
  const View images =
      MergeAxes(graph, MergeAxes(graph, SwapAxes(padded.With(windows), 1, 2), 2, 2), 0, 2);
  const View y = Convolve(graph, images, MergeAxes(graph, filter, 1, 2), Planar(geometry), bias);
  return ReshapeAxes(graph, y, 0, 1, {x.shape()[0], count}).Permute({0, 4, 1, 2, 3});
}

// Each pixel times the filter gives a patch, and the patches are added up where they overlap.
View ConvolveTransposed(Graph& graph, const View& x, const View& filter, const Geometry& geometry,
                        const std::optional<View>& bias) {
  const int64_t groups = geometry.groups;
  const int64_t channels = x.shape()[1];
  Require(groups > 0 && channels % groups == 0 && filter.shape()[0] == channels,
          "the groups or the filter do not fit the input's channels");
  const Shape counts(x.shape().begin() + 2, x.shape().end());
  Shape sides;
  for (size_t i = 0; const Slide& slide : geometry.slides) {
    sides.push_back((counts[i] - 1) * slide.stride + (slide.kernel - 1) * slide.dilation + 1 -
                    slide.padding.before - slide.padding.after + geometry.output_padding[i]);
    ++i;
  }
  const Patches patches = PatchesOf(geometry.slides, sides, counts);
  const int64_t windows = ElementCount(counts);
  const View taps =
      graph.Reshape(filter, {groups, channels / groups, filter.shape()[1] * patches.taps});
  const View products =
      MultiplyWide(graph, SwapAxes(taps, 1, 2),
                   graph.Reshape(x, {x.shape()[0], groups, channels / groups, windows}));
  const Shape flat = {x.shape()[0], groups * filter.shape()[1], patches.taps * windows};
  Formula y(graph, AddPatches(graph, graph.Reshape(products, flat), patches, ElementCount(sides)));
  if (bias) y = y + AlongAxis(graph, *bias, 1, 3).BroadcastTo(y.shape());
  return ReshapeAxes(graph, y.As(x.dtype), 2, 1, sides);
}

}  // namespace

Convolution Planar(const Geometry& geometry) {
  const Slide& width = geometry.slides.back();
  const Slide height = geometry.slides.size() > 1 ? geometry.slides.end()[-2] : Slide();
  return {.stride = {height.stride, width.stride},
          .dilation = {height.dilation, width.dilation},
          .padding = {height.padding, width.padding},
          .groups = geometry.groups};
}

Traced ConvolveAny(const Call& call, const Geometry& geometry) {
  Graph& graph = call.graph();
  const View filter = call.Read(1);
  const std::optional<View> bias = call.ReadIfGiven(2);
  const bool has_batch = call.Self().rank() == filter.rank();
  Require(has_batch || call.Self().rank() + 1 == filter.rank(),
          "the input does not fit the filter");
  const View x = has_batch ? call.Read(0) : call.Read(0).Unsqueeze(0);
  View y;
  if (geometry.is_transposed) {
    y = ConvolveTransposed(graph, x, filter, geometry, bias);
  } else if (x.rank() == 5) {
    y = ConvolveVolume(graph, x, filter, geometry, bias);
  } else if (x.rank() == 3) {
    y = SwapAxes(
        Convolve(graph, x.Unsqueeze(2), filter.Unsqueeze(2), Planar(geometry), bias).Select(1, 0),
        1, 2);
  } else {
    TracedTensor image = call.Image(Convolve(graph, x, filter, Planar(geometry), bias));
    if (has_batch) return image;
    y = image.Read(graph);
  }
  return has_batch ? call.LikeImages(y) : TracedTensor(y.Select(0, 0));
}

Convolution ConvolutionOf(const Call& call) {
  const Geometry geometry = GeometryOf(call);
  if (geometry.is_transposed || call.Read(0).rank() != 4 || geometry.slides.size() != 2)
    throw UnsupportedError(
        "the engine has only the plain 2-D form of this op for quantized tensors");
  return Planar(geometry);
}

OpTable ConvolutionOps() {
  OpTable ops;
  for (const char* name : {"_convolution", "conv1d", "conv1d.padding", "conv2d", "conv2d.padding",
                           "conv3d", "conv3d.padding", "conv_transpose1d", "conv_transpose2d.input",
                           "conv_transpose3d.input", "convolution"})
    ops.emplace_back(name, [](const Call& call) { return ConvolveAny(call, GeometryOf(call)); });
  return ops;
}

}  // namespace difftest::subject
