#include "harness/explain/trades/signs.h"

#include <algorithm>
#include <cmath>

#include "harness/explain/trades/simulations.h"
#include "harness/judge/compare.h"
#include "ir/format.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

using reference::Trait;

// Spread over all elements, and unrelated to their values.
bool AreLikeNoise(const Example& example) {
  constexpr double kMostKurtosis = 60;
  constexpr double kMostInGain = 0.3;
  constexpr int64_t kFewestToTellAGain = 32;
  const Effect errors = ErrorsOf(example);
  double fourth_powers = 0;
  double count = 0;
  for (const double z : errors) {
    fourth_powers += z * z * z * z;
    count += z != 0 ? 1 : 0;
  }
  const ErrorStatistics all = Distance(example.observed, example.oracle);
  const double in_gain = std::pow(all.gain * all.rms_value / all.rms_error, 2);
  return count * fourth_powers <= kMostKurtosis * std::pow(Dot(errors, errors), 2) &&
         (all.elements < kFewestToTellAGain || !(in_gain > kMostInGain));
}

// Of what are not whole numbers, which any format holds.
bool AreStoredAs(const Tensor& x, DType format) {
  constexpr int64_t kFewestWitnesses = 4;
  if (!IsFloat(x.dtype())) return false;
  int64_t witnesses = 0;
  for (int64_t i = 0; i < x.size(); ++i) {
    if (std::isfinite(x.At(i)) && RoundTo(format, x.At(i)) != x.At(i)) return false;
    witnesses += x.At(i) != std::round(x.At(i)) ? 1 : 0;
  }
  return witnesses >= std::min(kFewestWitnesses, x.size());
}

bool HasFloat8(const Region& region) {
  return std::ranges::any_of(region.own.variables, IsFloat8, &Variable::dtype);
}

// Of each element, if the step is a product.
double TermsOf(const Region& region, size_t step) {
  const Refs reads = region.step(step).Reads();
  if (region.Is(step, "sum") && region.IsMadeBy(reads[0], "mul"))
    return static_cast<double>(region[reads[0]].size()) /
           static_cast<double>(region[region.step(step).results[0]].size());
  if (!HasTrait(region.step(step).op, Trait::kProduct)) return 0;
  const Shape& first = region.ShapeOf(reads[region.Is(step, "addmm baddbmm") ? 1 : 0]);
  if (region.step(step).op.find("conv") == std::string::npos)
    return first.empty() ? 1 : static_cast<double>(first.back());
  const Shape& filter = region.ShapeOf(reads[1]);
  return static_cast<double>(ElementCount({filter.begin() + 1, filter.end()}));
}

class Signs {
 public:
  explicit Signs(const Example& example) : example_(&example), is_noise_(AreLikeNoise(example)) {
    constexpr double kLeastOverLibTorch = 1.1;
    constexpr double kMostOverLibTorch = 2.5;
    const ErrorStatistics errors = Distance(example.observed, example.oracle);
    size_ = errors.rms_error / errors.rms_value;
    rounds_more_ = errors.rms_error >= kLeastOverLibTorch * example.error_of_libtorch;
    is_near_libtorch_ =
        is_noise_ && errors.rms_error <= kMostOverLibTorch * example.error_of_libtorch;
  }

  const std::set<std::string>& names() const { return names_; }

  // Values that fit a narrower format than their dtype are no accident.
  void ReadValues() {
    names_.insert("flush-denormals");  // That allows nothing else.
    const DType dtype = example_->observed.dtype();
    for (const DType format : {DType::kF32, DType::kF16, DType::kBF16}) {
      if (SizeOf(format) >= SizeOf(dtype) || !AreStoredAs(example_->observed, format)) continue;
      is_stored_narrow_ = true;
      AddIf(is_noise_, format, "storage");
    }
  }

  // These have no error that could be redone, so they are believed only of a small one.
  void ReadOps(const Region& region) {
    constexpr double kMostOfReordering = 1e-5;
    constexpr double kMostOfHiddenApproximation = 4e-6;
    const auto is = [](Trait trait) {
      return [=](const Step& step) { return HasTrait(step.op, trait); };
    };
    const auto is_named = [&](std::string_view part) {
      return std::ranges::any_of(region.origins, [&](const Region::Origin& x) {
        return x.op.find(part) != std::string::npos;
      });
    };
    const std::vector<Step>& steps = region.own.steps;
    const bool multiplies = std::ranges::any_of(steps, is(Trait::kProduct));
    const auto activation = std::ranges::find_if(steps, is(Trait::kActivation));
    const bool is_hidden = std::any_of(activation, steps.end(), is(Trait::kProduct));
    AddIf(activation != steps.end() && (!is_hidden || size_ <= kMostOfHiddenApproximation),
          "fast-activations");
    AddIf(multiplies && size_ <= kMostOfReordering, "moved-scales");
    AddIf(
        multiplies && (is_named("uantize") || is_named("QLinear") || region.own.steps.size() == 1),
        "integer-bias");
    for (const char* name : {"winograd-2", "winograd-4"})
      AddIf(is_noise_ && is_named("onv") && size_ <= kMostOfReordering, name);

    const DType dtype = example_->observed.dtype();
    const bool has_f64 =
        std::ranges::count(region.own.variables, DType::kF64, &Variable::dtype) > 0;
    AddIf(has_f64 && is_noise_ && size_ <= kMostOfReordering && dtype == DType::kF32,
          "f32-storage");
    if (!is_near_libtorch_ || !IsHalf(dtype)) return;
    names_.insert({"half-arithmetic", "excess-precision"});
    AddIf(multiplies, "half-folding");
    AddIf(has_f64, "f32-storage");
    AddIf(rounds_more_ && multiplies, dtype, "inputs");
    AddIf(rounds_more_, dtype, "storage");
  }

