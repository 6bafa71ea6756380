#include "reference/bounds/likely.h"

#include <ATen/ops/arange.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>

#include "ir/random.h"
#include "reference/bounds/elements.h"
#include "reference/bounds/sum.h"
#include "reference/bounds/winograd.h"

namespace difftest::reference {
namespace {

// Winograd's magnitude is that of the worst case, of which this share is likely.
double LikelyShareOfMagnitude(const Call& call) {
  if (!MayUseWinograd(call)) return 1;
  return call.profile().winograd_tile == 2 ? 1.0 / 4 : 1.0 / 64;
}

// Winograd mixes a tap into outputs whose own terms lack it. This gives, for each element, the
// share of its filter that the largest tap has. Undefined without Winograd.
at::Tensor ShareOfLargestTap(const Call& call, const at::Tensor& value) {
  if (!MayUseWinograd(call)) return {};
  const at::Tensor filter = call.At("weight").native;
  const at::Tensor taps =
      filter.abs().flatten(1).to(c10::promoteTypes(filter.scalar_type(), at::kFloat));
  std::vector<int64_t> shape(filter.dim() - 1, 1);
  shape[0] = filter.size(0);
  const at::Tensor shares = (taps.amax(1) / taps.sum(1)).nan_to_num(0).view(shape);
  return DenseLike(shares.to(at::kDouble).expand(call.result().sizes()).reshape(value.sizes()),
                   value);
}

// The deviation of one element's error, from its value y and its magnitude S.
class Deviation {
 public:
  Deviation(const Sum& sum, double unit, double share)
      : per_value_(unit * std::sqrt(std::max(sum.count - 1, 0.0) / 9)),
        per_terms_(unit * share * std::sqrt(((sum.count - 1) / 2 + sum.roundings) / 3)),
        usual_share_(std::sqrt(kUnevenness / sum.count)),
        per_partial_sum_(unit / 4 * std::sqrt((sum.count + sum.roundings) / 3)) {}

  // Partial sums grow toward y, and wander as those of K terms of mixed signs do.
  double Usual(double y, double magnitude, double largest_share = 0) const {
    const double growing = per_value_ * y;
    const double wandering = per_terms_ * magnitude * std::max(usual_share_, largest_share);
    return std::sqrt(growing * growing + wandering * wandering);
  }

  // Of terms that cannot be looked at: each partial sum may be as large as the largest.
  double Wary(double y, double magnitude) const {
    return per_partial_sum_ * (magnitude + std::abs(y));
  }

 private:
  static constexpr double kUnevenness = 2.5;  // K·Σt² / S², for products of normal factors.

