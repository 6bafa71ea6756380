// ATen's pools, resizes and other ops on images of one to three sides.

#include <algorithm>

#include "fuzz/ops/windows.h"
#include "ir/format.h"

namespace difftest::fuzz {
namespace {

using namespace dtypes;

Ref Image(Builder& b, DTypes dtypes, int64_t sides, bool needs_batch = false) {
  Shape shape = DrawImage(b, sides);
  if (!needs_batch && b.OneIn(5)) shape.erase(shape.begin());
  return b.Self({dtypes, sides + (needs_batch ? 2 : 1), sides + 2, false, false, shape});
}

Shape SidesOf(const Builder& b, Ref x, int64_t count) {
  const Shape shape = b.shape(x);
  return {shape.end() - count, shape.end()};
}

Generator Pool(int64_t sides, bool is_max) {
  return [=](Builder& b) {
    Ref x = Image(b, is_max && sides > 1 ? DTypes(kNumbers) : kFloats, sides);
    const Shape sizes = SidesOf(b, x, sides);
    // LibTorch takes a lone volume with odd strides for an image that is channels last. And in
    // such an image it counts pixels in an integer as wide as the element.
    const bool has_too_many = SizeOf(b.dtype(x)) == 1 && ElementCount(sizes) > INT8_MAX;
    if (is_max && (has_too_many || (sides == 3 && b.rank(x) == 4)))
      x = b.Add("aten.clone", {x, 0}, b.dtype(x), b.shape(x));
    Sliding s = DrawSliding(b, sizes, {.dilates = is_max, .is_pool = true});
    // PyTorch refuses to average a volume that is smaller than the window, padded or not.
    for (int64_t i = 0; sides == 3 && !is_max && i < sides; ++i) {
      s.kernel[i] = std::min(s.kernel[i], sizes[i]);
      s.before[i] = std::min(s.before[i], s.kernel[i] / 2);
    }
    std::vector<Operand> operands = {x, Abbreviated(b, s.kernel),
                                     b.OneIn(6) ? Ints() : Abbreviated(b, s.stride),
                                     Abbreviated(b, s.before)};
    operands.insert(operands.end(),
                    {is_max ? Operand(Abbreviated(b, s.dilation)) : b.Flip(), b.Flip()});
    if (!is_max && sides > 1 && b.OneIn(4)) operands.emplace_back(b.Pick({1, 3, 7, -2}));
    b.Emit(operands, b.op().ends_with("indices") ? 2 : 1);
  };
}

Generator AdaptivePool(int64_t sides, int64_t results) {
  return [=](Builder& b) {
    b.Emit(
        {Image(b, kFloats, sides), b.OneIn(4) ? Ints(sides, 1) : b.Sizes(sides, sides > 2 ? 4 : 9)},
        results);
  };
}

constexpr std::array kFullFloats = {kF32, kF32, kF32, kF64};

// The `.vec` overloads take sizes or factors. The others take sizes, and maybe the factors too.

Generator Upsample(int64_t sides, bool interpolates) {
  return [=](Builder& b) {
    // LibTorch antialiases no halves.
    const Ref x = Image(
        b, b.op().find("_aa") == std::string::npos ? std::span<const DType>(kFloats) : kFullFloats,
        sides, true);
    const bool has_factors = b.Flip();
    Ints sizes;
    Reals factors;
    for (const int64_t from : SidesOf(b, x, sides)) {
      double factor = sides > 2 ? b.Pick({1.0, 2.0, 0.5, 1.5})
                                : b.Pick({1.0, 2.0, 2.0, 3.0, 0.5, 1.5, 0.7, 1.1, 2.3});
      // Too little to add a pixel. Whether that counts depends on strides, which a graph may not
      // fix.
      if (!interpolates && b.result().kind == CaseKind::kOp && b.OneIn(4))
        factor += 0.8 / static_cast<double>(from);
      factors.push_back(static_cast<double>(from) * factor < 1 ? 1 : factor);
      sizes.push_back(has_factors || b.Flip()
                          ? static_cast<int64_t>(static_cast<double>(from) * factors.back())
                          : b.Size(from + 9 / sides));
    }
    const bool takes_list = b.op().ends_with(".vec");
    std::vector<Operand> operands = {x, takes_list && has_factors ? Operand() : sizes};
    if (interpolates) operands.emplace_back(b.OneIn(3));
    if (has_factors && takes_list) operands.emplace_back(factors);
    if (has_factors && !takes_list) operands.insert(operands.end(), factors.begin(), factors.end());
    b.Emit(operands);
  };
}

void Interpolate(Builder& b) {
  const int64_t sides = b.Pick({1, 2, 2, 2, 3});
  const Ref x = Image(b, kFloats, sides, true);
  const std::string smooth = std::array{"linear", "bilinear", "trilinear"}.at(sides - 1);
  const auto mode =
      b.Pick<std::string>({"nearest", "nearest-exact", smooth, sides == 2 ? "bicubic" : smooth});
  Reals factors(sides);
  for (double& factor : factors) factor = b.Pick({1.0, 2.0, 1.5});
  const bool has_factors = b.Flip();
  b.Emit({x, has_factors ? Operand() : b.Sizes(sides, 7), has_factors ? factors : Operand(), mode,
          mode.starts_with("nearest") ? kNone : b.Maybe(true), kNone, false});
}

void GridSample(Builder& b) {
  const Ref x = Image(b, kFullFloats, 2, true);
  const Tensor grid(b.dtype(x), {b.shape(x)[0], b.Size(5), b.Size(9), 2});
  const double reach = b.Pick({1.0, 1.3, 4.0});
  const bool is_coarse = b.OneIn(4);
  for (int64_t i = 0; i < grid.size(); ++i)
    grid.Set(i,
             is_coarse ? static_cast<double>(b.Between(-5, 5)) / 4 : reach * (2 * b.Uniform() - 1));
  b.Emit({x, b.Input(grid), b.Between(0, 2), b.Between(0, 2), b.Flip()});
}

void Shuffle(Builder& b) {
  const int64_t factor = b.Between(1, 3);
  const bool to_pixels = b.op() == "aten.pixel_shuffle";
  const int64_t each = to_pixels ? 1 : factor;
  Shape shape = b.Sizes(b.Between(0, 1), 3);
  shape.insert(shape.end(),
               {b.Size(3) * (to_pixels ? factor * factor : 1), b.Size(5) * each, b.Size(5) * each});
  b.Emit({b.Self({kNumbers, 3, 5, false, false, shape}), factor});
}

void ToPatches(Builder& b) {
  const Ref x = Image(b, kFloats, 2);
  const Sliding s = DrawSliding(b, SidesOf(b, x, 2), {});
  b.Emit({x, s.kernel, s.dilation, s.before, s.stride});
}

void FromPatches(Builder& b) {
  const Shape sides = b.Sizes(2, 9);
  const Sliding s = DrawSliding(b, sides, {});
  Shape shape = b.Sizes(b.Between(0, 1), 3);
  shape.insert(shape.end(), {b.Size(3) * ElementCount(s.kernel), 1});
  for (size_t i = 0; i < 2; ++i)
    shape.back() *=
        (sides[i] + 2 * s.before[i] - (s.kernel[i] - 1) * s.dilation[i] - 1) / s.stride[i] + 1;
  b.Emit({b.Self({kFloats, 2, 3, false, false, shape}), sides, s.kernel, s.dilation, s.before,
          s.stride});
}

// `mode` is empty for the op that takes it as an operand.
Generator PadFromInside(int64_t count, std::string_view mode) {
  return [=](Builder& b) {
    const int64_t sides = count > 0 ? count : b.Between(1, 3);
    const std::string how(mode.empty() ? b.Pick({"reflect", "replicate", "circular", "constant"})
                                       : mode);
    const Ref x = Image(b, kNumbers, sides);
    Ints amounts;
    for (const int64_t size : SidesOf(b, x, sides)) {
      const int64_t least = size > 4 && how != "circular" && b.OneIn(4) ? -1 : 0;
      const int64_t most = std::min<int64_t>(how == "replicate" ? 3 : size - 1, 3);
      amounts.insert(amounts.begin(), {b.Between(least, most), b.Between(least, most)});
    }
    std::vector<Operand> operands = {x, amounts};
    if (mode.empty())
      operands.insert(operands.end(), {how, how == "constant" ? b.Maybe(2.0) : kNone});
    b.Emit(operands);
  };
}

void AddResize(OpTable& ops, const std::string& name, int64_t sides, bool interpolates) {
  const std::string corners = interpolates ? " align_corners=0" : "";
  const std::array scales = {" scales?", " scales_h? scales_w?", " scales_d? scales_h? scales_w?"};
  ops.push_back({name, "self output_size" + corners + scales.at(sides - 1),
                 Upsample(sides, interpolates), Role::kOther, 1});
  ops.push_back({name + ".vec", "input output_size" + corners + " scale_factors?",
                 Upsample(sides, interpolates), Role::kOther, sides == 2 ? 3 : 1});
}

}  // namespace

OpTable AtenImages() {
  using enum Role;
  const std::string window = "self kernel_size stride=1 padding=0";
  const std::string average = window + " ceil_mode=0 count_include_pad=1";
  const std::string maximum = window + " dilation=1 ceil_mode=0";
  const std::string patches = " kernel_size dilation=1 padding=0 stride=1";
  const std::string sampler = "input grid interpolation_mode=0 padding_mode=0 align_corners=0";
  OpTable ops = {
      {"aten.__interpolate.size_list_scale_list",
       "input size? scale_factor? mode align_corners? recompute_scale_factor? antialias=0",
       Interpolate, kOther, 1},
      {"aten._adaptive_avg_pool3d", "self output_size", AdaptivePool(3, 1), kReduction, 1},
      {"aten.avg_pool1d", average, Pool(1, false), kReduction},
      {"aten.avg_pool3d", average + " divisor_override?", Pool(3, false), kReduction},
      {"aten.col2im", "self output_size" + patches, FromPatches},
      {"aten.grid_sampler", sampler, GridSample, kOther, 1},
      {"aten.grid_sampler_2d", sampler, GridSample, kOther, 3},
      {"aten.im2col", "self" + patches, ToPatches, kOther, 1},
      {"aten.pad", "self pad mode value?", PadFromInside(0, "")},
      {"aten.pixel_shuffle", "self upscale_factor", Shuffle, kOther, 1},
      {"aten.pixel_unshuffle", "self downscale_factor", Shuffle, kOther, 1},
  };
  for (int64_t sides = 1; sides <= 3; ++sides) {
    const auto name = [&](std::string_view stem) { return Format("aten.{}{}d", stem, sides); };
    ops.insert(
        ops.end(),
        {
            {name("adaptive_max_pool"), "self output_size", AdaptivePool(sides, 2), kReduction, 1},
            {name("max_pool") + "_with_indices", maximum, Pool(sides, true), kReduction},
            {name("reflection_pad"), "self padding", PadFromInside(sides, "reflect"), kOther, 1},
            {name("replication_pad"), "self padding", PadFromInside(sides, "replicate"), kOther, 1},
        });
    AddResize(ops, name("upsample_nearest"), sides, false);
    AddResize(ops, name("_upsample_nearest_exact"), sides, false);
    AddResize(ops,
              name(std::array{"upsample_linear", "upsample_bilinear", "upsample_trilinear"}.at(
                  sides - 1)),
              sides, true);
    if (sides == 2) continue;
    ops.push_back(
        {name("adaptive_avg_pool"), "self output_size", AdaptivePool(sides, 1), kReduction, 1});
    ops.push_back({name("max_pool"), maximum, Pool(sides, true), kReduction, 1});
  }
  for (const char* name :
       {"aten._upsample_bicubic2d_aa", "aten._upsample_bilinear2d_aa", "aten.upsample_bicubic2d"})
    AddResize(ops, name, 2, true);
  ops = WithFreeStrides(ops);
  ops.insert(
      ops.end(),
      {
          {"aten._adaptive_avg_pool2d", "self output_size", AdaptivePool(2, 1), kReduction},
          {"aten.adaptive_avg_pool2d", "self output_size", AdaptivePool(2, 1), kReduction, 4},
          {"aten.avg_pool2d", average + " divisor_override?", Pool(2, false), kReduction, 10},
          {"aten.max_pool2d", maximum, Pool(2, true), kReduction, 10},
      });
  return ops;
}

}  // namespace difftest::fuzz
