#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace difftest {

// clang-format off
enum class DType : uint8_t {
  kBool, kU8, kI8, kI16, kI32, kI64, kU16, kU32, kU64, kF16, kBF16, kF32, kF64
};
// clang-format on
inline constexpr size_t kDTypeCount = static_cast<size_t>(DType::kF64) + 1;

using Float16 = _Float16;
using BFloat16 = __bf16;

// Calls `visit.operator()<T>()` with the C++ type of the dtype's elements.
template <typename Visitor>
decltype(auto) VisitDType(DType dtype, const Visitor& visit) {
  // clang-format off
  switch (dtype) {
    case DType::kBool: return visit.template operator()<bool>();
    case DType::kU8:   return visit.template operator()<uint8_t>();
    case DType::kI8:   return visit.template operator()<int8_t>();
    case DType::kI16:  return visit.template operator()<int16_t>();
    case DType::kI32:  return visit.template operator()<int32_t>();
    case DType::kI64:  return visit.template operator()<int64_t>();
    case DType::kU16:  return visit.template operator()<uint16_t>();
    case DType::kU32:  return visit.template operator()<uint32_t>();
    case DType::kU64:  return visit.template operator()<uint64_t>();
    case DType::kF16:  return visit.template operator()<Float16>();
    case DType::kBF16: return visit.template operator()<BFloat16>();
    case DType::kF32:  return visit.template operator()<float>();
    case DType::kF64:  break;
  }
  // clang-format on
  return visit.template operator()<double>();
}

inline size_t SizeOf(DType dtype) {
  return VisitDType(dtype, []<typename T> { return sizeof(T); });
}

inline bool IsFloat(DType dtype) { return dtype >= DType::kF16; }

inline bool IsHalf(DType dtype) { return dtype == DType::kF16 || dtype == DType::kBF16; }

// An element's value. The compiler's own conversion of the half types is a slow library call.
template <typename T>
double ToDouble(T element) {
  return static_cast<double>(element);
}
inline double ToDouble(BFloat16 element) {
  return std::bit_cast<float>(uint32_t{std::bit_cast<uint16_t>(element)} << 16);
}
inline double ToDouble(Float16 element) {
  const uint64_t bits = std::bit_cast<uint16_t>(element);
  const uint64_t size = bits & 0x7FFF;
  if (size >= 0x7C00) return static_cast<double>(element);
  // Zeros come at random after a ReLU, so this has no branch for them.
  const uint64_t shift = ((size >> 10) | static_cast<uint64_t>(size < 0x400)) - 1;
  const auto significand = static_cast<int64_t>(size - (shift << 10));
  return static_cast<double>(significand) *
         std::bit_cast<double>((bits >> 15 << 63) | (shift + 999) << 52);
}

// The nearest value of a float dtype, ties to even; infinity past its range.
inline double RoundTo(DType dtype, double x) {
  if (!IsHalf(dtype)) return dtype == DType::kF32 ? static_cast<float>(x) : x;
  const bool is_f16 = dtype == DType::kF16;
  const double size = std::abs(x);
  if (size >= (is_f16 ? 0x1.FFEp15 : 0x1.FFp127)) return std::copysign(HUGE_VAL, x);
  // Beside this much larger number, the sum keeps just the bits that the dtype has.
  const auto binade = std::bit_cast<double>(std::bit_cast<uint64_t>(size) >> 52 << 52);
  const double large =
      is_f16 ? std::max(binade, 0x1p-14) * 0x1p42 : std::max(binade, 0x1p-126) * 0x1p45;
  return std::copysign(size + large - large, x);
}

// The element nearest to `x`, which has to be in range for an integer type.
template <typename T>
T FromDouble(double x) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    const auto wide = static_cast<float>(RoundTo(DType::kBF16, x));
    return std::bit_cast<T>(static_cast<uint16_t>(std::bit_cast<uint32_t>(wide) >> 16));
  } else if constexpr (std::is_same_v<T, Float16>) {
    const double size = std::abs(RoundTo(DType::kF16, x));
    if (!std::isfinite(size)) return static_cast<T>(x);
    // Scaled so, a double has the same exponent field as the f16, or else is a whole number.
    const uint64_t bits = size < 0x1p-14 ? static_cast<uint64_t>(size * 0x1p24)
                                         : std::bit_cast<uint64_t>(size * 0x1p-1008) >> 42;
    return std::bit_cast<T>(static_cast<uint16_t>(bits | (std::signbit(x) ? 0x8000 : 0)));
  } else {
    return static_cast<T>(x);
  }
}

// "bool", "u8", "i64", "bf16" and so on.
std::string_view Name(DType dtype);

// Of all dtypes, in order.
std::vector<std::string> DTypeNames();
std::optional<DType> FindDType(std::string_view name);

// Of a float. Below it, precision is lost.
double LeastNormal(DType dtype);

// The gap between 1 and the next float, halved. Zero for integers.
double UnitRoundoff(DType dtype);

struct Range {
  double lowest = 0;
  double highest = 0;
};

// The finite values of a dtype; or of an integer that uses only `bits` of it, if that is not 0.
Range RangeOf(DType dtype, int bits = 0);

}  // namespace difftest