  double per_value_;
  double per_terms_;    // Of √Σt².
  double usual_share_;  // That √Σt² has of S.
  double per_partial_sum_;
};

// The largest error of adding them in f32 in as many lanes as other vectors have.
double LargestErrorInLanes(const Terms& terms) {
  const double exact = std::accumulate(terms.main.begin(), terms.main.end(), 0.0);
  double largest = 0;
  for (const size_t count : {4, 8, 32, 64}) {
    std::vector<float> lanes(count);
    for (size_t i = 0; i < terms.main.size(); ++i)
      lanes[i & (count - 1)] += static_cast<float>(terms.main[i]);
    largest =
        std::max(largest, std::abs(std::accumulate(lanes.begin(), lanes.end(), 0.0F) - exact));
  }
  return largest;
}

struct Excess {
  double scatter = 1;
  double lean = 0;
};

// How much more than usual a few elements err, by their terms: in lanes that keep signs apart, or
// with roundings that all lean one way.
Excess ExcessOf(const Sum& sum, const Deviation& deviation, const at::Tensor& value,
                std::span<const int64_t> samples, double unit, DType accumulator) {
  Excess excess;
  for (const int64_t i : samples) {
    const double usual =
        deviation.Usual(value.const_data_ptr<double>()[i], ElementAt(sum.magnitude, i));
    if (!std::isnormal(usual)) continue;
    const Terms terms = sum.terms(i);
    // The largest of so many is about two deviations.
    const double in_lanes = unit * LargestPartialSums(terms) / std::numbers::sqrt3 / usual / 2;
    const double replayed =
        std::max(LargestReplayedError(terms, accumulator), LargestErrorInLanes(terms)) / usual / 2;
    if (!std::isfinite(in_lanes + replayed)) continue;
    excess.scatter = std::max({excess.scatter, in_lanes, replayed});
    excess.lean = std::max(excess.lean, replayed - std::max(in_lanes, 1.0));
  }
  return excess;
}

// The share of `a`'s terms that differ from those of `b` by less than adding them rounds.
double ShareOfAlikeTerms(const Terms& a, const Terms& b, double unit) {
  const double total = std::accumulate(a.main.begin(), a.main.end(), 0.0);
  const double squares = std::inner_product(a.main.begin(), a.main.end(), a.main.begin(), 0.0);
  const double rounding = unit * std::max(std::abs(total), std::sqrt(squares)) / 2;
  double alike = 0;
  double rounded = 0;
  for (size_t i = 0; i < a.main.size(); ++i) {
    if (std::abs(a.main[i]) <= rounding) continue;
    rounded += 1;
    alike += std::abs(a.main[i] - b.main[i]) <= rounding ? 1 : 0;
  }
  return alike / std::max(rounded, 1.0);
}

// Whether elements that are `step` apart, along an axis of that extent, share many of their terms.
bool AreAlikeAlong(const Sum& sum, std::span<const int64_t> samples, int64_t extent, int64_t step,
                   double unit) {
  constexpr double kMany = 0.25;
  constexpr int kPairs = 3;
  double shares = 0;
  int pairs = 0;
  for (const int64_t i : samples) {
    const Terms own = sum.terms(i);
    const Terms next = sum.terms(i / step % extent == 0 ? i + step : i - step);
    if (own.main.size() != next.main.size()) continue;
    shares += ShareOfAlikeTerms(own, next, unit);
    if (++pairs == kPairs) break;
  }
  return shares > kMany * pairs;
}

}  // namespace

at::Tensor AlikeElements(const Call& call, const Estimate& estimate) {
  const Sum& sum = *estimate.sum;
  const at::Tensor& result = call.result();
  // Elsewhere the rounding of the store is far larger, or the sums are not replayed.
  if (!sum.terms || result.scalar_type() != at::kFloat || result.numel() == 0) return {};
  const at::Tensor own = at::arange(result.numel(), at::kDouble).view(result.sizes());
  const std::vector<int64_t> samples = SampledElements(result.sizes(), sum.magnitude);
  at::Tensor first = own;
  for (int64_t axis = 0; axis < result.dim(); ++axis) {
    if (result.size(axis) > 1 &&
        AreAlikeAlong(sum, samples, result.size(axis), own.stride(axis), call.unit()))
      first = first.narrow(axis, 0, 1);
  }
  return first.is_same(own) ? at::Tensor() : first.expand_as(own).contiguous();
}

double LikelyUnderflow(const Call& call, const Sum& sum) {
  return std::max(call.tiny(), FormatOf(AccumulatorOf(call)).least_positive()) * sum.count *
         (sum.roundings > 1 ? sum.gain : 1);
}

std::pair<at::Tensor, at::Tensor> LikelyError(const Call& call, const Estimate& estimate) {
  const Sum& sum = *estimate.sum;
  const at::Tensor& value = estimate.value;
  const DType accumulator = AccumulatorOf(call);
  const double unit = std::max(call.unit(), UnitRoundoff(accumulator));
  const Deviation deviation(sum, unit, LikelyShareOfMagnitude(call));
  const bool has_terms = sum.terms && accumulator != DType::kF64;
  const at::Tensor magnitude = DenseLike(sum.magnitude.reshape(value.sizes()), value);
  const std::vector<int64_t> samples = SampledElements(call.result().sizes(), magnitude);
  const Excess excess =
      has_terms ? ExcessOf(sum, deviation, value, samples, unit, accumulator) : Excess();
  const double underflow = LikelyUnderflow(call, sum);

  const at::Tensor worst = estimate.error(Tier::kWorst);
  const at::Tensor carried =
      sum.carried.defined()
          ? DenseLike(sum.carried.expand_as(sum.magnitude).reshape(value.sizes()), value)
          : at::Tensor();
  const auto* y = value.const_data_ptr<double>();
  const auto* size = magnitude.const_data_ptr<double>();
  const auto* most = worst.const_data_ptr<double>();
  const auto* brought = carried.defined() ? carried.const_data_ptr<double>() : nullptr;
  const at::Tensor peaks = ShareOfLargestTap(call, value);
  const auto* peak = peaks.defined() ? peaks.const_data_ptr<double>() : nullptr;
  // A shared factor is rounded apart for a term that cancels the others, as a norm's shift does.
  const auto shared = [&, error = unit * std::sqrt(sum.shared / 3),
                       one_term = 1 / sum.count](int64_t i) {
    return error * std::max(std::abs(y[i]), size[i] * one_term);
  };
  const at::Tensor scatter = Generate(value, [&](int64_t i) {
    if (!std::isfinite(most[i]) || !std::isfinite(y[i])) return most[i];
    const double largest = peak != nullptr ? peak[i] : 0;
    const double own =
        has_terms ? deviation.Usual(y[i], size[i], largest) : deviation.Wary(y[i], size[i]);
    const double rest = (brought != nullptr ? brought[i] / 2 : 0) + underflow;
    return std::min(own * excess.scatter + shared(i) + rest, most[i] / 2);
  });
  // Roundings lean where the terms have one sign, since the partial sums then only grow.
  const double replayed_lean = excess.lean / excess.scatter;
  const at::Tensor lean = Generate(value, [&, own = scatter.const_data_ptr<double>()](int64_t i) {
    if (size[i] == 0 || !std::isfinite(most[i] + y[i])) return 0.0;
    if (sum.is_running) return own[i] * (1 + replayed_lean);
    const double oneness = std::min(std::abs(y[i]) / size[i], 1.0);
    const double leaning =
        has_terms ? own[i] * (oneness / 4 + replayed_lean) : most[i] * oneness / 8;
    return std::min(leaning + shared(i), most[i] / 2);
  });
  return {scatter, lean};
}

// A Latin hypercube. Even steps through the flat index can all fall into one column.
std::vector<int64_t> SampledElements(at::IntArrayRef shape, const at::Tensor& sizes) {
  constexpr int64_t kSamples = 16;
  const int64_t count = sizes.numel();
  std::vector<int64_t> samples(std::min(count, kSamples));
  if (count <= kSamples) {
    std::iota(samples.begin(), samples.end(), 0);
    return samples;
  }
  Random random(0, "samples");
  std::array<int64_t, kSamples> strata{};
  std::iota(strata.begin(), strata.end(), 0);
  for (const int64_t extent : shape) {
    for (int64_t i = 0; i < kSamples; ++i) {
      std::swap(strata.at(i), strata.at(i + random.Below(kSamples - i)));
      const int64_t within = extent > kSamples ? random.Below(extent) : extent / 2;
      samples[i] = samples[i] * extent + (strata.at(i) * extent + within) / kSamples;
    }
  }
  const at::Tensor dense = sizes.to(at::kDouble).contiguous();
  const std::span all(dense.const_data_ptr<double>(), count);
  const auto tells = [](double size) { return size != 0; };
  const auto first = std::ranges::find_if(all, tells);
  if (first == all.end()) return {};
  for (int64_t& i : samples) {
    const auto next = std::find_if(all.begin() + i, all.end(), tells);
    i = (next != all.end() ? next : first) - all.begin();
  }
  return samples;
}

}  // namespace difftest::reference
