#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "ir/float_format.h"

namespace difftest {

// clang-format off
enum class DType : uint8_t {
  kBool, kU8, kI8, kI16, kI32, kI64, kU16, kU32, kU64, kF16, kBF16, kF32, kF64,
  kF8E4M3Fn, kF8E4M3Fnuz, kF8E5M2, kF8E5M2Fnuz, kF8E8M0
};
// clang-format on
inline constexpr size_t kDTypeCount = static_cast<size_t>(DType::kF8E8M0) + 1;

constexpr bool IsFloat(DType dtype) { return dtype >= DType::kF16; }

// Engines compute these in f32, and may or may not round a value that nobody sees.
constexpr bool IsHalf(DType dtype) { return dtype == DType::kF16 || dtype == DType::kBF16; }

// These hold codes, as quantized integers do: a cast to one is a step that no engine may skip.
constexpr bool IsFloat8(DType dtype) { return dtype >= DType::kF8E4M3Fn; }

// Of a float dtype. Float4 is kept as f8e4m3fn with 4 `bits`, as int4 is kept as i8.
constexpr FloatFormat FormatOf(DType dtype, int bits = 0) {
  constexpr std::array kFormats = {formats::kF16,  formats::kBF16,     formats::kF32,
                                   formats::kF64,  formats::kE4M3Fn,   formats::kE4M3Fnuz,
                                   formats::kE5M2, formats::kE5M2Fnuz, formats::kE8M0};
  return bits == 4 ? formats::kE2M1
                   : kFormats.at(static_cast<size_t>(dtype) - static_cast<size_t>(DType::kF16));
}

using Float16 = _Float16;
using BFloat16 = __bf16;

template <DType kOwnDType>
struct Float8 {
  static constexpr DType kDType = kOwnDType;

  Float8() = default;
  explicit Float8(double x) : code(Encode(FormatOf(kDType), x)) {}

  uint8_t code;
};

template <typename T>
concept AnyHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;
template <typename T>
concept AnyFloat8 = std::is_same_v<T, Float8<T::kDType>>;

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
    case DType::kF8E4M3Fn:   return visit.template operator()<Float8<DType::kF8E4M3Fn>>();
    case DType::kF8E4M3Fnuz: return visit.template operator()<Float8<DType::kF8E4M3Fnuz>>();
    case DType::kF8E5M2:     return visit.template operator()<Float8<DType::kF8E5M2>>();
    case DType::kF8E5M2Fnuz: return visit.template operator()<Float8<DType::kF8E5M2Fnuz>>();
    case DType::kF8E8M0:     return visit.template operator()<Float8<DType::kF8E8M0>>();
  }
  // clang-format on
  return visit.template operator()<double>();
}

inline size_t SizeOf(DType dtype) {
  return VisitDType(dtype, []<typename T> { return sizeof(T); });
}

// An element's value. The compiler's own conversion of the half types is a slow library call.
template <typename T>
double ToDouble(T element) {
  return static_cast<double>(element);
}
template <DType kDType>
double ToDouble(Float8<kDType> element) {
  return Decode(FormatOf(kDType), element.code);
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

// The nearest value of a float dtype. The half formats are named so that their constants fold.
inline double RoundTo(DType dtype, double x) {
  if (dtype == DType::kF16) return RoundTo(formats::kF16, x);
  if (dtype == DType::kBF16) return RoundTo(formats::kBF16, x);
  if (IsFloat8(dtype)) return RoundTo(FormatOf(dtype), x);
  return dtype == DType::kF32 ? static_cast<float>(x) : x;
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

// Zero for integers.
constexpr double UnitRoundoff(DType dtype) {
  return IsFloat(dtype) ? FormatOf(dtype).unit_roundoff() : 0;
}

struct Range {
  double lowest = 0;
  double highest = 0;
};

// The finite values of a dtype; or of a type that uses only `bits` of it, if that is not 0.
Range RangeOf(DType dtype, int bits = 0);

}  // namespace difftest
