// ONNX's Resize and GridSample. Positions are exact here. An engine works them out in f32, and what
// that can move is added to the bound.

#include <ATen/ops/arange.h>

#include <algorithm>
#include <cmath>

#include "reference/composites/onnx/node.h"

namespace difftest::reference::onnx {
namespace {

// The roundings in a position, each of a number as large as the axis.
constexpr double kSlip = 4 * 0x1p-24;

class Resizer {
 public:
  explicit Resizer(const Node& n)
      : n_(&n),
        mode_(n.Choice("mode", {"nearest", "linear", "cubic", "bilinear"})),
        mapping_(n.Choice("coordinate_transformation_mode",
                          {n.opset() < 11 ? "asymmetric" : "half_pixel", "asymmetric",
                           "align_corners", "half_pixel_symmetric", "pytorch_half_pixel",
                           "tf_crop_and_resize", "tf_half_pixel_for_nn"})),
        axes_(n.Axes(Sequence(0, n.In(0).dim()))),
        scales_(n.Reals("scales")),
        sizes_(n.Wholes("sizes")),
        has_sizes_(!sizes_.empty()) {
    // Each of these counts in some modes only.
    n.Ignore({"antialias", "cubic_coeff_a", "exclude_outside", "extrapolation_value",
              "keep_aspect_ratio_policy", "nearest_mode", "roi"});
    Expect(scales_.size() + sizes_.size() == axes_.size() && (scales_.empty() || sizes_.empty()),
           "it needs a scale or a size for each axis");
    Expect(n.In(0).numel() > 0, "the input is empty");
    sizes_.empty() ? SizesFromScales() : ScalesFromSizes();
  }

  at::Tensor Run() const {
    const Node& n = *n_;
    at::Tensor y = mode_ == "nearest" ? n.In(0) : n.WideAt(0);
    std::vector<at::Tensor> masks;
    // Along an axis that stays, an engine may still weigh an infinite neighbour by 0.
    const bool may_skip = mode_ == "nearest" || y.isfinite().all().item<bool>();
    at::Tensor is_free = y.new_zeros(y.sizes(), at::kBool);
    for (size_t i = 0; i < axes_.size(); ++i) {
      Expect(sizes_[i] > 0 && sizes_[i] <= kMaxSize, "a size is out of range");
      const at::Tensor positions = Positions(i);
      if (may_skip && scales_[i] == 1 && positions.equal(at::arange(LengthOf(i), at::kDouble)))
        continue;
      const at::Tensor x = y.movedim(axes_[i], -1);
      y = (mode_ == "nearest" ? Nearest(x, positions, i) : Interpolated(x, positions, i, is_free))
              .movedim(-1, axes_[i]);
      if (mapping_ != "tf_crop_and_resize") continue;
      Ints shape(y.dim(), 1);
      shape[axes_[i]] = -1;
      masks.push_back(positions.ne(positions.clamp(0, LengthOf(i) - 1)).view(shape));
    }
    for (const at::Tensor& mask : masks)
      y = n("masked_fill.Scalar", {y, mask, n.Real("extrapolation_value", 0)});
    return n.Cast(y, n.dtype());
  }

 private:
  int64_t LengthOf(size_t i) const { return n_->In(0).size(axes_[i]); }

  void SizesFromScales() {
    for (size_t i = 0; i < axes_.size(); ++i) {
      const float size = static_cast<float>(scales_[i]) * static_cast<float>(LengthOf(i));
      Expect(size > 0 && size <= kMaxSize, "a scale is out of range");
      sizes_.push_back(static_cast<int64_t>(size));
      if (mapping_ == "align_corners" && size != std::floor(size))
        throw UnsupportedError(
            "ONNX's text and its tests differ on where the corners of a fractional size lie");
    }
  }

  void ScalesFromSizes() {
    for (size_t i = 0; i < axes_.size(); ++i)
      scales_.push_back(static_cast<double>(sizes_[i]) / static_cast<double>(LengthOf(i)));
    const std::string policy =
        n_->Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    is_ratio_ = policy == "stretch";
    if (is_ratio_) return;
    std::ranges::fill(
        scales_, policy == "not_smaller" ? std::ranges::max(scales_) : std::ranges::min(scales_));
    for (size_t i = 0; i < axes_.size(); ++i)
      sizes_[i] = std::llround(scales_[i] * static_cast<double>(LengthOf(i)));
  }

