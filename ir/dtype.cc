#include "ir/dtype.h"

#include <array>
#include <cmath>
#include <limits>

namespace difftest {

std::string_view Name(DType dtype) {
  static constexpr std::array kNames = {"bool", "u8",  "i8",  "i16",  "i32", "i64", "u16",
                                        "u32",  "u64", "f16", "bf16", "f32", "f64"};
  return kNames.at(static_cast<size_t>(dtype));
}

std::vector<std::string> DTypeNames() {
  std::vector<std::string> names;
  for (size_t i = 0; i < kDTypeCount; ++i) names.emplace_back(Name(static_cast<DType>(i)));
  return names;
}

std::optional<DType> FindDType(std::string_view name) {
  for (size_t i = 0; i < kDTypeCount; ++i) {
    if (Name(static_cast<DType>(i)) == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

double LeastNormal(DType dtype) {
  if (dtype == DType::kF16) return 0x1p-14;
  return dtype == DType::kF64 ? 0x1p-1022 : 0x1p-126;
}

double UnitRoundoff(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::kF16:  return 0x1p-11;
    case DType::kBF16: return 0x1p-8;
    case DType::kF32:  return 0x1p-24;
    case DType::kF64:  return 0x1p-53;
    default:           return 0;
  }
  // clang-format on
}

Range RangeOf(DType dtype, int bits) {
  if (dtype == DType::kBool) return {0, 1};
  if (IsFloat(dtype)) {
    const double largest =
        dtype == DType::kF64 ? std::numeric_limits<double>::max()
                             : std::ldexp(1 - UnitRoundoff(dtype), dtype == DType::kF16 ? 16 : 128);
    return {-largest, largest};
  }
  const double count = std::ldexp(1.0, bits > 0 ? bits : 8 * static_cast<int>(SizeOf(dtype)));
  const bool is_signed = dtype >= DType::kI8 && dtype <= DType::kI64;
  return is_signed ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
}

}  // namespace difftest
