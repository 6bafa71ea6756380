#pragma once

#include <cstddef>
#include <cstdint>

#include "ir/dtype.h"
#include "subject/kernels/simd.h"

namespace difftest::subject {

// Moves `count` elements, casting as PyTorch does. Strides are in elements.
using ConvertRow = void (*)(const std::byte* from, int64_t from_stride, std::byte* to,
                            int64_t to_stride, int64_t count);
ConvertRow FindConversion(DType from, DType to, SimdTarget target);

// The same for `rows` dense rows of `count` elements, which start a pitch apart.
using ConvertRows = void (*)(const std::byte* from, int64_t from_pitch, std::byte* to,
                             int64_t to_pitch, int64_t rows, int64_t count);
// It copies any dtype, and converts between f32 and those that activations are stored in. It is
// null for others.
ConvertRows FindRowsConversion(DType from, DType to, SimdTarget target);

// Turns `rows` rows of `count` elements into `count` rows.
using Transpose = void (*)(const float* from, int64_t from_pitch, float* to, int64_t to_pitch,
                           int64_t rows, int64_t count);
Transpose FindTransposition(SimdTarget target);

inline bool IsActivationType(DType dtype) {
  return dtype == DType::kF32 || IsHalf(dtype) || dtype == DType::kU8 || dtype == DType::kI8;
}

}  // namespace difftest::subject
