// Convolution, pooling and resizing. A signal with one spatial axis is an image of one row.

#include <algorithm>
#include <cmath>

#include "ir/format.h"
#include "subject/blocks/movement.h"
#include "subject/blocks/products.h"
#include "subject/blocks/resampling.h"
#include "subject/blocks/windows.h"
#include "subject/ops/mil/arguments.h"

namespace difftest::subject::mil {
namespace {

using Pair = std::array<int64_t, 2>;

View AsImage(const View& x) {
  if (x.rank() == 5) throw UnsupportedError("the engine lacks this op in three dimensions");
  Require(x.rank() == 3 || x.rank() == 4, "it needs a batch, channels and one or two more axes");
  return x.rank() == 3 ? x.Unsqueeze(2) : x;
}

View LikeInput(const Arguments& in, const View& channels_last) {
  const View image = in.Image(channels_last);
  return in["x"].rank() == 3 ? image.Select(2, 0) : image;
}

// For the height and the width.
Pair PerAxis(const Arguments& in, std::string_view name) {
  const std::vector<int64_t> ints = in.Ints(name, in["x"].rank() - 2, 1);
  Require(std::ranges::min(ints) > 0, Format("'{}' is not positive", name));
  return {ints.size() == 2 ? ints[0] : 1, ints.back()};
}

// `reach` is the span of the window, dilation included.
Padding PaddingOf(const Arguments& in, size_t axis, int64_t reach) {
  const std::string type = in.Text("pad_type", "valid");
  in.Ignore({"pad"});  // Unless its type is custom.
  const size_t axes = in["x"].rank() - 2;
  if (type == "valid" || axis + axes < 2) return {};
  const size_t own = axis + axes - 2;
  if (type == "custom") {
    const std::vector<int64_t> pad = in.Ints("pad", 2 * axes, 0);
    Require(std::ranges::min(pad) >= 0, "'pad' is negative");
    return {pad[2 * own], pad[2 * own + 1]};
  }
  Require(type == "same" || type == "same_lower", Format("'{}' is no pad_type", type));
  const int64_t size = in["x"].shape()[2 + own];
  const int64_t stride = PerAxis(in, "strides").at(axis);
  const int64_t total = std::max<int64_t>((DivideUp(size, stride) - 1) * stride + reach - size, 0);
  const int64_t before = type == "same" ? total / 2 : total - total / 2;
  return {before, total - before};
}

View Conv(const Arguments& in) {
  const View image = AsImage(in["x"]);
  Require(in["weight"].rank() == in["x"].rank(), "the weight has the wrong rank");
  const View filter = AsImage(in["weight"]);
  Convolution op = {.stride = PerAxis(in, "strides"),
                    .dilation = PerAxis(in, "dilations"),
                    .groups = in.Int("groups", 1)};
  for (size_t axis = 0; axis < 2; ++axis)
    op.padding.at(axis) =
        PaddingOf(in, axis, (filter.shape()[2 + axis] - 1) * op.dilation.at(axis) + 1);
  return LikeInput(in, Convolve(in.graph(), image, filter, op, in.IfGiven("bias")));
}

Lowering Pooling(Reduction reduction) {
  return [reduction](const Arguments& in) {
    const View image = AsImage(in["x"]);
    Require(in.Has("kernel_sizes"), "its argument 'kernel_sizes' is missing");
    const auto windows = [&](size_t axis) {
      const int64_t kernel = PerAxis(in, "kernel_sizes").at(axis);
      return WindowsOf({.kernel = kernel,
                        .stride = PerAxis(in, "strides").at(axis),
                        .padding = PaddingOf(in, axis, kernel),
                        .ceil_mode = in.Flag("ceil_mode"),
                        .counts_padding = !in.Flag("exclude_padding_from_average")},
                       image.shape()[2 + axis]);
    };
    return LikeInput(
        in, in.graph().Cast(PoolImage(in.graph(), image, {reduction, windows(0), windows(1)}),
                            image.dtype));
  };
}

int64_t ScaledSize(const Arguments& in, size_t axis) {
  const View x = in["x"];
  const double factor =
      in.Number(axis + 1 == x.rank() ? "scale_factor_width" : "scale_factor_height", 1);
  const double size = std::floor(static_cast<double>(x.shape()[axis]) * factor);
  Require(size >= 1 && size <= kMaxSize, "a scale factor is out of range");
  return static_cast<int64_t>(size);
}

View UpsampleNearest(const Arguments& in) {
  View y = in["x"];
  Require(y.rank() >= 3, "it needs channels, a height and a width");
  for (const size_t axis : {y.rank() - 1, y.rank() - 2}) {
    std::vector<int64_t> sources(ScaledSize(in, axis));
    for (int64_t i = 0; i < std::ssize(sources); ++i)
      sources[i] = i * y.shape()[axis] / std::ssize(sources);
    y = Take(in.graph(), y, axis, sources);
  }
  return y;
}

View UpsampleBilinear(const Arguments& in) {
  const View x = in["x"];
  Require(x.rank() >= 3 && IsFloat(x.dtype), "it needs floats with channels, a height and a width");
  const bool aligns_corners = in.Flag("align_corners", true);
  const double center = in.Flag("half_pixel_centers", !aligns_corners) ? 0.5 : 0;
  Require(!aligns_corners || center == 0,
          "align_corners and half_pixel_centers exclude each other");
  const auto positions = [&](size_t axis) {
    std::vector<double> sources(ScaledSize(in, axis));
    const auto from = static_cast<double>(x.shape()[axis]);
    const auto to = static_cast<double>(sources.size());
    const double step = aligns_corners ? (from - 1) / std::max(to - 1, 1.0) : from / to;
    for (size_t i = 0; i < sources.size(); ++i)
      sources[i] = (static_cast<double>(i) + center) * step - center;
    return sources;
  };
  const View wide =
      Interpolate(in.graph(), x, x.rank() - 1, positions(x.rank() - 1), ComputeType(x.dtype));
  return Interpolate(in.graph(), wide, x.rank() - 2, positions(x.rank() - 2), x.dtype);
}

// The buffer is H,W,4 bytes, and the planes keep their order: B, G, R, A.
View PixelBufferToTensor(const Arguments& in) {
  Require(in["input"].rank() == 3, "it needs a pixel buffer");
  return in["input"].Permute({2, 0, 1});
}

}  // namespace

Table ImageOps() {
  return {
      {"avg_pool", Pooling(Reduction::kMean)}, {"conv", Conv},
      {"max_pool", Pooling(Reduction::kMax)},  {"pixel_buffer_to_tensor", PixelBufferToTensor},
      {"upsample_bilinear", UpsampleBilinear}, {"upsample_nearest_neighbor", UpsampleNearest},
  };
}

}  // namespace difftest::subject::mil
