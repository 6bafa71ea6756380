// MIL's convolution, pooling and resizing. One spatial axis is run as two, with a height of 1.

#include <ATen/ops/arange.h>

#include <bit>
#include <cmath>

#include "ir/format.h"
#include "reference/composites/composer.h"

namespace difftest::reference {
namespace {

// The geometry of a sliding window, for the height and the width.
class Sliding {
 public:
  Sliding(const Composer& c, const Ints& kernel)
      : is_signal_(c["x"].dim() == 3), kernel_(Lift(kernel, 1)) {
    const size_t axes = kernel.size();
    if (c["x"].dim() != std::ssize(kernel) + 2 || axes == 0)
      throw InputError("x does not have a batch, channels, and an axis for each of the window's");
    if (axes > 2) throw UnsupportedError("the reference lacks this op in three dimensions");
    stride_ = Lift(c.IntList("strides", Ints(axes, 1)), 1);
    dilation_ = Lift(c.IntList("dilations", Ints(axes, 1)), 1);
    if (stride_[0] <= 0 || stride_[1] <= 0) throw InputError("a stride is not positive");

    const std::string type = c.Text("pad_type", "valid");
    c.Ignore({"pad"});  // Unless it is custom.
    if (type == "custom") {
      pad_ = Lift(c.IntList("pad", Ints(2 * axes, 0)), 0);
      Expect(std::ranges::min(pad_) >= 0, "'pad' is negative");
    } else if (type == "same" || type == "same_lower") {
      PadToSame(Image(c["x"]), type == "same");
    } else if (type != "valid") {
      throw InputError(Format("'{}' is no pad_type", type));
    }
  }

  const Ints& kernel() const { return kernel_; }
  const Ints& stride() const { return stride_; }
  const Ints& dilation() const { return dilation_; }
  bool is_symmetric() const { return pad_[0] == pad_[1] && pad_[2] == pad_[3]; }
  Ints leading_pad() const { return {pad_[0], pad_[2]}; }

  at::Tensor Image(const at::Tensor& x) const { return is_signal_ ? x.unsqueeze(2) : x; }
  at::Tensor Result(const at::Tensor& y) const { return is_signal_ ? y.squeeze(2) : y; }
  // ATen's list starts at the last axis.
  at::Tensor Padded(const Composer& c, const at::Tensor& image, double fill) const {
    return c("constant_pad_nd", {image, Ints{pad_[2], pad_[3], pad_[0], pad_[1]}, fill});
  }

 private:
  Ints Lift(Ints list, int64_t neutral) const {
    if (is_signal_) list.insert(list.begin(), list.size(), neutral);
    return list;
  }

  void PadToSame(const at::Tensor& image, bool odd_one_after) {
    for (int64_t axis = 0; axis < 2; ++axis) {
      const int64_t left_over = (image.size(2 + axis) + stride_[axis] - 1) % stride_[axis];
      const int64_t total = std::max<int64_t>(dilation_[axis] * (kernel_[axis] - 1) - left_over, 0);
      pad_[2 * axis] = pad_[2 * axis + 1] = total / 2;
      pad_[2 * axis + (odd_one_after ? 1 : 0)] += total % 2;
    }
  }

