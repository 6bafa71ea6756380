#include "harness/judge/resolution.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "harness/judge/compare.h"
#include "harness/judge/spread.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// Of a result's elements, so many may pass because any value is right.
constexpr double kMostUnchecked = 0.1;

double Stored(DType dtype, double y) { return IsFloat(dtype) ? RoundTo(dtype, y) : y; }

double Median(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

// Half of the elements would show an error of this share of themselves. The others would need more.
double MedianResolution(const reference::Expectation& expected) {
  constexpr int64_t kSamples = 512;
  const int64_t count = expected.oracle.size();
  std::vector<double> masked;
  std::vector<double> others;
  // An odd step meets every lane and column in turn.
  for (int64_t i = 0; i < count; i += (count / kSamples) | 1) {
    const double y = expected.oracle.At(i);
    const double share = expected.bound.At(i) / std::abs(y);
    if (std::isfinite(share) && expected.native.At(i) != 0)
      (LooksMasked(y) ? masked : others).push_back(share);
  }
  return std::max(Median(masked), Median(others));
}

bool IsAllNaN(const Tensor& x) {
  for (int64_t i = 0; i < x.size(); ++i) {
    if (!std::isnan(x.At(i))) return false;
  }
  return true;
}

}  // namespace

bool IsPlainlyRight(double x, double stored, double native) {
  return x == stored || (std::isfinite(x) ? x == native : IsSameClass(x, stored));
}

void MeasureResolution(const Tensor& observed, const reference::Expectation& expected,
                       Comparison& comparison) {
  comparison.resolution = 0;
  // What rounds nothing is decided whatever it holds, as a constant NaN is.
  if (!expected.bound.defined()) return;
  if (IsAllNaN(expected.oracle)) {
    comparison.resolution = HUGE_VAL;
    return;
  }
  const DType dtype = observed.dtype();
  int64_t open = 0;
  int64_t unchecked = 0;
  for (int64_t i = 0; const double bound : expected.bound.elements<double>()) {
    if (!std::isfinite(bound)) {
      ++open;
      const double stored = Stored(dtype, expected.oracle.At(i));
      unchecked += IsPlainlyRight(observed.At(i), stored, expected.native.At(i)) ? 0 : 1;
    }
    ++i;
  }
  if (comparison.statistics) comparison.statistics->unchecked = unchecked;
  // A change of less than a rounding is lost when the value is stored.
  comparison.resolution =
      open == observed.size() ? HUGE_VAL : MedianResolution(expected) + UnitRoundoff(dtype);
}

std::string WhyInconclusive(const Comparison& comparison) {
  const ErrorStatistics errors = comparison.statistics.value_or(ErrorStatistics());
  const double resolution = comparison.resolution.value_or(0);
  if (std::isinf(resolution)) return "every element is NaN or undefined, so any value would pass";
  if (static_cast<double>(errors.unchecked) >
      kMostUnchecked * static_cast<double>(errors.elements)) {
    return Format("{} of {} elements pass only because any value is right there", errors.unchecked,
                  errors.elements);
  }
  if (resolution >= 1) return "rounding explains so much that zeros would pass";
  if (resolution < kCoarsestResolution) return "";
  return Format("rounding explains so much that an error of {:.2g}% would pass", 100 * resolution);
}

bool IsAsNearAsLibTorch(const Tensor& observed, const reference::Expectation& expected,
                        const ErrorStatistics& errors) {
  const DType dtype = observed.dtype();
  if (!IsFloat(dtype)) return errors.max_error == 0 || observed == expected.native;
  // In half precision, the rounding of the store. In others, what a sum in another order adds.
  const double usual = UnitRoundoff(dtype) * (IsHalf(dtype) ? 0.5 : 16);
  const double relative = errors.rms_error / errors.rms_value;
  constexpr double kDeviations = 5;
  const double by_chance = kDeviations * relative / std::sqrt(errors.elements);
  if (std::abs(errors.gain) > std::max(by_chance, usual / 2)) return false;
  if (errors.rms_error <= usual * errors.rms_value) return true;
  const double margin = IsHalf(dtype) ? 1.25 : 2.5;
  return errors.rms_error <= margin * Distance(expected.native, expected.oracle).rms_error;
}

}  // namespace difftest::harness
