#pragma once

#include <array>
#include <string_view>

#include "ir/dtype.h"

namespace difftest {

// As PyTorch spells them after "torch.", in the order of DType.
inline constexpr auto kTorchDTypeNames = std::to_array<std::string_view>(
    {"bool", "uint8", "int8", "int16", "int32", "int64", "uint16", "uint32", "uint64", "float16",
     "bfloat16", "float32", "float64"});
static_assert(kTorchDTypeNames.size() == static_cast<size_t>(DType::kF64) + 1);

}  // namespace difftest
