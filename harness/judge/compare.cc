#include "harness/judge/compare.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <limits>
#include <type_traits>

namespace difftest::harness {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Stands for "infinitely wrong" where a finite number is needed, as in JSON.
constexpr double kLargestRatio = 1e30;
// Once an element has failed its replay the verdict is settled. More are replayed only to find the
// worst one.
constexpr int kReplaysAfterFailure = 64;
// On weak evidence, the subject may be this many times further from fp64 than LibTorch is. Summing
// K terms in order can cost about √K / 4 times more than summing them in blocks.
constexpr double kWeakFactor = 32;

// Calls `visit(x, y)` with typed pointers. An oracle is in fp64 or else in x's own dtype.
template <typename Visit>
auto WithElements(const Tensor& x, const Tensor& oracle, const Visit& visit) {
  return VisitDType(x.dtype(), [&]<typename T> {
    return oracle.dtype() == x.dtype() ? visit(x.data<const T>(), oracle.data<const T>())
                                       : visit(x.data<const T>(), oracle.data<const double>());
  });
}

template <typename T, typename Oracle>
double Difference(T x, Oracle y) {
  if constexpr (std::is_integral_v<Oracle>) {  // Integers past 2^53 must still differ.
    return static_cast<double>(static_cast<uint64_t>(std::max<Oracle>(x, y)) -
                               static_cast<uint64_t>(std::min<Oracle>(x, y)));
  } else {
    return std::abs(static_cast<double>(x) - static_cast<double>(y));
  }
}

// The element's error over its bound: above 1 exactly if it is not acceptable.
template <typename T, typename Oracle>
double RatioOf(T element, Oracle oracle, double bound, double unit) {
  const double error = Difference(element, oracle);
  if (bound == kInfinity) return 0;
  if constexpr (std::is_integral_v<T>) {
    return error <= bound && error > 0 ? error / bound : error / (bound + 0.5);
  } else {
    const auto x = static_cast<double>(element);
    const auto y = static_cast<double>(oracle);
    if (std::isnan(x) || std::isnan(y)) return std::isnan(x) && std::isnan(y) ? 0 : kLargestRatio;
    // Rounding the ends, in place of adding an ulp, is what exposes a store that truncates.
    const auto low = static_cast<double>(static_cast<T>(y - bound));
    const auto high = static_cast<double>(static_cast<T>(y + bound));
    const double allowed = std::max(bound, std::abs((x > y ? high : low) - y));
    if (low <= x && x <= high)
      return bound > 0 && std::isfinite(error) ? std::min(error / allowed, 1.0) : 0;
    const double ratio =
        error / (allowed > 0 ? allowed : unit * std::max(std::abs(x), std::abs(y)));
    return std::isfinite(ratio) ? std::clamp(ratio, std::nextafter(1.0, 2.0), kLargestRatio)
                                : kLargestRatio;
  }
}

struct Element {
  double ratio = 0;
  int64_t index = 0;
  double bound = 0;
};

struct Check {
  Element worst;
  int64_t outside = 0;
};

template <typename T, typename Oracle>
Check CheckElements(const T* x, const Oracle* y, const reference::Expectation& expected) {
  const double* bounds = expected.bound.data<const double>();
  const double unit = UnitRoundoff(expected.native.dtype());
  Element worst = {.bound = bounds != nullptr ? bounds[0] : 0};
  std::vector<Element> outside;
  for (int64_t i = 0, count = expected.native.size(); i < count; ++i) {
    const double bound = bounds != nullptr ? bounds[i] : 0;
    if (Difference(x[i], y[i]) <= worst.ratio * bound) continue;  // Nearly all leave here.
    const Element element = {RatioOf(x[i], y[i], bound, unit), i, bound};
    if (element.ratio > 1) {
      outside.push_back(element);
    } else if (element.ratio > worst.ratio) {
      worst = element;
    }
  }

  std::ranges::stable_sort(outside, std::greater(), &Element::ratio);
  Check check = {worst, std::ssize(outside)};
  for (int late_replays = 0; Element element : outside) {
    if (check.worst.ratio > 1 &&
        (element.ratio <= check.worst.ratio || ++late_replays > kReplaysAfterFailure))
      break;
    if (expected.replay) {
      element.bound = std::max(element.bound, expected.replay(element.index));
      element.ratio = RatioOf(x[element.index], y[element.index], element.bound, unit);
    }
    if (element.ratio <= 1) --check.outside;
    if (element.ratio > check.worst.ratio) check.worst = element;
  }
  return check;
}

Check CheckAgainstBound(const Tensor& x, const reference::Expectation& expected) {
  return WithElements(x, expected.oracle, [&](const auto* xs, const auto* ys) {
    return CheckElements(xs, ys, expected);
  });
}

// Why a pass would mean nothing; empty if it means something.
std::string_view WhyVacuous(const reference::Expectation& expected) {
  bool any_number = false;
  bool any_bounded = false;
  bool any_nonzero = false;
  for (int64_t i = 0; i < expected.oracle.size(); ++i) {
    const double y = expected.oracle.At(i);
    const double bound = expected.bound.defined() ? expected.bound.At(i) : 0;
    if (std::abs(y) > bound) return "";
    any_number |= !std::isnan(y);
    any_bounded |= !std::isnan(y) && bound != kInfinity;
    any_nonzero |= std::abs(y) > 0 && bound != kInfinity && expected.native.At(i) != 0;
  }
  if (!any_number) return "every element is NaN";
  if (!any_bounded) return "the result is undefined, so any value would pass";
  return any_nonzero ? "the bound is so wide that zeros would pass" : "";
}

WorstElement Describe(const Element& element, const Tensor& observed, const Tensor& oracle) {
  std::vector<int64_t> index(observed.shape().size());
  int64_t rest = element.index;
  for (size_t axis = index.size(); axis-- > 0; rest /= observed.shape()[axis])
    index[axis] = rest % observed.shape()[axis];
  return {index, observed.At(element.index), oracle.At(element.index), element.bound};
}

void JudgeByBound(const Tensor& observed, const reference::Expectation& expected,
                  ErrorStatistics& statistics, Comparison& result) {
  const Check check = CheckAgainstBound(observed, expected);
  result.ratio = check.worst.ratio;
  result.worst = Describe(check.worst, observed, expected.oracle);
  statistics.outside = check.outside;
  if (check.worst.ratio > 1) {
    result.verdict = Verdict::kDiverge;
    result.cause =
        std::format("{} of {} elements outside the bound", check.outside, observed.size());
  } else if (const std::string_view why = WhyVacuous(expected); !why.empty()) {
    result.verdict = Verdict::kInconclusive;
    result.cause = why;
  } else if (expected.oracle.data<void>() != expected.native.data<void>() &&
             expected.native != observed) {
    const Check native = CheckAgainstBound(expected.native, expected);
    if (native.worst.ratio <= 1) return;
    result.verdict = Verdict::kReferenceWrong;
    result.cause =
        std::format("LibTorch is {:.3g} times the bound away from fp64", native.worst.ratio);
  }
}

void JudgeByDistance(const Tensor& observed, const reference::Expectation& expected,
                     ErrorStatistics& statistics, Comparison& result) {
  result.evidence = Evidence::kWeak;
  const ErrorStatistics native = Distance(expected.native, expected.oracle);
  const double unit = UnitRoundoff(observed.dtype());
  const double allowed_rms = kWeakFactor * std::max(native.rms_error, unit * native.rms_value);

  Element worst;
  for (int64_t i = 0; i < observed.size(); ++i) {
    const double x = observed.At(i);
    const double y = expected.oracle.At(i);
    const double libtorch = expected.native.At(i);
    const double bound =
        kWeakFactor * std::max({native.max_error, unit * native.rms_value, unit * std::abs(y)});
    if (x == y || x == libtorch || (std::isnan(x) && (std::isnan(y) || std::isnan(libtorch))))
      continue;
    const double ratio = std::fmin(std::abs(x - y) / bound, kLargestRatio);
    if (ratio > 1) ++statistics.outside;
    if (ratio > worst.ratio) worst = {ratio, i, bound};
  }
  const double ratio =
      std::max(worst.ratio, allowed_rms > 0 ? statistics.rms_error / allowed_rms : 0);
  result.worst = Describe(worst, observed, expected.oracle);
  if (ratio > 1 && !IsFloat(observed.dtype())) {
    result.verdict = Verdict::kInconclusive;
    result.cause = "the integers differ, and no bound says whether rounding may have tipped them";
    return;
  }
  result.ratio = ratio;
  if (ratio > 1) {
    result.verdict = Verdict::kDiverge;
    result.cause = std::format("its RMS error is {:.3g}, and LibTorch's own is {:.3g}",
                               statistics.rms_error, native.rms_error);
  } else if (allowed_rms > native.rms_value || WhyVacuous(expected).starts_with("every")) {
    result.verdict = Verdict::kInconclusive;
    result.cause = "LibTorch's own result is too far from fp64 to judge by";
  }
}

}  // namespace

