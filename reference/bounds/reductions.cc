// Sums, means, average pools, interpolation and softmax.

#include <ATen/ops/max_pool2d.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "reference/bounds/rules.h"
#include "reference/bounds/sum.h"

namespace difftest::reference {
namespace {

// A mean may multiply by a rounded reciprocal, or divide by one side of its window at a time.
constexpr double kDivisionRoundings = 2;

// An op that adds up `count` elements of its first operand, with weights of one sign.
Estimate BoundLinear(const Call& call, Sum sum) {
  if (!call.result().is_floating_point()) return call.is_exact() ? Estimate() : Unbounded(call);
  const Operand x = call.Promoted(0);
  const Magnitude magnitude(x);
  sum.magnitude = call.Run({{0, magnitude.sizes}}).abs();
  sum.gain = std::max(magnitude.largest, 1.0);
  sum.is_whole = magnitude.is_whole && sum.shared == 0;
  // The sum may come before the division.
  if (sum.shared > 0 && magnitude.largest * sum.count > call.largest())
    sum.magnitude = sum.magnitude.where(sum.magnitude * sum.count < call.largest(), HUGE_VAL);
  if (x.has_error()) sum.carried = call.Run({{0, x.Error()}}).abs();
  return sum.Bound(call.Oracle(), call);
}

// `x` as a matrix with one row for each element of the result. No axes means all.
at::Tensor AsRows(const at::Tensor& x, std::vector<int64_t> axes, int64_t rows) {
  std::vector<int64_t> last(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i] < 0) axes[i] += x.dim();
    last[i] = x.dim() - std::ssize(axes) + static_cast<int64_t>(i);
  }
  std::ranges::sort(axes);
  return (x.dim() == 0 ? x : x.movedim(axes, last)).reshape({rows, x.numel() / rows});
}

Rule Reduction(bool is_mean) {
  return [is_mean](const Call& call) {
    const bool has_axes = call.Has(1) && call[1].isList();
    const at::Tensor rows =
        AsRows(call.At(0).Unwidened(), has_axes ? call[1].toIntVector() : std::vector<int64_t>(),
               call.result().numel());
    const auto count = static_cast<double>(rows.size(1));
    return BoundLinear(call, {.magnitude = {},
                              .count = count,
                              .shared = is_mean ? kDivisionRoundings : 0,
                              .terms = [=](int64_t i) {
                                const Terms row = {ToVector(rows[i])};
                                return is_mean ? row.Scaled(1 / count) : row;
                              }});
  };
}

Estimate AdaptiveAveragePool(const Call& call) {
  const at::Tensor x = call.At(0).Unwidened();
  const std::array cells = {call.result().size(-2), call.result().size(-1)};
  const auto window = [cells](at::Tensor plane, int64_t row, int64_t column) {
    for (int64_t axis = 0; const int64_t cell : {row, column}) {
      const int64_t size = plane.size(axis);
      const int64_t count = cells.at(axis);
      plane = plane.slice(axis++, cell * size / count, ((cell + 1) * size + count - 1) / count);
    }
    return plane;
  };
  // Where the cells do not divide the side, a window reaches into the next.
  const auto side = [&](int64_t size, int64_t count) {
    return size / count + (size % count == 0 ? 0 : 2);
  };
  return BoundLinear(
      call, {.magnitude = {},
             .count = static_cast<double>(side(x.size(-2), cells[0]) * side(x.size(-1), cells[1])),
             .shared = kDivisionRoundings,
             .terms = [=](int64_t i) {
               const at::Tensor plane = x.flatten(0, -3)[i / (cells[0] * cells[1])];
               const at::Tensor pixels = window(plane, i / cells[1] % cells[0], i % cells[1]);
               return Terms{ToVector(pixels)}.Scaled(1 / static_cast<double>(pixels.numel()));
             }});
}

// (self, kernel, stride, padding, ...)
Estimate AveragePool(const Call& call) {
  const at::Tensor x = call.At(0).Unwidened();
  const std::vector<int64_t> kernel = call[1].toIntVector();
  const std::vector<int64_t> stride = call[2].toListRef().empty() ? kernel : call[2].toIntVector();
  const std::vector<int64_t> padding = call[3].toIntVector();
  // Times its number of pixels, this is what each window's sum is multiplied by.
  const at::Tensor coverage = call.Run({{0, x.new_ones({1, x.size(-2), x.size(-1)}, at::kDouble)}});
  const auto terms = [=](int64_t i) {
    const auto range = [&](const at::Tensor& plane, int64_t axis, int64_t cell) {
      const auto of = [axis](const std::vector<int64_t>& list) {
        return axis == 0 ? list.front() : list.back();
      };
      const int64_t start = cell * of(stride) - of(padding);
      return plane.slice(axis, std::max<int64_t>(start, 0), start + of(kernel));
    };
    const int64_t cell = i % coverage.numel();
    const at::Tensor pixels =
        range(range(x.flatten(0, -3)[i / coverage.numel()], 0, cell / coverage.size(-1)), 1,
              cell % coverage.size(-1));
    return Terms{ToVector(pixels)}.Scaled(ElementAt(coverage, cell) /
                                          static_cast<double>(pixels.numel()));
  };

  return BoundLinear(call, {.magnitude = {},
                            .count = static_cast<double>(kernel.front() * kernel.back()),
                            .shared = kDivisionRoundings,
                            .terms = terms});
}

