#include "harness/explain/precision/closeness.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "harness/judge/parts.h"

namespace difftest::harness {
namespace {

constexpr int64_t kBatch = 512;

std::array<double, kBatch> Doubles(const Tensor& x, int64_t first, int64_t count) {
  std::array<double, kBatch> batch;
  VisitDType(x.dtype(), [&]<typename T> {
    std::ranges::transform(x.elements<T>().subspan(first, count), batch.begin(),
                           [](T y) { return ToDouble(y); });
  });
  return batch;
}

}  // namespace

void Closeness::Add(const Tensor& x, const Tensor& standard, double offset) {
  const double least_normal = FormatOf(IsHalf(x.dtype()) ? x.dtype() : DType::kF32).least_normal();
  const auto measure = [&](int64_t begin, int64_t end) {
    Closeness part;
    for (; begin < end; begin += kBatch) {
      const int64_t count = std::min(kBatch, end - begin);
      const std::array ours = Doubles(x, begin, count);
      const std::array theirs = Doubles(standard, begin, count);
      for (int64_t i = 0; i < count; ++i)
        part.Add(ours[i] - offset, theirs[i] - offset, least_normal);
    }
    return part;
  };
  for (const Closeness& part : InParts(x.size(), measure)) {
    standard_ += part.standard_;
    own_ += part.own_;
    error_ += part.error_;
    product_ += part.product_;
    vanished_ += part.vanished_;
    has_elements_ = true;
    overflowed_ |= part.overflowed_;
    differs_in_class_ |= part.differs_in_class_;
  }
}

inline void Closeness::Add(double x, double standard, double least_normal) {
  // A mask's huge negative numbers mean the same in each dtype.
  if (standard <= -1e30 && x <= -6e4) return;
  if (!std::isfinite(x) || !std::isfinite(standard)) {
    overflowed_ |= std::isfinite(standard);
    differs_in_class_ |= x != standard && !(std::isnan(x) && std::isnan(standard));
    return;
  }
  standard_ += standard * standard;
  own_ += x * x;
  error_ += (x - standard) * (x - standard);
  product_ += x * standard;
  const int has_vanished =
      static_cast<int>(x == 0) * static_cast<int>(std::abs(standard) < least_normal);
  vanished_ += has_vanished * standard * standard;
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