  bool is_signal_;
  Ints kernel_;
  Ints stride_;
  Ints dilation_;
  Ints pad_ = Ints(4);  // Top, bottom, left, right.
};

at::Tensor Conv(const Composer& c) {
  const at::Tensor weight = c["weight"];
  if (weight.dim() < 3) throw InputError("the weight has no spatial axis");
  const Sliding sliding(c, weight.sizes().slice(2).vec());
  at::Tensor image = sliding.Image(c["x"]);
  if (!sliding.is_symmetric()) image = sliding.Padded(c, image, 0);
  // The input and the weight may differ in precision.
  const auto prepared = [&](const at::Tensor& x) {
    return image.dtype() == weight.dtype() ? x : c.Widen(x);
  };
  const at::Tensor y =
      c("conv2d", {prepared(image), prepared(sliding.Image(weight)),
                   c.Has("bias") ? prepared(c["bias"]) : c10::IValue(), sliding.stride(),
                   sliding.is_symmetric() ? sliding.leading_pad() : Ints{0, 0}, sliding.dilation(),
                   c.Int("groups", 1)});
  return sliding.Result(c.Cast(y, image.scalar_type()));
}

// Whether ATen's pools can do the padding themselves. They have to in ceil mode.
bool PoolsPadAsMil(const Composer& c, const Sliding& sliding) {
  const Ints pad = sliding.leading_pad();
  const bool can_pad = sliding.is_symmetric() && 2 * pad[0] <= sliding.kernel()[0] &&
                       2 * pad[1] <= sliding.kernel()[1];
  if (!c.Get("ceil_mode", false)) return can_pad;
  for (int64_t axis = 0; axis < 2; ++axis) {
    // ATen drops a last window that starts past the input. MIL keeps it if there is no padding.
    const int64_t size = sliding.Image(c["x"]).size(2 + axis);
    const int64_t stride = sliding.stride()[axis];
    const int64_t last_start = (size - sliding.kernel()[axis] + stride - 1) / stride * stride;
    if (!can_pad || (pad[axis] == 0 && last_start >= size))
      throw UnsupportedError("MIL does not define a window that lies outside the input");
  }
  return true;
}

at::Tensor MaxPool(const Composer& c) {
  const Sliding sliding(c, c.IntList("kernel_sizes"));
  const at::Tensor image = sliding.Image(c["x"]);
  const bool pads = PoolsPadAsMil(c, sliding);
  return sliding.Result(
      c("max_pool2d",
        {pads ? image : sliding.Padded(c, image, -HUGE_VAL), sliding.kernel(), sliding.stride(),
         pads ? sliding.leading_pad() : Ints{0, 0}, Ints{1, 1}, c.Get("ceil_mode", false)}));
}

at::Tensor AveragePool(const Composer& c) {
  const Sliding sliding(c, c.IntList("kernel_sizes"));
  const at::Tensor image = sliding.Image(c["x"]);
  const bool counts_padding = !c.Get("exclude_padding_from_average", false);
  if (PoolsPadAsMil(c, sliding)) {
    return sliding.Result(
        c("avg_pool2d", {image, sliding.kernel(), sliding.stride(), sliding.leading_pad(),
                         c.Get("ceil_mode", false), counts_padding}));
  }
  const auto pool = [&](const at::Tensor& x) {
    return c("avg_pool2d", {sliding.Padded(c, c.Widen(x), 0), sliding.kernel(), sliding.stride()});
  };
  at::Tensor y = pool(image);
  if (!counts_padding)
    y = c("div.Tensor", {y, pool(image.new_ones({1, 1, image.size(2), image.size(3)}))});
  return sliding.Result(c.Cast(y, image.scalar_type()));
}

// `resize(images, size)` is given N,C,H,W, whatever the rank of x.
template <typename Resize>
at::Tensor Upsample(const Composer& c, const Resize& resize) {
  const at::Tensor x = c["x"];
  if (x.dim() < 3) throw InputError("x needs channels, a height and a width");
  Ints shape = x.sizes().vec();
  for (size_t axis = shape.size() - 2;
       const char* name : {"scale_factor_height", "scale_factor_width"}) {
    const double size = std::floor(static_cast<double>(shape[axis]) * c.Get(name, 1.0));
    if (std::isnan(size) || size < 1 || size > kMaxSize)
      throw InputError(Format("{} is out of range", name));
    shape[axis++] = static_cast<int64_t>(size);
  }
  return c.Reshape(resize(c.Reshape(x, {-1, x.size(-3), x.size(-2), x.size(-1)}),
                          Ints(shape.end() - 2, shape.end())),
                   shape);
}

at::Tensor UpsampleNearest(const Composer& c) {
  return Upsample(c, [&](at::Tensor images, const Ints& size) {
    const auto doubles = [&](int64_t axis) {
      return images.size(2 + axis) > 0 && size[axis] % images.size(2 + axis) == 0 &&
             std::has_single_bit(static_cast<uint64_t>(size[axis] / images.size(2 + axis)));
    };
    if (doubles(0) && doubles(1)) return c("upsample_nearest2d", {images, size});
    // At other scales ATen's own positions are rounded, and some fall on the wrong pixel.
    for (int64_t axis = 0; axis < 2; ++axis) {
      images = c(
          "index_select",
          {images, 2 + axis,
           at::arange(size[axis], at::kLong).mul(images.size(2 + axis)).floor_divide(size[axis])});
    }
    return images;
  });
}

at::Tensor UpsampleBilinear(const Composer& c) {
  const bool aligns = c.Get("align_corners", true);
  if (c.Get("half_pixel_centers", !aligns) == aligns)
    throw UnsupportedError("LibTorch samples either at the corners or at half-pixel centers");
  return Upsample(c, [&](const at::Tensor& images, const Ints& size) {
    return c("upsample_bilinear2d", {images, size, aligns});
  });
}

}  // namespace

CompositeTable MilImages() {
  return {
      {"avg_pool", AveragePool},
      {"conv", Conv},
      {"max_pool", MaxPool},
      {"pixel_buffer_to_tensor", [](const Composer& c) { return c["input"].permute({2, 0, 1}); }},
      {"upsample_bilinear", UpsampleBilinear},
      {"upsample_nearest_neighbor", UpsampleNearest},
  };
}

}  // namespace difftest::reference
