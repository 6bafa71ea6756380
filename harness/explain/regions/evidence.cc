#include "harness/explain/regions/evidence.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "harness/explain/causes/guess_checker.h"
#include "harness/explain/regions/locate.h"
#include "harness/judge/compare.h"

namespace difftest::harness {
namespace {

// Beyond what it takes to state the fit. A thousand others have had their chance too.
constexpr double kLeastEvidence = 16;
// On fewer values, different mistakes give the very same ones.
constexpr double kFewestWitnesses = 6;
constexpr double kLeastPlaceBits = 64;
constexpr double kLeadOverRivals = 4;
// The most of the errors' energy that a fit may leave, if the judge does not let that pass.
constexpr double kMostLeftNearly = 1e-3;
// And the most for it to stand well clear of the noise.
constexpr double kMostLeftClearly = 0.02;

// The errors where a fit changes anything.
struct Affected {
  double before = 0;
  double after = 0;
  double count = 0;
  double witnesses = 0;  // Different values. Zeros and NaNs are none, since many faults give those.
};

Affected AffectedBy(const Effect& effect, const Fit& fit, const Probe& probe) {
  const Tensor& observed = probe.example().observed;
  const double least = 1e-3 * std::sqrt(Dot(effect, effect) / static_cast<double>(effect.size()));
  const bool gives_plain_values = fit.mistake().kind == "overflow";
  Affected affected;
  std::set<double> values;
  double plain = 0;
  for (int64_t i = 0; i < observed.size(); ++i) {
    if (std::abs(effect[i]) <= least) continue;
    affected.before += std::pow(probe.errors()[i], 2);
    affected.after += std::pow(probe.errors()[i] - effect[i], 2);
    ++affected.count;
    const double x = observed.At(i);
    const bool is_plain = !std::isfinite(x) || (x == 0 && IsFloat(observed.dtype()));
    plain += is_plain ? 1 : 0;
    if (!is_plain && static_cast<double>(values.size()) < kMostIndependentElements)
      values.insert(IsFloat(observed.dtype()) ? x : static_cast<double>(i));
  }
  affected.witnesses = static_cast<double>(values.size()) + (gives_plain_values ? plain : 0);
  return affected;
}

bool IsBeyondChance(const Effect& effect, const Fit& fit, const Probe& probe) {
  const auto [before, after, count, witnesses] = AffectedBy(effect, fit, probe);
  // To tell exactly which of many elements are wrong is evidence too, however plain their values.
  const auto all = static_cast<double>(effect.size());
  const bool is_exact = count >= kFewestWitnesses && fit.left <= probe.floor() &&
                        !probe.is_focused() && fit.mistake().number.kind == Unknown::Kind::kNone;
  const double place_bits = is_exact
                                ? std::min(count, all - count) *
                                      std::log2(all / std::max(std::min(count, all - count), 1.0))
                                : 0;
  if (place_bits >= kLeastPlaceBits && fit.mistake().rarity <= Rarity::kPlain) return true;
  // Integers that match say no more than that they are within a step.
  const double least = IsFloat(probe.example().observed.dtype())
                           ? std::min(probe.floor(), 1e-4 * before)
                           : witnesses / 12;
  const bool is_fitted = fit.mistake().number.kind == Unknown::Kind::kReal;
  const double bits =
      (witnesses - (is_fitted ? 1 : 0)) / 2 * std::log2(before / std::max(after, least));
  if (witnesses < kFewestWitnesses || !(bits >= fit.bits + kLeastEvidence)) return false;
  // Near the noise, many fitted numbers would do. A mistake without one has to have the right size.
  const double amount = Dot(effect, probe.errors()) / Dot(effect, effect);
  const bool is_clear = after <= before / 4;
  if (fit.mistake().rarity == Rarity::kFarFetched && after > before / 10) return false;
  return std::abs(amount - 1) < 0.15 && (is_clear || !is_fitted || !fit.mistake().place.step);
}

bool HasRival(const Effect& effect, const std::vector<Fit>& fits, Probe& probe) {
  constexpr double kOtherEffect = 0.05;
  for (const Fit& rival : fits | std::views::drop(1)) {
    if (ScoreOf(rival, probe) > ScoreOf(fits[0], probe) + kLeadOverRivals) return false;
    const std::optional<Effect> other = probe.EffectOf(rival.changes());
    if (other && SquaredDistance(*other, effect) > kOtherEffect * Dot(effect, effect)) return true;
  }
  return false;
}

bool PassesAsChanged(const Fit& fit, const Probe& probe, const reference::Profile& profile) {
  const Region& region = probe.region();
  const std::optional<reference::Expectation> expected =
      ExpectationOf(Edited(region.own, region.result, fit.changes(), Steps::kAll).c, 0, profile);
  const Tensor& given = probe.example().observed;
  if (!expected || Describe(expected->native) != Describe(given)) return false;
  const Tensor observed = Changed(given, given.dtype(), [&](int64_t i, double x) {
    return probe.Counts(i) && !std::isnan(expected->oracle.At(i)) ? x : expected->native.At(i);
  });
  if (!Passes(Compare(observed, *expected).verdict)) return false;
  // The judge allows twice a right engine's noise, in which a near miss would hide.
  constexpr double kMostOverLibTorch = 1.5;
  return fit.left <= kMostLeftClearly * probe.energy() || !IsHalf(given.dtype()) ||
         Distance(observed, expected->oracle).rms_error <=
             kMostOverLibTorch * Distance(expected->native, expected->oracle).rms_error;
}

}  // namespace

Confirmation Confirm(const std::vector<Fit>& fits, Probe& probe,
                     const reference::Profile& profile) {
  constexpr int kRerunsToConfirm = 20;
  if (fits.empty() || !(fits[0].left < probe.energy())) return Confirmation::kNone;
  probe.Allow(kRerunsToConfirm);
  const Fit& best = fits[0];
  const std::optional<Effect> effect = probe.EffectOf(best.changes());
  if (!effect || !IsBeyondChance(*effect, best, probe) || HasRival(*effect, fits, probe))
    return Confirmation::kNone;
  // The judge would refuse an overflow, and the last digits of a fitted number.
  const auto is_within_rounding = [](float a, float b) { return std::abs(a - b) <= 1; };
  if (best.left <= kMostLeftClearly * probe.energy() &&
      std::ranges::equal(*effect, probe.errors(), is_within_rounding))
    return Confirmation::kWhole;
  const bool is_nearly = best.left <= kMostLeftNearly * probe.energy();
  if (!PassesAsChanged(best, probe, profile))
    return is_nearly ? Confirmation::kNearly : Confirmation::kNone;
  // What is left may be no rounding, but the rest of a fault that the mistake only resembles.
  constexpr double kClearlyLess = 0.7;
  const bool is_near_miss =
      !is_nearly && 1 - MostExplainedByFunctions(probe) < kClearlyLess * best.left / probe.energy();
  return is_near_miss ? Confirmation::kNone : Confirmation::kWhole;
}

}  // namespace difftest::harness
