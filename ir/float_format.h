#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace difftest {

// 2 to that power, for any that a normal double has.
constexpr double PowerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

// The largest power of two that is not above |x|. It is 0 below the normal doubles.
constexpr double Binade(double x) {
  return std::bit_cast<double>(std::bit_cast<uint64_t>(x) << 1 >> 53 << 52);
}

// All that tells one binary floating-point format from another.
struct FloatFormat {
  enum class Specials : uint8_t {
    kIeee,          // The highest exponent is for infinities and NaNs.
    kHighestCode,   // That is NaN, and there is no infinity.
    kNegativeZero,  // Its code is the one NaN, and there is no infinity.
    kNone,
  };

  int exponent_bits;
  int fraction_bits;
  int bias;
  Specials specials = Specials::kIeee;

  // Without a fraction it holds only scales, and has no sign, no zero and no subnormals.
  constexpr bool is_scale() const { return fraction_bits == 0; }
  constexpr bool has_infinity() const { return specials == Specials::kIeee; }
  // The gap between 1 and the next value, halved.
  constexpr double unit_roundoff() const { return PowerOfTwo(-1 - fraction_bits); }
  // Below it, precision is lost.
  constexpr double least_normal() const { return PowerOfTwo((is_scale() ? 0 : 1) - bias); }
  constexpr double least_positive() const { return least_normal() * 2 * unit_roundoff(); }
  constexpr double largest() const {
    const bool ends_in_nan = specials == Specials::kHighestCode;
    const bool lacks_top = has_infinity() || (ends_in_nan && is_scale());
    const double steps_short = ends_in_nan && !is_scale() ? 2 : 1;
    return (2 - steps_short * 2 * unit_roundoff()) *
           PowerOfTwo((1 << exponent_bits) - (lacks_top ? 2 : 1) - bias);
  }
  // Whether each finite value of `other` is one of this format's.
  constexpr bool Holds(const FloatFormat& other) const {
    return fraction_bits >= other.fraction_bits && largest() >= other.largest() &&
           least_positive() <= other.least_positive() && (has_infinity() || !other.has_infinity());
  }
  // Half of the gap between the values around `x`.
  constexpr double HalfUlp(double x) const {
    return std::max(Binade(x), least_normal()) * unit_roundoff();
  }

  bool operator==(const FloatFormat&) const = default;
};

namespace formats {
using enum FloatFormat::Specials;
// clang-format off
inline constexpr FloatFormat kF64      = {11, 52, 1023};
inline constexpr FloatFormat kF32      = { 8, 23,  127};
inline constexpr FloatFormat kTf32     = { 8, 10,  127};
inline constexpr FloatFormat kBF16     = { 8,  7,  127};
inline constexpr FloatFormat kF16      = { 5, 10,   15};
inline constexpr FloatFormat kE5M2     = { 5,  2,   15};
inline constexpr FloatFormat kE5M2Fnuz = { 5,  2,   16, kNegativeZero};
inline constexpr FloatFormat kE4M3Fn   = { 4,  3,    7, kHighestCode};
inline constexpr FloatFormat kE4M3Fnuz = { 4,  3,    8, kNegativeZero};
inline constexpr FloatFormat kE8M0     = { 8,  0,  127, kHighestCode};
inline constexpr FloatFormat kE2M1     = { 2,  1,    1, kNone};
// clang-format on
}  // namespace formats

// The nearest value of a format narrower than f64, ties to even. Past its range that is infinity,
// or the largest value if it has none.
inline double RoundTo(const FloatFormat& format, double x) {
  const double least = format.is_scale() ? format.least_normal() : 0;
  const double size = std::clamp(std::abs(x), least, 2 * format.largest());
  // Beside this much larger number, the sum keeps just the bits that the format has.
  const double large = format.HalfUlp(size) * 0x1p53;
  double nearest = size + large - large;
  if (nearest > format.largest()) nearest = format.has_infinity() ? HUGE_VAL : format.largest();
  const bool lacks_sign = format.is_scale() ||
                          (nearest == 0 && format.specials == FloatFormat::Specials::kNegativeZero);
  return lacks_sign ? nearest : std::copysign(nearest, x);
}

// Between a value and its code, in a format of 8 bits or fewer. One without a NaN gives −0 for it.
double Decode(const FloatFormat& format, uint8_t code);
uint8_t Encode(const FloatFormat& format, double x);

}  // namespace difftest
