#include "ir/dtype.h"

#include <array>

namespace difftest {

std::string_view Name(DType dtype) {
  static constexpr std::array kNames = {"bool", "u8",  "i8",   "i16", "i32",
                                        "i64",  "f16", "bf16", "f32", "f64"};
  return kNames.at(static_cast<size_t>(dtype));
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

}  // namespace difftest
