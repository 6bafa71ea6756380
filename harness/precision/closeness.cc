#include "harness/precision/closeness.h"

#include <algorithm>
#include <cmath>

#include "harness/judge/compare.h"

namespace difftest::harness {
namespace {

Tensor AsDoubles(const Tensor& x) {
  if (IsFloat(x.dtype())) return Widened(x);
  Tensor y(DType::kF64, x.shape());
  for (int64_t i = 0; double& element : y.elements<double>()) element = x.At(i++);
  return y;
}

}  // namespace

void Closeness::Add(const Tensor& x, const Tensor& standard, double offset) {
  const double least_normal = x.dtype() == DType::kF16 ? 0x1p-14 : 0x1p-126;
  const Tensor ours = AsDoubles(x);
  const Tensor theirs = AsDoubles(standard);
  has_elements_ |= x.size() > 0;
  for (int64_t i = 0; i < x.size(); ++i) {
    const double a = ours.data<double>()[i] - offset;
    const double b = theirs.data<double>()[i] - offset;
    // A mask's huge negative numbers mean the same in each dtype.
    if (b <= -1e30 && a <= -6e4) continue;
    if (!std::isfinite(a) || !std::isfinite(b)) {
      overflowed_ |= std::isfinite(b);
      differs_in_class_ |= a != b && !(std::isnan(a) && std::isnan(b));
      continue;
    }
    standard_ += b * b;
    own_ += a * a;
    error_ += (a - b) * (a - b);
    product_ += a * b;
    vanished_ += a == 0 && std::abs(b) < least_normal ? b * b : 0;
  }
}

double Closeness::noise() const {
  if (differs_in_class_) return HUGE_VAL;
  return error_ == 0 ? 0 : error_ / standard_;
}

double Closeness::sqnr_db() const { return Decibels(noise()); }

double Closeness::cosine() const {
  if (differs_in_class_) return NAN;
  if (error_ == 0) return 1;
  return product_ == 0 ? 0
                       : std::clamp(product_ / std::sqrt(own_) / std::sqrt(standard_), -1.0, 1.0);
}

double Decibels(double noise) { return -10 * std::log10(noise); }

}  // namespace difftest::harness
