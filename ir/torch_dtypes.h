#pragma once

#include <array>
#include <string_view>

#include "ir/dtype.h"

namespace difftest {

// As PyTorch spells them after "torch.", in the order of DType.
inline constexpr auto kTorchDTypeNames = std::to_array<std::string_view>(
    {"bool", "uint8", "int8", "int16", "int32", "int64", "uint16", "uint32", "uint64", "float16",
     "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2",
     "float8_e5m2fnuz", "float8_e8m0fnu"});
static_assert(kTorchDTypeNames.size() == kDTypeCount);

// ATen's number for it.
constexpr int64_t ScalarTypeCode(DType dtype) {
  constexpr std::array<int64_t, kDTypeCount> kCodes = {11, 0,  1, 2, 3,  4,  27, 28, 29,
                                                       5,  15, 6, 7, 24, 26, 23, 25, 44};
  return kCodes.at(static_cast<size_t>(dtype));
}

constexpr std::optional<DType> FindScalarType(int64_t code) {
  for (size_t i = 0; i < kDTypeCount; ++i) {
    if (ScalarTypeCode(static_cast<DType>(i)) == code) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace difftest
