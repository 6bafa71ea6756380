#pragma once

#include <vector>

#include "ir/tensor.h"
#include "reference/reference.h"

namespace difftest::harness {

// The same model with `dtype` wherever it has f32, f16 or bf16: in its types, its constants and
// its casts. The largest float, with which models mask, becomes the largest of `dtype`.
Program Retype(const Program& program, DType dtype);

// Jobs of one program, with their data, for what Retype() made of it.
std::vector<reference::Job> Retype(const std::vector<reference::Job>& jobs, const Program& retyped);

// Whether any value of the program is f16 or bf16.
bool HasHalfPrecision(const Program& program);

// A file may hold a tensor in a wider dtype than it was computed in, as numpy has to for bf16; or
// hold the bits of f16 or bf16 as 16-bit integers. This gives it in `dtype` if that loses nothing,
// and else as it is.
Tensor AsComputed(const Tensor& stored, DType dtype);

// The same, and it also widens half precision to f32.
Tensor Losslessly(const Tensor& stored, DType dtype);

}  // namespace difftest::harness
