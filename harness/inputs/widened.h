#pragma once

#include "ir/tensor.h"

namespace difftest::harness {

// A file may hold a tensor in a wider dtype than it was computed in, as numpy has to for bf16; or
// hold the bits of f16 or bf16 as 16-bit integers. This gives it in `dtype` if that loses nothing,
// and else as it is.
Tensor AsComputed(const Tensor& stored, DType dtype);

// The same, and it also widens half precision to f32.
Tensor Losslessly(const Tensor& stored, DType dtype);

}  // namespace difftest::harness
