#pragma once

#include <vector>

#include "reference/reference.h"

namespace difftest::harness {

// The same model with `dtype` wherever it has f32, f16 or bf16: in its types, its constants and
// its casts. The largest float, with which models mask, becomes the largest of `dtype`.
Program Retype(const Program& program, DType dtype);

// Jobs of one program, with their data, for what Retype() made of it.
std::vector<reference::Job> Retype(const std::vector<reference::Job>& jobs, const Program& retyped);

// Whether any value of the program is f16 or bf16.
bool HasHalfPrecision(const Program& program);

}  // namespace difftest::harness
