#pragma once

#include <string>
#include <string_view>

#include "ir/tensor.h"
#include "ir/type.h"

namespace difftest {

// "2x3x97x131". Throws InputError.
Shape ParseShape(std::string_view text);

// An argument of that type, as iree-run-module's --input spells it: `@x.npy`, `2x3xf32=0.5`,
// `2x2xi32=[1 2][3 4]`, `4xf32=@x.bin`, `4xf32` for zeros, or a bare number. Throws InputError.
Tensor ReadSpelledInput(const std::string& text, const Type& type);

}  // namespace difftest