ErrorStatistics Distance(const Tensor& x, const Tensor& oracle) {
  return WithElements(x, oracle, [count = x.size()](const auto* xs, const auto* ys) {
    double largest = 0;
    double errors = 0;
    double values = 0;
    for (int64_t i = 0; i < count; ++i) {
      const double error = Difference(xs[i], ys[i]);
      if (!std::isfinite(error)) continue;
      largest = std::max(largest, error);
      errors += error * error;
      values += static_cast<double>(ys[i]) * static_cast<double>(ys[i]);
    }
    const auto divisor = static_cast<double>(std::max<int64_t>(count, 1));
    return ErrorStatistics{.elements = count,
                           .max_error = largest,
                           .rms_error = std::sqrt(errors / divisor),
                           .rms_value = std::sqrt(values / divisor)};
  });
}

Comparison Compare(const Tensor& observed, const reference::Expectation& expected) {
  Comparison result = {.verdict = Verdict::kAgree, .evidence = Evidence::kObserved, .ratio = 0};
  if (observed.dtype() != expected.native.dtype() || observed.shape() != expected.native.shape()) {
    result.verdict = Verdict::kDiverge;
    result.ratio = kLargestRatio;
    result.cause = std::format("it is {}, and should be {}", difftest::Describe(observed),
                               difftest::Describe(expected.native));
  } else if (observed.size() > 0) {
    ErrorStatistics statistics = Distance(observed, expected.oracle);
    (expected.is_bounded ? JudgeByBound : JudgeByDistance)(observed, expected, statistics, result);
    result.statistics = statistics;
  }
  return result;
}

}  // namespace difftest::harness
