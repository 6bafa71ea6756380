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
// `places` says which elements count; all do if it is empty.
double MedianResolution(const reference::Expectation& expected,
                        const std::vector<int64_t>& places) {
  constexpr int64_t kSamples = 512;
  const int64_t count = places.empty() ? expected.oracle.size() : std::ssize(places);
  std::vector<double> masked;
  std::vector<double> others;
  // An odd step meets every lane and column in turn.
  for (int64_t k = 0; k < count; k += (count / kSamples) | 1) {
    const int64_t i = places.empty() ? k : places[k];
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

bool IsWild(double x, double stored, double native) {
  return !std::isfinite(x) && std::isfinite(stored) && std::isfinite(native);
}

std::vector<bool> InExactSlices(const Shape& shape, const std::function<bool(int64_t)>& is_exact) {
  constexpr int64_t kLeastSlice = 16;
  const int64_t count = ElementCount(shape);
  std::vector<int64_t> inexact;
  for (int64_t i = 0; i < count; ++i) {
    if (!is_exact(i)) inexact.push_back(i);
  }
  std::vector<bool> best(count);
  int64_t most = 0;
  for (int64_t inner = count; const int64_t extent : shape) {
    inner /= extent;
    std::vector<bool> exact(extent, count / extent >= kLeastSlice);
    for (const int64_t i : inexact) exact[i / inner % extent] = false;
    const int64_t found = std::ranges::count(exact, true) * (count / extent);
    if (found <= most || found == count) continue;
    most = found;
    for (int64_t i = 0; i < count; ++i) best[i] = exact[i / inner % extent];
  }
  return best;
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
  ErrorStatistics& errors =
      comparison.statistics ? *comparison.statistics : comparison.statistics.emplace();
  const auto* bounds = expected.bound.data<const double>();
  int64_t open = 0;
  for (int64_t i = 0; i < observed.size(); ++i) {
    if (std::isfinite(bounds[i])) continue;
    ++open;
    const double stored = Stored(dtype, expected.oracle.At(i));
    const double native = expected.native.At(i);
    errors.unchecked += IsPlainlyRight(observed.At(i), stored, native) ? 0 : 1;
    errors.wild += IsWild(observed.At(i), stored, native) ? 1 : 0;
  }
  double median = MedianResolution(expected, {});
  // What was only copied must not speak for what was computed beside it.
  if (errors.unchecked > 0 || (median == 0 && !HoldsCodes(dtype))) {
    const std::vector<bool> is_copied =
        InExactSlices(observed.shape(), [&](int64_t i) { return bounds[i] == 0; });
    errors.copied = std::ranges::count(is_copied, true);
    std::vector<int64_t> computed;
    for (int64_t i = 0; errors.copied > 0 && i < observed.size(); ++i) {
      if (!is_copied[i]) computed.push_back(i);
    }
    median = MedianResolution(expected, computed);
  }
  // A change of less than a rounding is lost when the value is stored.
  comparison.resolution = open == observed.size() ? HUGE_VAL : median + StoreRoundoff(dtype);
}

std::string WhyInconclusive(const Comparison& comparison) {
  const ErrorStatistics errors = comparison.statistics.value_or(ErrorStatistics());
  const double resolution = comparison.resolution.value_or(0);
  if (std::isinf(resolution)) return "every element is NaN or undefined, so any value would pass";
  const int64_t computed = errors.elements - errors.copied;
  if (static_cast<double>(errors.unchecked) > kMostUnchecked * static_cast<double>(computed)) {
    return Format("{} of {} {}elements pass only because any value is right there",
                  errors.unchecked, computed, errors.copied > 0 ? "computed " : "");
  }
  if (errors.wild > 0) {
    return Format("{} of {} elements are far off, which only an overflow or a pole would explain",
                  errors.wild, errors.elements);
  }
  if (resolution >= 1) return "rounding explains so much that zeros would pass";
  if (resolution < kCoarsestResolution) return "";
  return Format("rounding explains so much that an error of {:.2g}% would pass", 100 * resolution);
}

bool IsAsNearAsLibTorch(const Tensor& observed, const reference::Expectation& expected,
                        const ErrorStatistics& errors) {
  const DType dtype = observed.dtype();
  if (HoldsCodes(dtype)) return errors.max_error == 0 || observed == expected.native;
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
