#include "ir/float_format.h"

#include <limits>

namespace difftest {
namespace {

using Specials = FloatFormat::Specials;

int SignBit(const FloatFormat& format) {
  return 1 << (format.exponent_bits + format.fraction_bits);
}

}  // namespace

double Decode(const FloatFormat& format, uint8_t code) {
  constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
  if (format.specials == Specials::kNegativeZero && code == SignBit(format)) return kNaN;
  const int one = 1 << format.fraction_bits;
  const int exponent = code % SignBit(format) / one;
  const int fraction = code % one;
  double size = exponent == 0 && !format.is_scale()
                    ? fraction * format.least_positive()
                    : (one + fraction) * PowerOfTwo(exponent - format.bias - format.fraction_bits);
  if (size > format.largest()) size = format.has_infinity() && fraction == 0 ? HUGE_VAL : kNaN;
  return code >= SignBit(format) ? -size : size;
}

uint8_t Encode(const FloatFormat& format, double x) {
  const double nearest = RoundTo(format, x);
  const int sign = std::signbit(nearest) && !format.is_scale() ? SignBit(format) : 0;
  const int one = 1 << format.fraction_bits;
  if (std::isnan(x)) {
    const bool has_own_code = format.has_infinity() || format.specials == Specials::kHighestCode;
    return has_own_code ? sign + SignBit(format) - 1 : SignBit(format);
  }
  if (std::isinf(nearest)) return sign + SignBit(format) - one;
  // A normal value's leading 1 carries into the exponent.
  const int exponent = std::ilogb(std::max(std::abs(nearest), format.least_normal())) + format.bias;
  const auto steps = static_cast<int>(std::abs(nearest) / (2 * format.HalfUlp(nearest)));
  return sign + (exponent - 1) * one + steps;
}

}  // namespace difftest
