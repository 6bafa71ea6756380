// Resizes and grid_sample, whose positions may be rounded as well as their sums.

#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/max_pool1d.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>

#include "ir/format.h"
#include "reference/bounds/rules.h"
#include "reference/bounds/trades.h"

namespace difftest::reference {
namespace {

struct ResizedAxis {
  int64_t axis;
  int64_t from;
  int64_t to;
  bool has_factor;
  double scale;  // From the result's distances to the input's.
};

// (self, sizes, [align_corners,] factors), which are a list, or else an operand for each side.
std::vector<ResizedAxis> SidesOf(const Call& call, bool interpolates) {
  const at::Tensor x = call.At(0).native;
  const size_t factors = interpolates ? 3 : 2;
  std::vector<ResizedAxis> sides;
  for (int64_t axis = 2; axis < x.dim(); ++axis) {
    const size_t place = factors + axis - 2;
    double factor = call.Has(place) && call[place].isDouble() ? call[place].toDouble() : 0;
    if (call[factors].isList()) factor = call[factors].toListRef().at(axis - 2).toDouble();
    const auto from = static_cast<double>(x.size(axis));
    const auto to = static_cast<double>(call.result().size(axis));
    double scale = factor > 0 ? 1 / factor : from / to;
    if (interpolates && call["align_corners"].toBool()) scale = (from - 1) / std::max(to - 1, 1.0);
    sides.push_back({axis, x.size(axis), call.result().size(axis), factor > 0, scale});
  }
  return sides;
}

at::Tensor Pick(const at::Tensor& x, const ResizedAxis& side, const at::Tensor& positions) {
  return x.index_select(side.axis, positions.floor().clamp(0, side.from - 1).to(at::kLong));
}

// The pixels that LibTorch takes along a side. Its kernel, and so its choice, depends on the layout
// and the dtype.
at::Tensor PixelsOfEager(const Call& call, const ResizedAxis& side) {
  const at::Tensor x = call.At(0).native;
  const auto last =
      x.dim() == 5 ? at::MemoryFormat::ChannelsLast3d : at::MemoryFormat::ChannelsLast;
  const at::Tensor numbered =
      at::empty(x.sizes(), x.scalar_type() == at::kDouble ? at::kDouble : at::kFloat,
                x.is_contiguous(last) ? last : at::MemoryFormat::Contiguous);
  numbered.movedim(side.axis, -1).copy_(at::arange(side.from));
  return call.Run({{0, numbered}}).movedim(side.axis, -1).flatten(0, -2)[0].to(at::kDouble);
}

// How far `rival` is from `picked`, with room for the rounding of that.
at::Tensor Gap(const at::Tensor& picked, const at::Tensor& rival) {
  const at::Tensor is_same = rival.eq(picked).logical_or(rival.isnan().logical_and(picked.isnan()));
  return (rival - picked).abs().nan_to_num(HUGE_VAL, HUGE_VAL).masked_fill(is_same, 0) *
         (1 + 0x1p-50);
}

// LibTorch's pixel is right. Only where its f32 misses a position that is all but whole, the exact
// pixel is the true one and LibTorch's passes too.
Rule Nearest(double shift) {
  return [shift](const Call& call) -> Estimate {
    at::Tensor value = call.At(0).Value().to(at::kDouble);
    at::Tensor error = call.At(0).Error();
    for (const ResizedAxis& side : SidesOf(call, false)) {
      // 33 / 1.1 is meant to be 30.
      const at::Tensor exact =
          (at::arange(side.to, at::kDouble) + shift) * side.scale * (1 + 0x1p-48);
      const bool is_plain = !side.has_factor &&
                            std::has_single_bit(static_cast<uint64_t>(side.to / side.from)) &&
                            side.to % side.from == 0;
      const at::Tensor eager = is_plain ? exact : PixelsOfEager(call, side);
      const at::Tensor positions =
          exact.where((exact - exact.round()).abs() <= exact * 0x1p-22, eager);
      const at::Tensor picked = Pick(value, side, positions);
      at::Tensor reach = Pick(error, side, positions);
      if (!eager.floor().equal(positions.floor()))
        reach = reach.maximum(Gap(picked, Pick(value, side, eager)) + Pick(error, side, eager));
      value = picked;
      error = reach;
    }
    if (call.is_exact() && !error.any().item<bool>() && value.eq(call.result()).all().item<bool>())
      return {};
    const at::ScalarType dtype =
        call.result().is_floating_point() ? at::kDouble : call.result().scalar_type();
    return {.value = value.to(dtype).contiguous(), .error = Fixed(error)};
  };
}

at::Tensor LargestWithin(const at::Tensor& x, int64_t axis, int64_t radius) {
  const at::Tensor rows = x.movedim(axis, -1);
  return at::max_pool1d(rows.reshape({1, -1, rows.size(-1)}), 2 * radius + 1, 1, radius)
      .view(rows.sizes())
      .movedim(-1, axis);
}

// A difference of two pixels may overflow, and an infinite one may get a weight of 0.
at::Tensor PixelSizes(const Call& call, double headroom) {
  const at::Tensor size = call.At(0).Value().abs() + call.At(0).Error();
  return size.where(size < call.largest() / headroom, HUGE_VAL);
}

// To a width of 1, LibTorch's antialiased kernels give every row the first row's value, in fp64
// too. They get the transposed image right.
at::Tensor AntialiasedOracle(const Call& call) {
  if (call.result().size(3) != 1) return call.Oracle();
  Call::Replacements transposed = {{0, call.At(0).Value().transpose(2, 3).contiguous()}};
  if (call.Has("output_size"))
    transposed[call.PlaceOf("output_size")] =
        std::vector{call.result().size(3), call.result().size(2)};
  if (call[3].isList()) {
    transposed[3] = std::vector{call[3].toDoubleVector()[1], call[3].toDoubleVector()[0]};
  } else if (call.size() > 4) {
    transposed.insert({{3, call[4]}, {4, call[3]}});
  }
  return call.Run(transposed).transpose(2, 3).contiguous();
}

// The op on an image in fp64, along one of its two sides. That is taken as the height, and the
// width is at least 2, where all of LibTorch's kernels are right.
at::Tensor AlongOneSide(const Call& call, const ResizedAxis& side, const at::Tensor& image) {
  const at::Tensor columns = image.transpose(2, side.axis).repeat({1, 1, 1, 2});
  Call::Replacements operands = {{0, columns}};
  if (call.Has("output_size"))
    operands[call.PlaceOf("output_size")] = std::vector{side.to, columns.size(3)};
  if (call[3].isList()) {
    operands[3] = std::vector{call[3].toDoubleVector().at(side.axis - 2), 1.0};
  } else if (call.size() > 4) {
    operands.insert({{3, call[side.axis + 1]}, {4, c10::IValue()}});
  }
  return call.Run(operands).narrow(3, 0, columns.size(3) / 2).transpose(2, side.axis);
}

// Where along a side of the input each pixel of the result lies.
at::Tensor PositionsAlong(const Call& call, const ResizedAxis& side) {
  const at::Tensor steps = at::arange(side.to, at::kDouble);
  return call["align_corners"].toBool() ? steps * side.scale : (steps + 0.5) * side.scale - 0.5;
}

at::Tensor LinearWeight(const at::Tensor& distance) { return 1 - distance; }

at::Tensor CubicWeight(const at::Tensor& distance) {
  constexpr double kSlope = -0.75;
  const at::Tensor near = ((kSlope + 2) * distance - (kSlope + 3)) * distance.square() + 1;
  return near.where(distance <= 1, kSlope * (distance - 1) * (distance - 2).square());
}

// LibTorch rounds a position to f32 before it takes the floor, in fp64 too, and so moves one that
// lies just below a pixel onto it. If that happens, the image is resized here.
at::Tensor InterpolatedOracle(const Call& call, bool is_cubic) {
  const std::vector<ResizedAxis> sides = SidesOf(call, true);
  const auto slips = [&](const ResizedAxis& side) {
    const at::Tensor exact = PositionsAlong(call, side);
    return (exact.to(at::kFloat).floor() - exact > exact.abs() * 0x1p-50).any().item<bool>();
  };
  if (call.result().scalar_type() != at::kDouble || std::ranges::none_of(sides, slips))
    return call.Oracle();
  const int radius = is_cubic ? 2 : 1;
  at::Tensor image = call.At(0).Value();
  for (const ResizedAxis& side : sides) {
    if (side.from == side.to && !is_cubic) continue;
    const at::Tensor positions = PositionsAlong(call, side);
    at::Tensor sum = image.new_zeros({});
    for (int tap = 1 - radius; tap <= radius; ++tap) {
      const at::Tensor pixels = positions.floor() + tap;
      const at::Tensor weights =
          (is_cubic ? CubicWeight : LinearWeight)((positions - pixels).abs());
      sum = sum + Pick(image, side, pixels).movedim(side.axis, -1) * weights;
    }
    image = sum.movedim(-1, side.axis);
  }
  return image.contiguous();
}

Estimate WithRoundingsOf(const Call& call, const at::Tensor& oracle, const at::Tensor& nearby,
                         const at::Tensor& roundings, const at::Tensor& carried) {
  const at::Tensor error = (nearby * call.unit() + nearby.sign() * call.tiny()) * roundings +
                           carried +
                           nearby.nan_to_num(0, 0) * RoundoffOfOwnSteps(call);  // For its weights.
  return {.value = oracle, .error = Fixed(error.nan_to_num(HUGE_VAL, HUGE_VAL))};
}

// Bytes are resized along the width and then the height, with weights in fixed point, and each pass
// is rounded and clamped to a byte. `gain` is the most that the absolute weights of one add up to.
Estimate OfBytes(const Call& call, double gain) {
  const Operand x = call.At(0);
  if (x.native.scalar_type() != at::kByte || x.native.dim() != 4 || x.has_error())
    return Unbounded(call);
  // Weights have 14 bits of the largest one, and there are as many more as they are smaller.
  constexpr double kPerPass = 0.5 + 0.125;
  at::Tensor exact = x.Value().to(at::kDouble);
  at::Tensor clamped = exact;
  double reach = 0;
  for (const ResizedAxis& side : SidesOf(call, true) | std::views::reverse) {
    if (side.from == side.to && side.scale == 1) continue;
    exact = AlongOneSide(call, side, exact);
    clamped = AlongOneSide(call, side, clamped).clamp(0, UINT8_MAX);
    reach = reach * gain + kPerPass;
  }
  exact = exact.clamp(0, UINT8_MAX);
  const at::Tensor value = exact.round();
  const at::Tensor error = ((exact.maximum(clamped) + reach).floor() - value)
                               .maximum(value - (exact.minimum(clamped) - reach).ceil());
  return {.value = value.to(at::kByte).contiguous(), .error = Fixed(error)};
}

// It may be computed as a + w·(b − a), and w from a rounded position, so its error goes by the
// largest pixel nearby, whatever that pixel's weight.
Estimate Linear(const Call& call) {
  if (!call.result().is_floating_point()) return OfBytes(call, 1);
  at::Tensor sizes = PixelSizes(call, 2);
  double roundings = 0;
  for (const ResizedAxis& side : SidesOf(call, true)) {
    const bool is_dyadic =
        side.from == side.to || (!call["align_corners"].toBool() && side.to % side.from == 0 &&
                                 std::has_single_bit(static_cast<uint64_t>(side.to / side.from)));
    // A position takes three roundings, and two pixels differ by up to twice the larger.
    roundings += 4 + (is_dyadic && !side.has_factor ? 0 : 6 * static_cast<double>(side.from));
    sizes = LargestWithin(sizes, side.axis, 1);
  }
  const at::Tensor carried =
      call.At(0).has_error() ? call.Run({{0, call.At(0).Error()}}) : sizes.new_zeros({});
  return WithRoundingsOf(call, InterpolatedOracle(call, false), call.Run({{0, sizes}}),
                         sizes.new_full({}, roundings), carried);
}

// A cubic weight is a polynomial whose terms reach 12, and so takes that many roundings twice over.
constexpr double kCubicRoundings = 4 * 2 * 12;
// Along one axis, the absolute weights add up to less than this, and their slopes to less than 4.
constexpr double kCubicGain = 1.5;

// Bicubic, and whatever is antialiased.
Rule Filtered(bool is_stretched) {
  return [is_stretched](const Call& call) {
    if (!call.result().is_floating_point())
      return OfBytes(call, call.name().find("bicubic") == std::string::npos ? 1 : kCubicGain);
    at::Tensor nearby = PixelSizes(call, 4);
    at::Tensor carried = call.At(0).Error();
    double roundings = 0;
    for (const ResizedAxis& side : SidesOf(call, true)) {
      const double reach = is_stretched ? 2.5 * std::max(side.scale, 1.0) + 1 : 2;
      const int64_t radius = std::min(static_cast<int64_t>(std::ceil(reach)) + 1, side.from);
      const at::Tensor centers = PositionsAlong(call, side) + 0.5;
      nearby = Pick(LargestWithin(nearby, side.axis, radius), side, centers);
      carried = Pick(LargestWithin(carried, side.axis, radius), side, centers) * kCubicGain;
      roundings += kCubicGain * (kCubicRoundings + 3 * 4 * static_cast<double>(side.from));
    }
    const at::Tensor oracle =
        is_stretched ? AntialiasedOracle(call) : InterpolatedOracle(call, true);
    return WithRoundingsOf(call, oracle, nearby, nearby.new_full({}, roundings), carried);
  };
}

// Where LibTorch's rounded position gives another pixel than the exact one.
at::Tensor WhereEagerSlips(const Call& call) {
  const at::Tensor image = call.At("input").native;
  const at::Tensor numbered = at::arange(1, image.size(2) * image.size(3) + 1, at::kDouble)
                                  .view({image.size(2), image.size(3)})
                                  .repeat({image.size(0), 1, 1, 1});
  const at::ScalarType dtype = image.scalar_type() == at::kDouble ? at::kDouble : at::kFloat;
  return call.Run({{0, numbered.to(dtype)}, {1, call.At("grid").native.to(dtype)}})
      .ne(call.Run({{0, numbered}}));
}

// Its error goes by the largest pixel of the
// plane.
Estimate GridSample(const Call& call) {
  const Operand image = call.At("input");
  const Operand grid = call.At("grid");
  if (image.native.dim() != 4) return Unbounded(call);
  // From a coordinate to a pixel takes up to 8 roundings, a reflection's included.
  const at::Tensor moved = (grid.Value().abs() + 2) * (8 * call.unit()) + grid.Error();
  const at::Tensor is_lost = moved.lt(1).all(3).logical_not().unsqueeze(1);
  const at::Tensor sizes = PixelSizes(call, 4).amax({2, 3}, true);
  const at::Tensor carried = image.Error().amax({2, 3}, true);
  constexpr int64_t kNearest = 1;
  if (call["interpolation_mode"].toInt() != kNearest) {
    const at::Tensor pixels =
        (moved.select(3, 0) * image.native.size(3) + moved.select(3, 1) * image.native.size(2)) / 2;
    const bool is_cubic = call["interpolation_mode"].toInt() > kNearest;
    const at::Tensor roundings =
        is_cubic ? (pixels * (4 / call.unit()) + 2 * kCubicRoundings) * kCubicGain
                 : pixels * (2 / call.unit()) + 8;
    return FreeWhere(call,
                     WithRoundingsOf(call, call.Oracle(), sizes, roundings.unsqueeze(1),
                                     carried * (is_cubic ? kCubicGain * kCubicGain : 1)),
                     is_lost);
  }
  const at::Tensor value = call.Oracle();
  at::Tensor error = carried.expand_as(value);
  for (const double right : {-1, 1}) {
    for (const double down : {-1, 1}) {
      const at::Tensor shifts = moved.nan_to_num(0, 0).clone();
      shifts.select(3, 0).mul_(right);
      shifts.select(3, 1).mul_(down);
      error = error.maximum(Gap(value, call.Run({{1, grid.Value() + shifts}})) + carried);
    }
  }
  const bool is_narrow = c10::isReducedFloatingType(image.native.scalar_type());
  if (grid.estimate.is_exact() && !is_narrow) error = error.where(WhereEagerSlips(call), carried);
  const at::Tensor spans_pixels =
      moved.amax(3).mul(std::max(image.native.size(2), image.native.size(3))).ge(1);
  return FreeWhere(call, {.value = value, .error = Fixed(error)},
                   is_lost.logical_or(spans_pixels.unsqueeze(1)).logical_or(sizes.isinf()));
}

}  // namespace

RuleTable ResamplingRules() {
  RuleTable rules = {
      {"_upsample_bicubic2d_aa", Filtered(true)},
      {"_upsample_bilinear2d_aa", Filtered(true)},
      {"grid_sampler", GridSample},
      {"grid_sampler_2d", GridSample},
      {"upsample_bicubic2d", Filtered(false)},
      {"upsample_bilinear2d", Linear},
      {"upsample_linear1d", Linear},
      {"upsample_trilinear3d", Linear},
  };
  for (const int count : {1, 2, 3}) {
    rules.emplace_back(Format("upsample_nearest{}d", count), Nearest(0));
    rules.emplace_back(Format("_upsample_nearest_exact{}d", count), Nearest(0.5));
  }
  return rules;
}

}  // namespace difftest::reference
