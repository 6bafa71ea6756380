#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace difftest {

enum class DType : uint8_t { kBool, kU8, kI8, kI16, kI32, kI64, kF16, kBF16, kF32, kF64 };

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

// "bool", "u8", "i64", "bf16" and so on.
std::string_view Name(DType dtype);

// The gap between 1 and the next float, halved. Zero for integers.
double UnitRoundoff(DType dtype);

}  // namespace difftest
