#pragma once

#include <string>
#include <string_view>

#include "ir/tensor.h"

// Files hold int4, uint4 and float4 two to a byte, the first in the low half. A Tensor holds them
// as i8, u8 and f8e4m3fn.
namespace difftest {

// `bytes` has to be long enough.
Tensor FromNibbles(std::string_view bytes, DType dtype, const Shape& shape);
std::string ToNibbles(const Tensor& x);

}  // namespace difftest
