#include "harness/judge/weak_bound.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace difftest::harness {
namespace {

// How many times LibTorch's largest error the subject may have. Summing K terms in order can cost
// about √K / 4 times more than summing them in blocks.
constexpr double kFactor = 16;

// In f64 the oracle is no finer than LibTorch, so their distance does not show how a long chain
// amplifies its roundings. This leaves room for that, and still tells one step in f32.
constexpr double kUnitOfF64 = 0x1p-40;

// Elements above this size, such as an attention mask's, are judged apart from the others and in
// proportion to themselves. Otherwise their rounding would hide any error in the rest.
double OutlierSize(const Tensor& oracle) {
  constexpr double kSpread = 1 << 14;
  std::vector<double> sizes;
  for (int64_t i = 0; i < oracle.size(); ++i) {
    if (std::isnormal(oracle.At(i))) sizes.push_back(std::abs(oracle.At(i)));
  }
  if (sizes.empty()) return 0;
  const auto tenth = sizes.begin() + std::ssize(sizes) / 10;
  std::ranges::nth_element(sizes, tenth);
  return *tenth * kSpread;
}

}  // namespace

reference::Expectation WithWeakBound(reference::Expectation expected) {
  const Tensor& oracle = expected.oracle;
  const DType dtype = expected.native.dtype();
  const double unit = dtype == DType::kF64 ? kUnitOfF64 : UnitRoundoff(dtype);
  const double outlier_size = OutlierSize(oracle);
  double absolute = 0;
  double relative = unit;
  for (int64_t i = 0; i < oracle.size(); ++i) {
    const double size = std::abs(oracle.At(i));
    const double error = std::abs(expected.native.At(i) - oracle.At(i));
    if (!std::isfinite(error)) continue;
    if (size > outlier_size) {
      relative = std::max(relative, error / size);
    } else {
      absolute = std::max({absolute, error, unit * size});
    }
  }

  const Tensor bound(DType::kF64, oracle.shape());
  for (int64_t i = 0; i < oracle.size(); ++i) {
    const double y = oracle.At(i);
    const double native = expected.native.At(i);
    double& allowed = bound.data<double>()[i];
    if (std::isfinite(y) && std::isfinite(native)) {
      allowed =
          kFactor * std::max(absolute, std::abs(y) > outlier_size ? relative * std::abs(y) : 0);
      if (expected.bound.defined()) allowed = std::max(allowed, expected.bound.At(i));
    } else {  // If only one of them overflowed, either may be right.
      allowed = y == native || (std::isnan(y) && std::isnan(native))
                    ? 0
                    : std::numeric_limits<double>::infinity();
    }
  }
  expected.bound = bound;
  return expected;
}

}  // namespace difftest::harness
