#pragma once

#include <cstdint>

#include "subject/kernels/simd.h"

namespace difftest::subject {

// If one result of a row is NaN, all are. On both sides the rows start a pitch apart.
using SoftmaxOfRows = void (*)(const float* in, float* out, int64_t rows, int64_t length,
                               int64_t pitch);
SoftmaxOfRows FindSoftmax(SimdTarget target);

}  // namespace difftest::subject
