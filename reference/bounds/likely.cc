#include "reference/bounds/likely.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>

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
  const at::Tensor filter = call.At(1).native;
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
  Deviation(const Sum& sum, double unit, double share) : sum_(&sum), unit_(unit), share_(share) {}

  // Partial sums grow toward y, and wander as those of K terms of mixed signs do.
  double Usual(double y, double magnitude, double largest_share = 0) const {
    constexpr double kUnevenness = 2.5;  // K·Σt² / S², for products of normal factors.
    const double squares = std::pow(share_ * magnitude, 2) *
                           std::max(kUnevenness / sum_->count, largest_share * largest_share);
    return unit_ *
           std::sqrt(((sum_->count - 1) * (y * y / 3 + squares / 2) + sum_->roundings * squares) /
                     3);
  }

  // Of terms that cannot be looked at: each partial sum may be as large as the largest.
  double Wary(double y, double magnitude) const {
    return unit_ * (magnitude + std::abs(y)) / 4 * std::sqrt((sum_->count + sum_->roundings) / 3);
  }

 private:
  const Sum* sum_;
  double unit_;
  double share_;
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
Excess ExcessOf(const Sum& sum, const Deviation& deviation, const at::Tensor& value, double unit,
                DType accumulator) {
  Excess excess;
  for (const int64_t i : SampledElements(value.numel())) {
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

}  // namespace

double LikelyUnderflow(const Call& call, const Sum& sum) {
  return std::max(call.tiny(), AccumulatorOf(call) == DType::kF16 ? 0x1p-24 : 0) * sum.count *
         (sum.roundings > 1 ? sum.gain : 1);
}

std::pair<at::Tensor, at::Tensor> LikelyError(const Call& call, const Estimate& estimate) {
  const Sum& sum = *estimate.sum;
  const at::Tensor& value = estimate.value;
  const DType accumulator = AccumulatorOf(call);
  const double unit = std::max(call.unit(), UnitRoundoff(accumulator));
  const Deviation deviation(sum, unit, LikelyShareOfMagnitude(call));
  const bool has_terms = sum.terms && accumulator != DType::kF64;
  const Excess excess = has_terms ? ExcessOf(sum, deviation, value, unit, accumulator) : Excess();
  const double underflow = LikelyUnderflow(call, sum);

  const at::Tensor worst = estimate.error(Tier::kWorst);
  const at::Tensor magnitude = DenseLike(sum.magnitude.reshape(value.sizes()), value);
  const at::Tensor carried = sum.carried.defined() ? DenseLike(sum.carried, value) : at::Tensor();
  const auto* y = value.const_data_ptr<double>();
  const auto* size = magnitude.const_data_ptr<double>();
  const auto* most = worst.const_data_ptr<double>();
  const auto* brought = carried.defined() ? carried.const_data_ptr<double>() : nullptr;
  const at::Tensor peaks = ShareOfLargestTap(call, value);
  const auto* peak = peaks.defined() ? peaks.const_data_ptr<double>() : nullptr;
  // A shared factor is rounded apart for a term that cancels the others, as a norm's shift does.
  const auto shared = [&](int64_t i) {
    return unit * std::sqrt(sum.shared / 3) * std::max(std::abs(y[i]), size[i] / sum.count);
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
  const at::Tensor lean = Generate(value, [&, own = scatter.const_data_ptr<double>()](int64_t i) {
    if (size[i] == 0 || !std::isfinite(most[i] + y[i])) return 0.0;
    if (sum.is_running) return own[i] * (1 + excess.lean / excess.scatter);
    const double oneness = std::min(std::abs(y[i]) / size[i], 1.0);
    const double leaning =
        has_terms ? own[i] * (oneness / 2 + excess.lean / excess.scatter) : most[i] * oneness / 8;
    return std::min(leaning + shared(i), most[i] / 2);
  });
  return {scatter, lean};
}

std::vector<int64_t> SampledElements(int64_t count) {
  constexpr int64_t kSamples = 16;
  std::vector<int64_t> samples(std::min(count, kSamples));
  std::iota(samples.begin(), samples.end(), 0);
  // Multiples of the golden ratio fall evenly along every axis.
  for (int64_t& i : count > kSamples ? samples : std::span<int64_t>()) {
    const double place = static_cast<double>(i) * std::numbers::phi;
    i = static_cast<int64_t>((place - std::floor(place)) * static_cast<double>(count));
  }
  return samples;
}

}  // namespace difftest::reference
