#include "ir/dtype.h"

#include <array>
#include <cmath>

namespace difftest {

std::string_view Name(DType dtype) {
  static constexpr std::array<std::string_view, kDTypeCount> kNames = {
      "bool", "u8",   "i8",  "i16", "i32",      "i64",        "u16",    "u32",        "u64",
      "f16",  "bf16", "f32", "f64", "f8e4m3fn", "f8e4m3fnuz", "f8e5m2", "f8e5m2fnuz", "f8e8m0"};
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

Range RangeOf(DType dtype, int bits) {
  if (dtype == DType::kBool) return {0, 1};
  if (IsFloat(dtype)) {
    const FloatFormat format = FormatOf(dtype, bits);
    return {format.is_scale() ? format.least_positive() : -format.largest(), format.largest()};
  }
  const double count = std::ldexp(1.0, bits > 0 ? bits : 8 * static_cast<int>(SizeOf(dtype)));
  const bool is_signed = dtype >= DType::kI8 && dtype <= DType::kI64;
  return is_signed ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
}

}  // namespace difftest