  // One division of whole numbers lands on a tie exactly, which a rounded scale may miss.
  template <typename T>
  T Unscaled(const T& x, size_t i) const {
    return is_ratio_ ? x * static_cast<double>(LengthOf(i)) / static_cast<double>(sizes_[i])
                     : x / scales_[i];
  }

  at::Tensor Positions(size_t i, at::ScalarType dtype = at::kDouble) const {
    at::Tensor x = at::arange(sizes_[i], dtype);
    const auto last = static_cast<double>(LengthOf(i) - 1);
    const auto steps = static_cast<double>(sizes_[i] - 1);
    if (mapping_ == "asymmetric") return Unscaled(x, i);
    if (mapping_ == "align_corners") return x * last / std::max(steps, 1.0);
    if (mapping_ == "tf_half_pixel_for_nn") return Unscaled(x + 0.5, i);
    if (mapping_ == "tf_crop_and_resize") {
      const double start = n_->Reals("roi").at(i);
      const double end = n_->Reals("roi").at(axes_.size() + i);
      return (steps > 0 ? x * (end - start) / steps + start : x + (start + end) / 2) * last;
    }
    if (mapping_ == "pytorch_half_pixel" && steps == 0) return x;
    const double adjustment = Unscaled(steps + 1, i) / (last + 1);
    return Unscaled(x + 0.5, i) - 0.5 +
           (mapping_ == "half_pixel_symmetric" ? (last + 1) / 2 * (1 - adjustment) : 0);
  }

  // Scaling by a power of two rounds nothing.
  double SlipOf(size_t i) const {
    int exponent = 0;
    const bool is_exact = std::frexp(scales_[i], &exponent) == 0.5 && mapping_ != "align_corners" &&
                          mapping_ != "tf_crop_and_resize" && mapping_ != "half_pixel_symmetric";
    return is_exact ? 0 : kSlip * static_cast<double>(LengthOf(i));
  }

  // Where else an engine may find the positions of a nearest resize.
  std::vector<at::Tensor> RoundedPositions(const at::Tensor& exact, size_t i) const {
    // Sizes leave no doubt about a position, so a tie has to go as the mode says.
    if (is_ratio_ && mapping_ != "tf_crop_and_resize") return {};
    // These take several steps, in no agreed order.
    if (has_sizes_ || mapping_ == "tf_crop_and_resize" || mapping_ == "half_pixel_symmetric")
      return {exact - SlipOf(i), exact + SlipOf(i)};
    // ONNX's formula in f32, and PyTorch's, which multiplies by the scale's reciprocal.
    std::vector<at::Tensor> positions = {Positions(i, at::kFloat)};
    if (mapping_ == "align_corners" || sizes_[i] == 1) return positions;
    const double before = mapping_ == "asymmetric" ? 0 : 0.5;
    const double after = mapping_ == "tf_half_pixel_for_nn" ? 0 : before;
    positions.push_back((at::arange(sizes_[i], at::kFloat) + before) * (1 / scales_[i]) - after);
    return positions;
  }

  // Opset 10 names none. Its tests and its runtimes round up where they shrink.
  std::string RoundingOf(size_t i) const {
    if (n_->opset() < 11) return scales_[i] < 1 ? "ceil" : "floor";
    return n_->Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  }

  at::Tensor Nearest(const at::Tensor& x, const at::Tensor& positions, size_t i) const {
    const std::string mode = RoundingOf(i);
    const auto index = [&](const at::Tensor& at) {
      at::Tensor whole = (at - 0.5).ceil();
      if (mode == "round_prefer_ceil") whole = (at + 0.5).floor();
      if (mode == "floor" || mode == "ceil") whole = mode == "floor" ? at.floor() : at.ceil();
      return whole.clamp(0, LengthOf(i) - 1).to(at::kLong);
    };
    at::Tensor y = (*n_)("index_select", {x, -1, index(positions)});
    if (!n_->context().allow) return y;
    at::Tensor error;
    for (const at::Tensor& rounded : RoundedPositions(positions, i)) {
      const at::Tensor rival = index(rounded.to(at::kDouble));
      const at::Tensor differs = rival.ne(index(positions));
      if (!differs.any().item<bool>()) continue;
      const at::Tensor a = x.index_select(-1, rival).to(at::kDouble);
      const at::Tensor b = y.to(at::kDouble);
      const at::Tensor gap = ((a - b).abs() + (a.abs() + b.abs()) * 0x1p-51)
                                 .nan_to_num(HUGE_VAL, HUGE_VAL)
                                 .where(differs, 0);
      error = error.defined() ? error.maximum(gap) : gap;
    }
    if (error.defined()) n_->context().allow(y, error);
    return y;
  }

