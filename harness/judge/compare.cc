#include "harness/judge/compare.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <tuple>
#include <type_traits>

#include "harness/judge/ensemble.h"
#include "harness/judge/parts.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// Once an element has failed its replay the verdict is settled. More are replayed only to find the
// worst one.
constexpr int kReplaysAfterFailure = 64;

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
    return std::abs(ToDouble(x) - ToDouble(y));
  }
}

// The element's error over its bound: above 1 exactly if it is not acceptable.
template <typename T, typename Oracle>
double RatioOf(T element, Oracle oracle, double bound, DType dtype) {
  const double error = Difference(element, oracle);
  if (!std::isfinite(bound)) return 0;
  if constexpr (std::is_integral_v<T>) {
    return error <= bound && error > 0 ? error / bound : error / (bound + 0.5);
  } else {
    const double x = ToDouble(element);
    const double y = ToDouble(oracle);
    if (std::isnan(x) || std::isnan(y)) return std::isnan(x) && std::isnan(y) ? 0 : kLargestRatio;
    // Rounding the ends, in place of adding an ulp, is what exposes a store that truncates.
    const double low = RoundTo(dtype, y - bound);
    const double high = RoundTo(dtype, y + bound);
    const double allowed = std::max(bound, std::abs((x > y ? high : low) - y));
    const double unit = UnitRoundoff(dtype);
    if (low <= x && x <= high) {
      if (bound == 0 || !std::isfinite(error)) return 0;
      // In f16 and bf16 some element is always at the end of its interval, just by being stored.
      // Only the error beyond that says how near a right op comes to its bound.
      return IsHalf(dtype) ? std::clamp((error - FormatOf(dtype).HalfUlp(x)) / bound, 0.0, 1.0)
                           : std::min(error / allowed, 1.0);
    }
    const double least = IsHalf(dtype) ? FormatOf(dtype).HalfUlp(y) : 0;
    const double ratio =
        error / std::max(least, allowed > 0 ? allowed : unit * std::max(std::abs(x), std::abs(y)));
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

struct Scan {
  Element worst;  // Of those inside their bounds.
  std::vector<Element> outside = {};
};

// Ratios up to `least_ratio` are of no interest.
template <typename T, typename Oracle>
Scan ScanElements(const T* x, const Oracle* y, const double* bounds, DType dtype,
                  double least_ratio, int64_t begin, int64_t end) {
  const FloatFormat format = FormatOf(AnyHalf<T> ? dtype : DType::kF32);
  Scan scan;
  for (int64_t i = begin; i < end; ++i) {
    const double bound = bounds != nullptr ? bounds[i] : 0;
    const double error = Difference(x[i], y[i]);
    // Nearly all leave here.
    if (AnyHalf<T> && error < format.HalfUlp(ToDouble(y[i]))) continue;
    if (error <= least_ratio * bound) continue;
    const Element element = {RatioOf(x[i], y[i], bound, dtype), i, bound};
    if (element.ratio > 1) {
      scan.outside.push_back(element);
    } else if (element.ratio > least_ratio) {
      scan.worst = element;
      least_ratio = element.ratio;
    }
  }
  return scan;
}

template <typename T, typename Oracle>
Check CheckElements(const T* x, const Oracle* y, const reference::Expectation& expected,
                    double least_ratio) {
  const auto* bounds = expected.bound.data<const double>();
  const DType dtype = expected.native.dtype();
  Element worst = {.bound = bounds != nullptr ? bounds[0] : 0};
  std::vector<Element> outside;
  std::vector<Scan> scans = InParts(expected.native.size(), [&](int64_t begin, int64_t end) {
    return ScanElements(x, y, bounds, dtype, least_ratio, begin, end);
  });
  outside.reserve(std::transform_reduce(scans.begin(), scans.end(), size_t{0}, std::plus(),
                                        [](const Scan& scan) { return scan.outside.size(); }));
  for (const Scan& scan : scans) {
    if (scan.worst.ratio > worst.ratio) worst = scan.worst;
    outside.insert(outside.end(), scan.outside.begin(), scan.outside.end());
  }

  scans.clear();
  // The worst comes first. Few are looked at once one has failed, so they are not all sorted.
  const auto is_better = [](const Element& a, const Element& b) {
    return std::tie(a.ratio, b.index) < std::tie(b.ratio, a.index);
  };
  std::ranges::make_heap(outside, is_better);
  Check check = {worst, std::ssize(outside)};
  for (int late_replays = 0; !outside.empty(); outside.pop_back()) {
    std::ranges::pop_heap(outside, is_better);
    Element element = outside.back();
    if (check.worst.ratio > 1 &&
        (element.ratio <= check.worst.ratio || ++late_replays > kReplaysAfterFailure))
      break;
    if (expected.replay) {
      element.bound = std::max(element.bound, expected.replay(element.index));
      element.ratio = RatioOf(x[element.index], y[element.index], element.bound, dtype);
    }
    if (element.ratio <= 1) --check.outside;
    if (element.ratio > check.worst.ratio) check.worst = element;
  }
  return check;
}

Check CheckAgainstBound(const Tensor& x, const reference::Expectation& expected,
                        double least_ratio = 0) {
  return WithElements(x, expected.oracle, [&](const auto* xs, const auto* ys) {
    return CheckElements(xs, ys, expected, least_ratio);
  });
}

WorstElement AsWorst(const Element& element, const Tensor& observed, const Tensor& oracle) {
  return {IndexAt(observed.shape(), element.index), observed.At(element.index),
          oracle.At(element.index),
          ShownBound(observed.dtype(), oracle.At(element.index), element.bound), element.ratio};
}

Comparison JudgeByBound(const Tensor& observed, const reference::Expectation& expected) {
  const Check check = !expected.bound.defined() && observed == expected.oracle
                          ? Check()
                          : CheckAgainstBound(observed, expected);
  ErrorStatistics statistics = Distance(observed, expected.oracle);
  statistics.outside = check.outside;
  Comparison result = {.verdict = Verdict::kAgree,
                       .evidence = Evidence::kObserved,
                       .ratio = check.worst.ratio,
                       .worst = AsWorst(check.worst, observed, expected.oracle),
                       .statistics = statistics};
  if (check.worst.ratio > 1) {
    result.verdict = Verdict::kDiverge;
    result.cause = Format("{} of {} elements outside the bound", check.outside, observed.size());
  } else {
    MeasureResolution(observed, expected, result);
  }
  return result;
}

// `native_ratio` gives that of LibTorch's own result.
Comparison Concluded(Comparison result, const std::function<double()>& native_ratio) {
  if (result.verdict != Verdict::kAgree) {
    result.resolution.reset();
  } else if (result.cause = WhyInconclusive(result); !result.cause.empty()) {
    result.verdict = Verdict::kInconclusive;
  } else if (const double ratio = native_ratio(); ratio > 1) {
    result.verdict = Verdict::kReferenceWrong;
    result.cause = Format("LibTorch is {:.3g} times the bound away from fp64", ratio);
  }
  return result;
}

Comparison CompareValues(const Tensor& observed, const reference::Expectation& expected,
                         double resolution) {
  const bool is_libtorchs =
      expected.oracle.data<void>() == expected.native.data<void>() || expected.native == observed;
  const auto native_by_bound = [&] {
    return is_libtorchs ? 0 : CheckAgainstBound(expected.native, expected, 1).worst.ratio;
  };
  Comparison derived = {.evidence = Evidence::kWeak};
  bool is_conclusive = false;
  if (expected.is_bounded) {
    derived = JudgeByBound(observed, expected);
    const ErrorStatistics errors = derived.statistics.value_or(ErrorStatistics());
    is_conclusive = WhyInconclusive(derived).empty();
    if (derived.verdict == Verdict::kDiverge || !expected.rerun ||
        (derived.resolution < resolution && errors.unchecked == 0 &&
         IsAsNearAsLibTorch(observed, expected, errors)))
      return Concluded(derived, native_by_bound);
  }
  const std::optional<Ensemble> ensemble = Ensemble::Of(expected);
  if (!ensemble) {
    if (expected.is_bounded) return Concluded(derived, native_by_bound);
    derived.cause =
        "it has no bound, and rounding changes a shape or an index too much to rerun it";
    return derived;
  }
  const Comparison estimated = ensemble->Judge(observed);
  // Indices that the bound leaves open, or elements so far off that it must be wide there.
  const bool adds_doubt = estimated.verdict == Verdict::kInconclusive
                              ? derived.statistics.value_or(ErrorStatistics()).unchecked > 0
                              : estimated.statistics.value_or(ErrorStatistics()).wild > 0;
  if (is_conclusive && estimated.verdict != Verdict::kDiverge && !adds_doubt) {
    if (derived.statistics && estimated.statistics) {
      derived.statistics->unchecked =
          std::min(derived.statistics->unchecked, estimated.statistics->unchecked);
    }
    derived.resolution = std::min(derived.resolution, estimated.resolution);
    return Concluded(derived, native_by_bound);
  }
  return Concluded(estimated, [&] {
    return is_libtorchs ? 0 : ensemble->Judge(expected.native).ratio.value_or(0);
  });
}

}  // namespace

double ShownBound(DType dtype, double oracle, double bound) {
  return IsHalf(dtype) && std::isnormal(oracle) && bound > 0
             ? std::max(bound, FormatOf(dtype).HalfUlp(oracle))
             : bound;
}

std::vector<double> Ratios(const Tensor& observed, const reference::Expectation& expected) {
  std::vector<double> ratios(observed.size());
  const auto* bounds = expected.bound.data<const double>();
  WithElements(observed, expected.oracle, [&](const auto* x, const auto* y) {
    for (size_t i = 0; i < ratios.size(); ++i)
      ratios[i] = RatioOf(x[i], y[i], bounds != nullptr ? bounds[i] : 0, observed.dtype());
  });
  return ratios;
}

reference::Expectation WithTolerance(reference::Expectation expected,
                                     const reference::Tolerance& tolerance, bool keeps_bound) {
  const Tensor bound(DType::kF64, expected.oracle.shape());
  const Tensor slack(DType::kF64, expected.oracle.shape());
  for (int64_t i = 0; i < bound.size(); ++i) {
    const double size = std::abs(expected.oracle.At(i));
    const double plain = tolerance.atol + (std::isfinite(size) ? tolerance.rtol * size : 0);
    slack.Set(i, plain);
    const double derived = expected.bound.defined() ? expected.bound.At(i) : 0;
    // Where PyTorch leaves the result undefined, no tolerance makes it defined.
    bound.Set(i, keeps_bound || !std::isfinite(derived) ? std::max(plain, derived) : plain);
  }
  if (!keeps_bound) return {expected.native, expected.oracle, bound};
  expected.bound = bound;
  expected.slack = slack;
  return expected;
}

reference::Expectation WithEnsembleBound(reference::Expectation expected) {
  const std::optional<Ensemble> ensemble = Ensemble::Of(expected);
  const Tensor bound =
      ensemble ? ensemble->Bound() : Tensor::Full(DType::kF64, expected.oracle.shape(), HUGE_VAL);
  for (int64_t i = 0; expected.is_bounded && i < bound.size(); ++i)
    bound.Set(i, std::min(bound.At(i), expected.bound.defined() ? expected.bound.At(i) : 0));
  return {std::move(expected.native), std::move(expected.oracle), bound};
}

Tensor Widened(const Tensor& x) {
  if (!IsFloat(x.dtype()) || x.dtype() == DType::kF64) return x;
  Tensor wide(DType::kF64, x.shape());
  VisitDType(x.dtype(), [&]<typename T> {
    std::ranges::transform(x.elements<T>(), wide.data<double>(), [](T y) { return ToDouble(y); });
  });
  return wide;
}

ErrorStatistics Distance(const Tensor& x, const Tensor& oracle) {
  struct Sums {
    double largest = 0;
    double errors = 0;
    double values = 0;
    double products = 0;
  };
  const auto parts = WithElements(x, oracle, [count = x.size()](const auto* xs, const auto* ys) {
    return InParts(count, [=](int64_t begin, int64_t end) {
      Sums sums;
      for (int64_t i = begin; i < end; ++i) {
        const double error = Difference(xs[i], ys[i]);
        if (!std::isfinite(error)) continue;
        sums.largest = std::max(sums.largest, error);
        sums.errors += error * error;
        sums.values += ToDouble(ys[i]) * ToDouble(ys[i]);
        sums.products += (ToDouble(xs[i]) - ToDouble(ys[i])) * ToDouble(ys[i]);
      }
      return sums;
    });
  });
  Sums all;
  for (const Sums& part : parts) {
    all = {std::max(all.largest, part.largest), all.errors + part.errors, all.values + part.values,
           all.products + part.products};
  }
  const auto divisor = static_cast<double>(std::max<int64_t>(x.size(), 1));
  return {.elements = x.size(),
          .max_error = all.largest,
          .rms_error = std::sqrt(all.errors / divisor),
          .rms_value = std::sqrt(all.values / divisor),
          .gain = all.values > 0 ? all.products / all.values : 0};
}

Comparison Compare(const Tensor& observed, const reference::Expectation& expected,
                   double resolution) {
  Comparison result = {.verdict = Verdict::kAgree, .evidence = Evidence::kObserved, .ratio = 0};
  if (observed.dtype() != expected.native.dtype() || observed.shape() != expected.native.shape()) {
    result.verdict = Verdict::kDiverge;
    result.ratio = kLargestRatio;
    result.symptom =
        observed.shape() == expected.native.shape() ? Symptom::kDType : Symptom::kShape;
    result.cause =
        Format("it is {}, and should be {}", Describe(observed), Describe(expected.native));
  } else if (observed.size() > 0) {
    const std::optional<size_t> axis = expected.unordered_axis;
    return CompareValues(
        axis ? Arranged(observed, OrderOf(expected.oracle, observed, *axis)) : observed, expected,
        resolution);
  }
  return result;
}

}  // namespace difftest::harness
