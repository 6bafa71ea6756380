#include "harness/explain/regions/probe.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "harness/judge/spread.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

// Work is counted in elements, each of which takes about a nanosecond.
constexpr double kWorkOfACall = 12'000;
constexpr double kLeastWorkOfARerun = 1e7;
constexpr double kMostWorkOfARerun = 6e7;

constexpr double kLargestEffect = 1e12;
constexpr float kLeastSpecial = 100;

double CostOf(const Region& region, const Step& step) {
  constexpr double kMultiplicationsAtOnce = 24;
  double elements = 0;
  double product = 1;
  for (const Refs& some : {step.Reads(), step.results}) {
    for (const Ref x : some) {
      const auto size = static_cast<double>(ElementCount(region.ShapeOf(x)));
      elements += size / 2;
      if (region.ShapeOf(x).size() > 1) product *= size;
    }
  }
  if (HasTrait(step.op, reference::Trait::kView)) return 0;
  if (!HasTrait(step.op, reference::Trait::kProduct)) return elements;
  // A convolution uses each weight at every pixel.
  const bool convolves = step.op.find("conv") != std::string::npos;
  const Shape& shape = region.ShapeOf(step.results[0]);
  const double multiplications = convolves ? static_cast<double>(ElementCount(shape)) *
                                                 region[step.Reads()[1]].size() / shape[1]
                                           : std::sqrt(product);
  return elements + multiplications / kMultiplicationsAtOnce;
}

// One over what rounding may do to each element. None counts for far more than the others.
std::vector<double> WeightsOf(const Example& example) {
  const DType dtype = example.observed.dtype();
  std::vector<double> scales(example.observed.size(), 1);
  if (!IsFloat(dtype)) return scales;
  const auto or_zero = [](double x) { return std::isfinite(x) ? std::abs(x) : 0; };
  for (int64_t i = 0; double& scale : scales) {
    const double size = std::max(or_zero(example.oracle.At(i)), or_zero(example.observed.At(i)));
    scale = std::max(or_zero(example.BoundAt(i++)), UnitRoundoff(dtype) * size);
  }
  // A mask's huge numbers must not set the scale of the others.
  std::vector<double> sorted = scales;
  std::erase(sorted, 0);
  const auto middle = sorted.begin() + std::ssize(sorted) / 2;
  std::ranges::nth_element(sorted, middle);
  const double usual = sorted.empty() ? 1 : *middle;
  for (int64_t i = 0; double& scale : scales)
    scale = std::isfinite(example.BoundAt(i++)) ? 1 / (scale + usual / 2) : 0;
  return scales;
}

float Departure(double x, double base, double weight, float special) {
  if (std::isfinite(x) && std::isfinite(base))
    return static_cast<float>(std::clamp((x - base) * weight, -kLargestEffect, kLargestEffect));
  return IsSameClass(x, base) || weight == 0 ? 0 : special;
}

}  // namespace

double Dot(const Effect& a, const Effect& b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0, std::plus(),
                               [](double x, double y) { return x * y; });
}

double SquaredDistance(const Effect& a, const Effect& b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0, std::plus(),
                               [](double x, double y) { return (x - y) * (x - y); });
}

double SharedPart(const Effect& a, const Effect& b) {
  const double product = Dot(a, b);
  return product == 0 ? 0 : product / Dot(a, a) * product / Dot(b, b);
}

Effect ErrorsOf(const Example& example) {
  const std::vector<double> weights = WeightsOf(example);
  Effect errors(weights.size());
  for (int64_t i = 0; i < std::ssize(errors); ++i)
    errors[i] = Departure(example.observed.At(i), example.oracle.At(i), weights[i], kLeastSpecial);
  return errors;
}

Probe::Probe(const Region& region, const Example& example)
    : region_(&region),
      example_(&example),
      base_(ValuesOf(region[region.result])),
      weights_(WeightsOf(example)) {
  for (const Step& step : region.wide.steps) costs_.push_back(CostOf(region, step));
  for (int64_t i = 0; i < std::ssize(base_); ++i) {
    // Spelled out, a row of attention that is all masked is NaN.
    if (std::isnan(base_[i]) && std::isfinite(example.oracle.At(i))) weights_[i] = 0;
    own_noise_ += std::pow(Departure(example.oracle.At(i), base_[i], weights_[i], 1), 2);
  }
  MeasureErrors();
}

std::optional<Probe> Probe::Of(const Region& region, const Example& example) {
  if (!region[region.result].defined()) return std::nullopt;
  Probe probe(region, example);
  const bool is_right = probe.own_noise_ <= static_cast<double>(probe.base_.size());
  return is_right && probe.energy_ > 0 ? std::optional(std::move(probe)) : std::nullopt;
}

void Probe::MeasureErrors() {
  errors_.clear();
  special_ = 0;
  const Effect finite = EffectOf(example_->observed);
  const auto wrong = static_cast<double>(std::max<size_t>(example_->wrong.size(), 1));
  special_ = std::max(kLeastSpecial, static_cast<float>(std::sqrt(Dot(finite, finite) / wrong)));
  errors_ = EffectOf(example_->observed);
  energy_ = Dot(errors_, errors_);
  floor_ = std::max(6 * own_noise_, 1e-8 * energy_);
}

Effect Probe::EffectOf(const Tensor& result) const {
  const std::vector<double> values = ValuesOf(result);
  Effect effect(values.size());
  std::vector<size_t> undefined;
  size_t changed = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    effect[i] = Departure(values[i], base_[i], weights_[i], special_);
    changed += effect[i] != 0 ? 1 : 0;
    if (std::isnan(values[i])) undefined.push_back(i);
  }
  // Where a mistake masks a whole row, each kernel gives something of its own.
  constexpr size_t kChangedForEachUndefined = 8;
  if (!errors_.empty() && kChangedForEachUndefined * undefined.size() <= changed) {
    for (const size_t i : undefined) effect[i] = errors_[i];
  }
  return effect;
}

std::optional<Effect> Probe::EffectOf(const Changes& changes) {
  constexpr double kWorkOfCopyingAStep = 1000;
  constexpr double kWorkOfComparing = 8;
  if (is_spent()) return std::nullopt;
  const EditedCase edited = Edited(region_->wide, region_->result, changes, Steps::kChanged);
  work_left_ -= kWorkOfCopyingAStep * region_->size() + kWorkOfComparing * base_.size();
  for (size_t i = 0; i < edited.origins.size(); ++i) {
    const bool is_further = i > 0 && edited.origins[i - 1] == edited.origins[i];
    const Ref y = region_->step(edited.origins[i]).results[0];
    work_left_ -= kWorkOfACall + (is_further ? (*region_)[y].size() : costs_[edited.origins[i]]);
  }
  const Tensor result = ResultOf(edited);
  if (!result.defined() || result.shape() != example_->observed.shape()) return std::nullopt;
  return EffectOf(result);
}

void Probe::Allow(int reruns) {
  const double whole = std::reduce(costs_.begin(), costs_.end()) + kWorkOfACall * costs_.size();
  work_left_ = reruns * std::clamp(whole, kLeastWorkOfARerun, kMostWorkOfARerun);
}

void Probe::FocusOn(std::vector<bool> is_counted) {
  is_counted_ = std::move(is_counted);
  for (size_t i = 0; i < weights_.size(); ++i) weights_[i] *= is_counted_[i] ? 1 : 0;
  MeasureErrors();
}

}  // namespace difftest::harness