// (self, size, align_corners, ...). It may be computed as a + w·(b − a), and w from a rounded
// position, so its error goes by the largest pixel nearby, whatever that pixel's weight.
Estimate Bilinear(const Call& call) {
  if (!call.result().is_floating_point()) return Unbounded(call);
  const Operand x = call.At(0);
  double roundings = 8;
  for (const int64_t axis : {-2, -1}) {
    const int64_t from = x.native.size(axis);
    const int64_t to = call.result().size(axis);
    const bool is_dyadic = from == to || (!call[2].toBool() && to % from == 0 &&
                                          std::has_single_bit(static_cast<uint64_t>(to / from)));
    // A position takes three roundings, and two pixels differ by up to twice the larger.
    if (!is_dyadic || call.Has(3) || call.Has(4)) roundings += 6 * static_cast<double>(from);
  }
  // A difference of two pixels may overflow, and an infinite one may get a weight of 0.
  const at::Tensor size = x.Value().abs() + x.Error();
  const at::Tensor nearby =
      call.Run({{0, at::max_pool2d(size.where(size < call.largest() / 2, HUGE_VAL), 3, 1, 1)}});
  at::Tensor error = nearby * (roundings * call.unit()) + nearby.sign() * (roundings * call.tiny());
  if (x.has_error()) error += call.Run({{0, x.Error()}});
  return {.value = call.Oracle(), .error = Fixed(error.nan_to_num(HUGE_VAL, HUGE_VAL))};
}

Estimate Softmax(const Call& call) {
  const Operand operand = call.Promoted(0);
  if (operand.native.dim() == 0) return Unbounded(call);
  const int64_t axis = call[1].toInt();
  const at::Tensor x = operand.Value().to(at::kDouble);
  const at::Tensor y = call.Oracle();

  // Rounding the exponent d = max − x moves exp(−d) by u·d. The rest is the exponential, in the
  // numerator and in the sum, and the division.
  constexpr double kOtherRoundings = 18;
  const at::Tensor distance = x.amax(axis, true) - x;
  const at::Tensor weighted = (y * distance).nan_to_num(0, 0, 0);
  at::Tensor own = call.unit() * (weighted + y * (weighted.sum(axis, true) + kOtherRoundings)) +
                   (y > 0).to(at::kDouble) * (2 * call.tiny());
  at::Tensor unsure_rows = x.new_zeros({}, at::kBool);
  if (operand.has_error()) {
    const at::Tensor high = x + operand.Error();
    const at::Tensor low = x - operand.Error();
    // An operand that may have overflowed may turn its whole row into NaN, or have spared it that.
    const at::Tensor is_unsure = operand.Error().isfinite().logical_not().logical_or(
        x.isfinite().logical_and(x.abs() + operand.Error() > call.largest()));
    unsure_rows = is_unsure.any(axis, true);
    own += ((high - low.logsumexp(axis, true)).exp() - y)
               .maximum(y - (low - high.logsumexp(axis, true)).exp());
  }

  const at::Tensor exponentials = (-distance).exp();
  const at::Tensor total = exponentials.sum(axis, true).contiguous();
  const at::Tensor rows = AsRows(exponentials, {axis}, total.numel());
  const Estimate denominator = Sum{
      .magnitude = total, .count = static_cast<double>(rows.size(1)), .terms = [rows](int64_t i) {
        return Terms{ToVector(rows[i])};
      }}.Bound(total, call);
  const at::Tensor sensitivity = y / total;
  Estimate estimate = {.value = y, .error = [=](Tier tier) {
                         return (own + sensitivity * denominator.error(tier))
                             .masked_fill(y.isnan(), 0)
                             .masked_fill(unsure_rows, HUGE_VAL)
                             .contiguous();
                       }};
  if (denominator.replay) {
    const int64_t inner = y.stride(axis);
    estimate.replay = [=](int64_t i) {
      const int64_t row = i / (inner * rows.size(1)) * inner + i % inner;
      return ElementAt(own, i) + ElementAt(sensitivity, i) * denominator.replay(row);
    };
  }
  return estimate;
}

}  // namespace

RuleTable ReductionRules() {
  return {
      {"_adaptive_avg_pool2d", AdaptiveAveragePool},
      {"_softmax", Softmax},
      {"adaptive_avg_pool2d", AdaptiveAveragePool},
      {"avg_pool2d", AveragePool},
      {"mean", Reduction(true)},
      {"softmax", Softmax},
      {"sum", Reduction(false)},
      {"upsample_bilinear2d", Bilinear},
  };
}

}  // namespace difftest::reference
