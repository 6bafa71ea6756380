#include "harness/explain/regions/fitter.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

#include "ir/format.h"

namespace difftest::harness {
namespace {

constexpr double kBitsOfADigit = 3.3;

double WithDigits(double x, int digits) {
  return std::strtod(Format("{:.{}e}", x, digits - 1).c_str(), nullptr);
}

}  // namespace

Fitter::Fitter(std::vector<const Mistake*> members, Probe& probe)
    : probe_(&probe), fit_{std::move(members)} {
  fit_.bits = static_cast<double>(fit_.mistake().rarity);
}

void Fitter::Screen() {
  for (const double guess :
       unknown().guesses | std::views::take(unknown().kind == Unknown::Kind::kWhole ? 3 : 2))
    Try(guess);
}

void Fitter::Refine() {
  if (unknown().kind == Unknown::Kind::kWhole) return RefineWhole();
  for (const double guess : unknown().guesses) Try(guess);
  if (unknown().kind == Unknown::Kind::kReal) RefineReal();
}

double Fitter::Try(double number) {
  if (!lefts_.contains(number)) Measure(number);
  return lefts_.at(number);
}

Fit Fitter::Finished() const {
  Fit fit = fit_;
  if (unknown().kind == Unknown::Kind::kListed) fit.bits += 2;
  if (unknown().kind == Unknown::Kind::kWhole)
    fit.bits += std::log2(1 + std::abs(fit.number - unknown().right));
  if (unknown().kind == Unknown::Kind::kReal) fit.bits += kBitsOfADigit * digits_;
  return fit;
}

std::optional<Effect> Fitter::Measure(double number) {
  const bool is_possible =
      unknown().least <= number && number <= unknown().most && std::isfinite(number);
  std::optional<Effect> effect =
      is_possible ? probe_->EffectOf(fit_.ChangesAt(number)) : std::nullopt;
  const double left = lefts_[number] =
      effect ? SquaredDistance(*effect, probe_->errors()) : HUGE_VAL;
  if (effect) fit_.promise = std::max(fit_.promise, SharedPart(*effect, probe_->errors()));
  if (left < fit_.left) {
    fit_.left = left;
    fit_.number = fit_.shown = number;
  }
  return effect;
}

// A sample of the guesses finds the valley, and ever shorter steps its bottom.
void Fitter::RefineWhole() {
  constexpr size_t kAlwaysTried = 6;
  std::vector<double> guesses = unknown().guesses;
  for (const double guess : guesses | std::views::take(kAlwaysTried)) Try(guess);
  std::ranges::sort(guesses);
  for (size_t i = 0; i < guesses.size(); i += 3) Try(guesses[i]);
  for (double last = NAN; std::exchange(last, fit_.number) != fit_.number;) {
    const auto here = std::ranges::lower_bound(guesses, last);
    if (here != guesses.begin()) Try(here[-1]);
    if (guesses.end() - here > 1) Try(here[1]);
  }
  if (fit_.left >= probe_->energy()) return;
  const auto distance = static_cast<uint64_t>(std::abs(fit_.number - unknown().right));
  for (uint64_t step = std::bit_floor(distance / 3 + 1); step > 0 && !probe_->is_spent();) {
    const double from = fit_.number;
    Try(from + static_cast<double>(step));
    if (fit_.number == from) Try(from - static_cast<double>(step));
    if (fit_.number == from) step /= 2;
  }
  // The floor of a valley may be rough, as where positions turn into angles.
  constexpr int kRoughness = 8;
  const double bottom = fit_.number;
  for (int by = -kRoughness;
       by <= kRoughness && fit_.left > 0.05 * probe_->energy() && fit_.promise > 0.3; ++by)
    Try(bottom + by);
}

// Gauss and Newton's method, with secants for the derivative.
void Fitter::RefineReal() {
  constexpr int kMostSteps = 8;
  const double right = unknown().right;
  const bool starts_at_right = fit_.left >= probe_->energy() && std::abs(right) < 1e30;
  double best = starts_at_right ? right : fit_.number;
  std::optional<Effect> at_best = starts_at_right ? Effect(probe_->errors().size()) : Measure(best);
  double next = starts_at_right ? unknown().guesses[0]
                                : best + (std::abs(right) < 1e30 ? (right - best) / 16 : 1);
  if (best != 0 && !starts_at_right)
    next = std::clamp(next, best - std::abs(best) / 16, best + std::abs(best) / 16);
  double steepness = 0;
  for (int step = 0; step < kMostSteps && at_best && next != best; ++step) {
    const double left = SquaredDistance(*at_best, probe_->errors());
    std::optional<Effect> at_next = Measure(next);
    if (!at_next) {
      next = (next + best) / 2;
      continue;
    }
    Effect change = *at_next;
    std::ranges::transform(change, *at_best, change.begin(), std::minus());
    const double size = Dot(change, change);
    // Any less is lost among the roundings of the two reruns.
    if (size <= probe_->floor() && step > 0) break;
    if (size == 0) break;
    steepness = size / std::pow(next - best, 2);
    const double aim =
        best + (next - best) * (Dot(change, probe_->errors()) - Dot(change, *at_best)) / size;
    if (lefts_.at(next) < left) std::tie(best, at_best) = std::pair(next, std::move(at_next));
    if (steepness * std::pow(aim - best, 2) < 1e-4 * std::max(fit_.left, probe_->floor())) break;
    next = aim;
  }
  if (steepness > 0) Round(steepness);
}

// To the fewest digits, of the number or of its distance from 1, that fit about as well.
void Fitter::Round(double steepness) {
  constexpr double kDeviations = 4;
  constexpr int kMostDigits = 7;
  const double slack =
      kDeviations * kDeviations * fit_.left / IndependentElements(*probe_) + probe_->floor();
  // A constant that the subject holds in half precision is still that constant.
  const double reach =
      std::max(std::sqrt(slack / steepness),
               2e-4 * std::min(std::abs(fit_.number), std::abs(fit_.number - unknown().right)));
  for (digits_ = 1; digits_ < kMostDigits; ++digits_) {
    for (const double shown :
         {0.0, WithDigits(fit_.number, digits_), 1 + WithDigits(fit_.number - 1, digits_)}) {
      if (std::abs(shown - fit_.number) > reach || shown == unknown().right) continue;
      fit_.shown = shown;
      return;
    }
  }
}

}  // namespace difftest::harness
