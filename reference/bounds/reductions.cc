// Along an axis: sums, means, products and softmax.

#include <algorithm>
#include <cmath>
#include <span>

#include "ir/tensor.h"
#include "reference/bounds/rules.h"
#include "reference/bounds/sum.h"

namespace difftest::reference {
namespace {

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
    const bool has_axes = call.Has("dim") && call["dim"].isList();
    const at::Tensor rows = AsRows(call.At(0).Unwidened(),
                                   has_axes ? call["dim"].toIntVector() : std::vector<int64_t>(),
                                   call.result().numel());
    const auto count = static_cast<double>(rows.size(1));
    return BoundLinear(call, {.magnitude = {},
                              .count = count,
                              .shared = is_mean ? kDivisionRoundings : 0,
                              .terms =
                                  [=](int64_t i) {
                                    const Terms row = {ToVector(rows[i])};
                                    return is_mean ? row.Scaled(1 / count) : row;
                                  },
                              .truncation = Truncation::OfReduction(call, call.At(0)),
                              .by_matrices =
                                  [=](const Multiply& multiply) {
                                    return multiply(rows.new_ones({1, rows.size(1)}, at::kDouble),
                                                    rows.t().to(at::kDouble)) /
                                           (is_mean ? count : 1);
                                  }});
  };
}

// The largest error so far of adding along the axis in order, in f32.
at::Tensor ErrorsInOrder(const at::Tensor& x, int64_t axis) {
  const at::Tensor errors = x.movedim(axis, -1).to(at::kDouble).clone(at::MemoryFormat::Contiguous);
  const std::span all(errors.data_ptr<double>(), errors.numel());
  for (int64_t start = 0; start < errors.numel(); start += x.size(axis)) {
    float rounded = 0;
    double exact = 0;
    double largest = 0;
    for (double& element : all.subspan(start, x.size(axis))) {
      rounded += static_cast<float>(element);
      exact += element;
      if (std::isfinite(rounded)) largest = std::max(largest, std::abs(rounded - exact));
      element = largest;
    }
  }
  return errors.movedim(-1, axis);
}

Estimate RunningSum(const Call& call) {
  constexpr int64_t kLongestReplayed = 512;  // Replaying each prefix takes quadratic time.
  const at::Tensor x = call.At(0).Unwidened();
  if (x.dim() == 0) return BoundLinear(call, {.magnitude = {}});
  const int64_t axis = call["dim"].toInt();
  const int64_t length = x.size(axis);
  const int64_t inner = x.new_empty(x.sizes()).stride(axis);
  const at::Tensor rows = AsRows(x, {axis}, x.numel() / length);
  at::Tensor leaning;
  if (length > kLongestReplayed && call.working_type() == DType::kF32)
    leaning = ErrorsInOrder(x, axis);
  if (leaning.defined() && !leaning.any().item<bool>()) leaning.reset();  // Whole sums stay exact.
  return BoundLinear(call, {.magnitude = {},
                            .count = static_cast<double>(length),
                            .carried = leaning,
                            .terms =
                                [=](int64_t i) {
                                  const at::Tensor row =
                                      rows[i / (inner * length) * inner + i % inner];
                                  return Terms{ToVector(row.slice(0, 0, i / inner % length + 1))};
                                },
                            .is_running = true});
}

Estimate ProductOfElements(const Call& call) {
  const at::Tensor x = call.At(0).native;
  const bool has_axis = x.dim() > 0 && call.size() > 2;
  return BoundProduct(call, {0},
                      static_cast<double>(has_axis ? x.size(call["dim"].toInt()) : x.numel()));
}

Estimate Softmax(const Call& call) {
  const Operand operand = call.Promoted(0);
  if (operand.native.dim() == 0) return Unbounded(call);
  const int64_t axis = call["dim"].toInt();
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

// In some order the factors above 1 come first, and in another those below.
Estimate BoundProduct(const Call& call, const std::vector<size_t>& data, double count) {
  if (!call.result().is_floating_point()) return call.is_exact() ? Estimate() : Unbounded(call);
  const auto product_of = [&](const auto& factor) {
    Call::Replacements factors;
    for (const size_t i : data) {
      const Operand x = call.Promoted(i);
      factors[i] = factor(x.Value().to(at::kDouble).abs().nan_to_num(1, 1), x.Error());
    }
    return call.Run(factors);
  };
  using Sizes = const at::Tensor&;
  const at::Tensor size = product_of([](Sizes x, Sizes /*error*/) { return x; });
  const at::Tensor most = product_of([](Sizes x, Sizes error) { return x + error; });
  const at::Tensor highest =
      product_of([](Sizes x, Sizes error) { return (x + error).clamp_min(1); });
  const at::Tensor lowest =
      product_of([](Sizes x, Sizes /*error*/) { return x.clamp_max(1).where(x > 0, 1); });
  const double growth = std::expm1(count * call.unit());
  const at::Tensor may_underflow = lowest * call.unit() < call.tiny();
  const at::Tensor error =
      most - size + most * growth + may_underflow * highest * (count * call.tiny());
  const at::Tensor value = call.Oracle();
  const at::Tensor is_free = (highest * (1 + growth))
                                 .le(call.largest())
                                 .logical_not()
                                 .logical_or(value.isfinite().logical_not().logical_and(
                                     may_underflow.logical_or(most > size)));
  return {.value = value, .error = Fixed(error.masked_fill(is_free, HUGE_VAL))};
}

RuleTable ReductionRules() {
  return {
      {"_softmax", Softmax},     {"cumprod", ProductOfElements}, {"cumsum", RunningSum},
      {"mean", Reduction(true)}, {"prod", ProductOfElements},    {"softmax", Softmax},
      {"sum", Reduction(false)},
  };
}

}  // namespace difftest::reference
