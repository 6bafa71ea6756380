#include "harness/judge/ensemble.h"

#include <algorithm>
#include <boost/math/distributions/fisher_f.hpp>
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>

#include "harness/judge/compare.h"
#include "harness/judge/resolution.h"
#include "ir/format.h"
#include "reference/parallel.h"

namespace difftest::harness {
namespace {

using Kind = Spread::Kind;

// A right engine may have this many times the errors of the noisiest run.
constexpr double kMargin = 2;
// How seldom a right engine may be refused by a score that is normally distributed.
constexpr double kFalseAlarms = 1e-6;
// The limit for one element lies between these, in deviations.
constexpr double kLeastLimit = 8;
constexpr double kMostLimit = 24;

// Student's t, since the deviation is itself told from so few runs.
double DeviationsAllowed(size_t runs) {
  const auto count = static_cast<double>(runs);
  return std::sqrt(count * (std::pow(kFalseAlarms, -2 / count) - 1));
}

double LimitOfSigned(const std::vector<double>& seen) {
  const double squares = std::inner_product(seen.begin(), seen.end(), seen.begin(), 0.0);
  return std::max(kMargin * std::abs(std::ranges::max(seen, {}, [](double x) { return x * x; })),
                  DeviationsAllowed(seen.size()) * std::sqrt(squares / std::ssize(seen)));
}

// The score of many elements hardly varies, and that of a few has a long tail.
double LimitOfSize(std::vector<double> seen) {
  constexpr double kTail = 1.5;
  const double most = std::ranges::max(seen);
  const double mean = std::reduce(seen.begin(), seen.end()) / std::ssize(seen);
  for (double& score : seen) score -= mean;
  return std::max(kMargin * most, mean + kTail * LimitOfSigned(seen));
}

// In half precision the errors are those of roundings. The runs make all of them, and each is
// bounded, so the tail of their mean square is shorter than that of Fisher's F. Elements that err
// together count as one.
double LimitOfRoundings(const std::vector<double>& seen, double elements) {
  constexpr double kTail = 10 * kFalseAlarms;
  const auto runs = static_cast<double>(seen.size());
  double mean = 0;
  double variance = 0;
  for (const double rms : seen) mean += rms * rms / runs;
  for (const double rms : seen) variance += std::pow(rms * rms - mean, 2) / (runs - 1);
  const double freedom = std::max(std::fmin(2 * mean * mean / variance, elements), 1.0);
  const boost::math::fisher_f ratio(freedom, freedom * runs);
  return std::max(kMargin * std::max(std::ranges::max(seen), 1.0),
                  std::sqrt(quantile(complement(ratio, kTail))));
}

// A gain of less is within what any right op may lean.
double LeastGain(DType dtype) { return StoreRoundoff(dtype) * (IsHalf(dtype) ? 0.25 : 4); }

// Where the deviation is this share of a value, errors are far from normal, as beside a pole. One
// such error alone then proves nothing, unless it is enormous.
constexpr double kSwamped = 0.25;

float WithoutTail(float z) {
  constexpr float kKept = 6;
  constexpr float kEnormous = 1e4;
  return std::abs(z) < kEnormous ? std::clamp(z, -kKept, kKept) : z;
}

// What is left of `x` beyond the way from 0 to `allowed`.
double Beyond(double x, double allowed) {
  return x - std::clamp(x, std::min(allowed, 0.0), std::max(allowed, 0.0));
}

std::string Percent(double share) { return Format("{:.2g}%", 100 * std::abs(share)); }

double Over(double score, double limit) {
  return score == 0 ? 0 : std::min(std::abs(score) / limit, kLargestRatio);
}

}  // namespace

std::optional<Ensemble> Ensemble::Of(const reference::Expectation& expected) {
  reference::Reruns reruns = expected.rerun ? expected.rerun() : reference::Reruns();
  if (reruns.results.empty()) return std::nullopt;
  return Ensemble(expected, std::move(reruns));
}

Ensemble::Ensemble(const reference::Expectation& expected, reference::Reruns reruns)
    : expected_(&expected),
      reruns_(std::move(reruns)),
      spread_(expected, reruns_),
      weights_(spread_.oracle.size()) {
  const auto weight = [&](size_t i) {
    return spread_.varies[i] != 0 ? spread_.oracle[i] / spread_.deviation[i] : 0;
  };
  for (size_t i = 0; i < weights_.size(); ++i) {
    signal_ += weight(i) * weight(i);
    count_ += spread_.varies[i];
  }
  signal_ = std::sqrt(signal_);
  for (size_t i = 0; i < weights_.size() && signal_ > 0; ++i)
    weights_[i] = static_cast<float>(weight(i) / signal_);
  uncast_ = DirectionOf(reruns_.without_casts);
  if (!reruns_.are_indices) SetLimits();
}

// The sums are of `z`, and the extremes of `unseen`. Only elements that vary count toward a sum.
Ensemble::Scores Ensemble::ScoresOf(const std::vector<float>& z,
                                    const std::vector<float>& unseen) const {
  Scores scores;
  std::vector<double> squares(z.size());
  for (size_t i = 0; i < z.size(); ++i) {
    scores.largest = std::max<double>(scores.largest, std::abs(unseen[i]));
    if (spread_.varies[i] == 0) continue;
    scores.rms += double{z[i]} * z[i];
    scores.gain += double{z[i]} * weights_[i];
    scores.offset += z[i];
    if (!uncast_.empty()) scores.uncast += z[i] * uncast_[i];
    squares[i] = double{unseen[i]} * unseen[i];
  }
  scores.rms = std::sqrt(scores.rms / std::max(count_, 1.0));
  scores.offset /= std::sqrt(std::max(count_, 1.0));

  constexpr int64_t kLeastSlice = 8;
  int64_t inner = std::ssize(z);
  for (const int64_t extent : expected_->native.shape()) {
    inner /= extent;
    std::vector<double> sums(extent);
    const int64_t each = std::ssize(z) / extent;
    for (auto next = squares.begin(); extent > 1 && each >= kLeastSlice && next != squares.end();) {
      for (double& sum : sums) sum = std::accumulate(next, next + inner, sum), next += inner;
    }
    const auto most = std::ranges::max_element(sums);
    scores.slices.push_back(std::sqrt(*most / static_cast<double>(each)));
    scores.places.push_back(most - sums.begin());
  }
  return scores;
}

void Ensemble::SetLimits() {
  const size_t runs = spread_.runs;
  std::vector<float> totals(weights_.size());
  for (const std::vector<float>& z : spread_.z) {
    for (size_t i = 0; i < z.size(); ++i) totals[i] += z[i] * z[i];
  }
  std::vector<float> floors(weights_.size(), 1);
  for (size_t i = 0; i < floors.size(); ++i) {
    if (spread_.varies[i] != 0)
      floors[i] = static_cast<float>(spread_.least[i] / spread_.deviation[i]);
  }
  std::vector<Scores> seen(runs);
  reference::ForEachInParallel(std::ssize(seen), [&](int64_t run) {
    // The subject has no part in the deviations, so a run's extremes are told by the other runs.
    std::vector<float> unseen = spread_.z[run];
    for (size_t i = 0; i < unseen.size(); ++i) {
      const float others = std::max(totals[i] - unseen[i] * unseen[i], 0.0F) / (runs - 1);
      const float deviation = std::max(std::sqrt(others), floors[i]);
      if (unseen[i] != 0) unseen[i] = std::min<float>(std::abs(unseen[i]) / deviation, kMostLimit);
    }
    seen[run] = ScoresOf(spread_.z[run], unseen);
  });
  const auto each = [&](const auto& field) {
    std::vector<double> scores(runs);
    std::ranges::transform(seen, scores.begin(), field);
    return scores;
  };
  limits_.largest =
      std::clamp(kMargin * std::ranges::max(each(&Scores::largest)), kLeastLimit, kMostLimit);
  // Where rounding happens to be kind to all runs, it need not be to the subject.
  const double few = 1 + DeviationsAllowed(runs) / std::sqrt(std::max(count_, 1.0));
  limits_.rms = std::max(LimitOfSize(each(&Scores::rms)), few);
  if (IsHalf(expected_->native.dtype()))
    limits_.rms = std::min(limits_.rms, LimitOfRoundings(each(&Scores::rms), count_));
  limits_.offset = std::max(LimitOfSigned(each(&Scores::offset)), DeviationsAllowed(runs));
  limits_.gain = std::max(LimitOfSigned(each(&Scores::gain)), DeviationsAllowed(runs));
  limits_.uncast = std::max(LimitOfSize(each(&Scores::uncast)), DeviationsAllowed(runs));
  const double least = LeastGain(expected_->native.dtype()) * signal_;
  limits_.gain += least;
  limits_.offset += least;
  for (size_t axis = 0; axis < seen[0].slices.size(); ++axis) {
    const int64_t each_slice = std::ssize(weights_) / expected_->native.shape()[axis];
    limits_.slices.push_back(
        std::max(LimitOfSize(each([&](const Scores& scores) { return scores.slices[axis]; })),
                 1 + kLeastLimit / std::sqrt(each_slice)));
  }
}

// How far a further rerun is from the oracle. Empty if there is none.
std::vector<double> Ensemble::ShiftOf(const Tensor& rerun) const {
  if (!rerun.defined()) return {};
  std::vector<double> shift = ValuesOf(rerun);
  for (size_t i = 0; i < shift.size(); ++i) {
    shift[i] -= spread_.oracle[i];
    if (spread_.varies[i] == 0 || !std::isfinite(shift[i])) shift[i] = 0;
  }
  return shift;
}

// Its z, with a norm of 1. Empty if it is nowhere apart from the oracle.
std::vector<double> Ensemble::DirectionOf(const Tensor& rerun) const {
  std::vector<double> z = ShiftOf(rerun);
  for (size_t i = 0; i < z.size(); ++i) {
    if (z[i] != 0) z[i] = std::clamp(z[i] / spread_.deviation[i], -kLeastLimit, kLeastLimit);
  }
  const double norm = std::sqrt(std::inner_product(z.begin(), z.end(), z.begin(), 0.0));
  if (norm == 0) return {};
  for (double& x : z) x /= norm;
  return z;
}

std::pair<double, double> Ensemble::GainAndOffsetOf(const std::vector<double>& errors) const {
  double gain = 0;
  double offset = 0;
  for (size_t i = 0; i < errors.size(); ++i) {
    if (spread_.varies[i] == 0) continue;
    const bool is_swamped = spread_.deviation[i] > kSwamped * spread_.size[i];
    const auto z = static_cast<float>(errors[i] / spread_.deviation[i]);
    gain += double{is_swamped ? WithoutTail(z) : z} * weights_[i];
    offset += is_swamped ? WithoutTail(z) : z;
  }
  return {gain, offset / std::sqrt(std::max(count_, 1.0))};
}

// Less what a user's tolerance allows, and less as much of what truncating operands does as they
// share.
std::vector<double> Ensemble::ErrorsOf(const std::vector<double>& values, const Bias& bias) const {
  std::vector<double> errors(values.size());
  const auto* slack = expected_->slack.data<const double>();
  for (size_t i = 0; i < errors.size(); ++i) {
    const double error =
        values[i] - spread_.oracle[i] - (bias.certain.empty() ? 0 : bias.certain[i]);
    if (spread_.kinds[i] >= Kind::kSpecial || !std::isfinite(error)) continue;
    errors[i] = slack != nullptr ? error - std::clamp(error, -slack[i], slack[i]) : error;
  }
  if (!bias.truncates_operands) return errors;
  const std::vector<double> lost = ShiftOf(reruns_.truncated);
  double shared = 0;
  double whole = 0;
  for (size_t i = 0; i < lost.size(); ++i) {
    if (lost[i] == 0) continue;
    const double error = errors[i] - (bias.possible.empty() ? 0 : bias.possible[i] / 2);
    shared += error / spread_.deviation[i] * (lost[i] / spread_.deviation[i]);
    whole += std::pow(lost[i] / spread_.deviation[i], 2);
  }
  const double share = whole > 0 ? std::clamp(shared / whole, 0.0, 1.0) : 0;
  for (size_t i = 0; i < lost.size(); ++i) errors[i] -= share * lost[i];
  return errors;
}

Ensemble::Elements Ensemble::Measure(const Tensor& observed,
                                     const std::vector<double>& errors) const {
  const std::vector<double> values = ValuesOf(observed);
  const DType dtype = observed.dtype();
  Elements elements = {std::vector<float>(values.size()), Distance(observed, expected_->oracle)};
  auto& [z, statistics, noise] = elements;
  int64_t sharp = 0;
  for (size_t i = 0; i < z.size(); ++i) {
    const double x = values[i];
    const double stored = IsFloat(dtype) ? RoundTo(dtype, spread_.oracle[i]) : spread_.oracle[i];
    const Kind kind = spread_.kinds[i];
    const bool is_alike = IsSameClass(x, stored);
    const bool is_swamped = spread_.deviation[i] > kSwamped * spread_.size[i];
    const bool may_overflow =
        kind == Kind::kNumberOrSpecial || (kind == Kind::kNumber && is_swamped && std::isinf(x));
    if (kind == Kind::kFree || (may_overflow && !is_alike)) {
      statistics.unchecked += IsPlainlyRight(x, stored, expected_->native.At(i)) ? 0 : 1;
      statistics.wild += IsWild(x, stored, expected_->native.At(i)) ? 1 : 0;
      continue;
    }
    if (!is_alike) z[i] = static_cast<float>(kLargestRatio);
    if (!is_alike || kind == Kind::kSpecial || (spread_.varies[i] == 0 && expected_->is_bounded))
      continue;
    z[i] = static_cast<float>(std::copysign(Over(errors[i], spread_.deviation[i]), errors[i]));
    if (is_swamped) {
      statistics.wild += std::abs(z[i]) > limits_.largest ? 1 : 0;
      z[i] = WithoutTail(z[i]);
    }
    const double relative = x == stored ? 0 : std::abs(x - stored) / spread_.size[i];
    // As behind a near tie, whose two sides have nothing in common.
    if (spread_.deviation[i] > 2 * kCoarsestResolution * spread_.size[i]) {
      statistics.unchecked += relative > kCoarsestResolution ? 1 : 0;
      continue;
    }
    noise += relative * relative;
    sharp += spread_.varies[i];
  }
  constexpr double kNormalShare = 0.8;  // Of normal noise, that such an RMS counts.
  if (sharp > 0) noise = std::sqrt(noise / static_cast<double>(sharp)) / kNormalShare;
  return elements;
}

double Ensemble::ResolutionOf(const Elements& elements, const Scores& scores,
                              const Bias& bias) const {
  const auto is_open = [&](size_t i) {
    return spread_.kinds[i] == Kind::kFree || std::isnan(spread_.oracle[i]);
  };
  if (std::ranges::all_of(std::views::iota(size_t{0}, weights_.size()), is_open)) return HUGE_VAL;
  // Where most integers never vary, any error in them shows.
  const DType dtype = expected_->native.dtype();
  if (count_ == 0 || (HoldsCodes(dtype) && 2 * count_ < std::ssize(weights_))) return 0;
  double gain = std::min(limits_.gain + std::abs(scores.gain), limits_.rms * std::sqrt(count_));
  for (const std::vector<double>& shift : {ShiftOf(reruns_.truncated), bias.certain, bias.possible})
    gain += std::abs(GainAndOffsetOf(shift).first);
  const double resolution = signal_ == 0 ? 0 : std::max(gain / signal_, StoreRoundoff(dtype));
  // Noise shows later than a gain does. What the result has of it has passed.
  return elements.noise > kCoarsestResolution ? std::max(resolution, elements.noise) : resolution;
}

Comparison Ensemble::Judge(const Tensor& observed) const {
  if (reruns_.are_indices) return JudgeIndices(observed, *expected_, reruns_);
  Comparison usual = JudgeWith(observed, {.possible = ShiftOf(reruns_.with_losses)});
  if (usual.verdict == Verdict::kAgree) return usual;
  // Errors of rounding to the nearest are a little like those of truncating. To take that share of
  // a truncation from them would leave a gain.
  if (reruns_.truncated.defined()) {
    Comparison nearest = JudgeWith(
        observed, {.possible = ShiftOf(reruns_.with_losses), .truncates_operands = false});
    if (nearest.verdict == Verdict::kAgree) return nearest;
  }
  if (!reruns_.with_fast_sums.defined()) return usual;
  // So large a loss would hide faults. It passes only if it is just what the hardware loses.
  Comparison fast = JudgeWith(observed, {.certain = ShiftOf(reruns_.with_fast_sums)});
  if (fast.verdict == Verdict::kAgree) return fast;
  return usual;
}

Comparison Ensemble::JudgeWith(const Tensor& observed, const Bias& bias) const {
  std::vector<double> errors = ErrorsOf(ValuesOf(observed), bias);
  const auto [gain, offset] = bias.possible.empty() ? std::pair(0.0, 0.0) : GainAndOffsetOf(errors);
  for (size_t i = 0; i < bias.possible.size(); ++i) errors[i] = Beyond(errors[i], bias.possible[i]);
  const Elements elements = Measure(observed, errors);
  const std::vector<float>& z = elements.z;
  ErrorStatistics statistics = elements.statistics;
  statistics.outside =
      std::ranges::count_if(z, [&](float x) { return std::abs(x) > limits_.largest; });
  if (statistics.unchecked > 0) {
    const auto is_exact = [&](int64_t i) {
      return spread_.varies[i] == 0 && spread_.kinds[i] != Kind::kFree;
    };
    statistics.copied = std::ranges::count(InExactSlices(observed.shape(), is_exact), true);
  }

  Scores scores = ScoresOf(z, z);
  // A bias below each element's noise shows only in the sums, and so is taken from those.
  if (!bias.possible.empty()) {
    const auto [lost_gain, lost_offset] = GainAndOffsetOf(bias.possible);
    scores.gain = Beyond(gain, lost_gain);
    scores.offset = Beyond(offset, lost_offset);
  }
  const double ratio = Over(scores.largest, limits_.largest);
  const int64_t worst =
      std::ranges::max_element(z, {}, [](float x) { return std::abs(x); }) - z.begin();
  Comparison result = {.verdict = Verdict::kAgree, .evidence = Evidence::kWeak, .ratio = ratio};
  result.worst = {IndexAt(observed.shape(), worst), observed.At(worst), spread_.oracle[worst],
                  limits_.largest * spread_.deviation[worst], ratio};
  result.statistics = statistics;
  result.cause =
      Format("{} of {} elements outside the bound that reruns with a right engine's errors give",
             statistics.outside, observed.size());
  JudgeSums(scores, result);
  result.verdict = result.ratio > 1 ? Verdict::kDiverge : Verdict::kAgree;
  if (result.verdict == Verdict::kAgree) result.cause.clear();
  result.resolution = ResolutionOf(elements, scores, bias);
  return result;
}

// The score that is furthest past its limit gives the ratio and the cause.
void Ensemble::JudgeSums(const Scores& scores, Comparison& result) const {
  const auto consider = [&](double score, double limit, const auto& describe) {
    // Elements that are wrong on their own say more than what they add up to.
    const bool is_told = result.statistics->outside > 0 && 2 * result.statistics->outside < count_;
    if (Over(score, limit) <= result.ratio || is_told) return;
    result.ratio = Over(score, limit);
    if (result.statistics->outside == 0) result.cause = describe();
  };
  consider(scores.rms, limits_.rms, [&] {
    return Format("its errors are {:.2g} times those of rounding, where up to {:.2g} pass",
                  scores.rms, limits_.rms);
  });
  for (size_t axis = 0; axis < scores.slices.size(); ++axis) {
    consider(scores.slices[axis], limits_.slices[axis], [&] {
      return Format("at index {} of axis {} its errors are {:.2g} times those of rounding",
                    scores.places[axis], axis, scores.slices[axis]);
    });
  }
  consider(std::max(scores.uncast, 0.0), limits_.uncast, [&] {
    return std::string(
        "its values lack the rounding of a cast to float8, as if that were skipped or had another "
        "scale");
  });
  consider(scores.offset, limits_.offset, [&] {
    return Format("its values are too {} on average, by {:.3g} times what rounding explains",
                  scores.offset > 0 ? "high" : "low", Over(scores.offset, limits_.offset));
  });
  consider(scores.gain, limits_.gain, [&] {
    return Format("its values are {} too {}, where rounding explains {}",
                  Percent(scores.gain / signal_), scores.gain > 0 ? "large" : "small",
                  Percent(limits_.gain / signal_));
  });
}

Tensor Ensemble::Bound() const {
  const Tensor bound(DType::kF64, expected_->native.shape());
  const auto* slack = expected_->slack.data<const double>();
  const std::vector<double> losses = ShiftOf(reruns_.with_losses);
  for (size_t i = 0; double& allowed : bound.elements<double>()) {
    allowed = limits_.largest * spread_.deviation[i] + (slack != nullptr ? slack[i] : 0) +
              (losses.empty() ? 0 : std::abs(losses[i]));
    if (spread_.kinds[i] == Kind::kSpecial) allowed = 0;
    if (spread_.kinds[i] == Kind::kFree || (reruns_.are_indices && spread_.varies[i] != 0))
      allowed = HUGE_VAL;
    ++i;
  }
  return bound;
}

}  // namespace difftest::harness