  // A tensor core cuts toward zero, by no more than a step of each term.
  void ReadTruncation(const Region& region) {
    constexpr double kMostOverLibTorch = 1.25;
    double terms = 0;
    for (size_t step = 0; step < region.size(); ++step) terms += TermsOf(region, step);
    const bool has_float8 = HasFloat8(region);
    const double most = terms * (has_float8 ? 0x1p-13 : 0x1p-23);
    const ErrorStatistics errors = Distance(example_->observed, example_->oracle);
    const bool is_small =
        size_ <= most || errors.rms_error <= kMostOverLibTorch * example_->error_of_libtorch;
    if (errors.gain >= 0 || -errors.gain > most || !is_small) return;
    names_.insert({"hopper", "ampere", "volta"});
    if (has_float8) names_.insert({"ada", "fast-accumulation"});
    AddIf(std::ranges::count(region.own.variables, DType::kF64, &Variable::dtype) > 0,
          "f32-storage");
  }

  void Simulate(Probe& probe) {
    constexpr int kReruns = 150;
    probe.Allow(kReruns);
    // Errors of hundreds of roundings are not worth the reruns.
    const auto is_plausible = [&](DType format) { return !(size_ > 200 * UnitRoundoff(format)); };
    for (const DType format : {DType::kF32, DType::kF16, DType::kBF16})
      AddIf(is_plausible(format) && ShareOfStorage(format, probe) > 0, format, "storage");
    if (!is_stored_narrow_ && is_plausible(DType::kBF16)) SimulateInputs(probe);
    for (const DType format : {DType::kF16, DType::kBF16})
      AddIf(is_plausible(format) && size_ > UnitRoundoff(format) / 4 &&
                ShareOfAccumulator(format, probe) > 0,
            format, "accumulator");
    const DType dtype = example_->observed.dtype();
    AddIf(IsHalf(dtype) && is_plausible(dtype) && ShareOfNarrowParts(dtype, probe) > 0, dtype,
          "partial-sums");
  }

 private:
  // TF32 has the digits of f16. It is named only if ties, the range or truncation tell it apart.
  void SimulateInputs(Probe& probe) {
    constexpr int kOfTf32 = 10;
    constexpr int kOfBf16 = 7;
    const double f16 = ShareOfRoundedInputs(DType::kF16, probe);
    const double tf32 =
        std::max(ShareOfCutInputs(kOfTf32, 0.5, probe), ShareOfCutInputs(kOfTf32, 0, probe));
    const bool is_tf32 = tf32 > 0 && 1 - tf32 < 0.9 * (1 - f16);
    AddIf(is_tf32, "tf32");
    AddIf(f16 > 0 && !is_tf32, "f16-inputs");
    AddIf(ShareOfRoundedInputs(DType::kBF16, probe) > 0 || ShareOfCutInputs(kOfBf16, 0, probe) > 0,
          "bf16-inputs");
  }

  void AddIf(bool holds, const std::string& name) {
    if (holds) names_.insert(name);
  }
  void AddIf(bool holds, DType format, const char* use) {
    AddIf(holds, Format("{}-{}", Name(format), use));
  }

  const Example* example_;
  bool is_noise_;
  bool is_near_libtorch_ = false;
  bool rounds_more_ = false;  // Than LibTorch.
  bool is_stored_narrow_ = false;
  double size_ = 0;  // Of the errors, relative to the values.
  std::set<std::string> names_;
};

}  // namespace

std::set<std::string> TruncationsSuggestedBy(const Example& example) {
  const std::optional<Region> region = Region::Of(example);
  // Float8 may lose as much as a wrong scale does, but never so evenly.
  if (!region || (HasFloat8(*region) && IsMereGain(example))) return {};
  Signs signs(example);
  signs.ReadTruncation(*region);
  return signs.names();
}

std::set<std::string> TradesSuggestedBy(const Example& example) {
  Signs signs(example);
  signs.ReadValues();
  const std::optional<Region> region = Region::Of(example);
  if (!region) return signs.names();
  signs.ReadOps(*region);
  signs.ReadTruncation(*region);
  if (std::optional<Probe> probe = Probe::Of(*region, example)) signs.Simulate(*probe);
  return signs.names();
}

}  // namespace difftest::harness