  at::Tensor Kernel(const at::Tensor& d) const {
    if (mode_ != "cubic") return (1 - d).clamp_min(0);
    const double a = n_->Real("cubic_coeff_a", -0.75);
    const at::Tensor near = (a + 2) * d.pow(3) - (a + 3) * d.square() + 1;
    const at::Tensor far = a * (d - 1) * (d - 2).square();
    return near.where(d <= 1, far.where(d < 2, 0));
  }

  // `is_free` says where any value is right, before and then after. Its axes are not moved.
  at::Tensor Interpolated(const at::Tensor& x, const at::Tensor& positions, size_t i,
                          at::Tensor& is_free) const {
    const Node& n = *n_;
    if (!x.is_floating_point())
      throw UnsupportedError("ONNX does not say how to round interpolated integers");
    const double shrink = n.Is("antialias") ? std::min(scales_[i], 1.0) : 1;
    const auto reach = static_cast<int64_t>(std::ceil((mode_ == "cubic" ? 2 : 1) / shrink));
    const at::Tensor taps = positions.floor().unsqueeze(1) + at::arange(1 - reach, reach + 1);
    const at::Tensor inside = taps.clamp(0, LengthOf(i) - 1);
    at::Tensor weights = Kernel((taps - positions.unsqueeze(1)).abs() * shrink);
    if (n.Is("exclude_outside")) weights = weights.where(taps.eq(inside), 0);
    weights = (weights / weights.sum(1, true)).nan_to_num(0);

    const auto read = [&](const at::Tensor& at) {
      return at.clamp(0, LengthOf(i) - 1).to(at::kLong).flatten();
    };
    const at::Tensor values = n("index_select", {x, -1, read(taps)}).unflatten(-1, taps.sizes());
    at::Tensor y = n("sum.dim_IntList",
                     {n("mul.Tensor", {values, n.Cast(weights, x.scalar_type())}), Ints{-1}});
    if (!n.context().allow) return y;
    // No kernel is steeper than 2, and a weight is a polynomial in f32 whose terms reach 16. A
    // position that slips may bring in one more tap.
    const at::Tensor around = positions.floor().unsqueeze(1) + at::arange(-reach, reach + 2);
    const at::Tensor sizes = x.to(at::kDouble)
                                 .abs()
                                 .masked_fill(is_free.movedim(axes_[i], -1), HUGE_VAL)
                                 .index_select(-1, read(around))
                                 .unflatten(-1, around.sizes())
                                 .sum(-1);
    const double lost = 2 * SlipOf(i) + (mode_ == "cubic" ? 16 : 1) * kSlip;
    const at::Tensor error = (sizes * lost).nan_to_num(HUGE_VAL, HUGE_VAL);
    // Cubic weights pass 1 in a partial sum, which may then overflow.
    if (mode_ == "cubic" && x.scalar_type() == at::kFloat)
      error.masked_fill_(sizes > RangeOf(DType::kF32).highest / 2, HUGE_VAL);
    n.context().allow(y, error);
    is_free = error.isinf().movedim(-1, axes_[i]);
    return y;
  }

  const Node* n_;
  std::string mode_;
  std::string mapping_;
  Ints axes_;
  std::vector<double> scales_;
  Ints sizes_;
  bool has_sizes_;
  bool is_ratio_ = false;  // Each scale is that of the two sizes.
};

at::Tensor GridSample(const Node& n) {
  static const std::map<std::string, int64_t> kCodes = {
      {"bilinear", 0}, {"linear", 0}, {"nearest", 1}, {"bicubic", 2},
      {"cubic", 2},    {"zeros", 0},  {"border", 1},  {"reflection", 2}};
  const at::Tensor x = n.WideAt(0);
  const std::string mode = n.Choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string outside = n.Choice("padding_mode", {"zeros", "border", "reflection"});
  return n.Cast(n("grid_sampler", {x, n.Cast(n.In(1), x.scalar_type()), kCodes.at(mode),
                                   kCodes.at(outside), n.Is("align_corners")}),
                n.dtype());
}

}  // namespace

Table Resampling() {
  const auto resize = [](const Node& n) { return Resizer(n).Run(); };
  return {{"GridSample", GridSample}, {"Resize", resize}, {"Upsample", resize}};
}

}  // namespace difftest::reference::onnx
