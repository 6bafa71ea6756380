#pragma once

#include <cstddef>
#include <cstdint>

#include "ir/dtype.h"
#include "subject/kernels/simd.h"

// A vector times a matrix that is read where it lies, and widened in registers. With so little to
// do for each element, to pack it would cost more than it saves.
namespace difftest::subject {

// A product with no more rows than this takes them one at a time.
inline constexpr int64_t kFewRows = 3;

// Dense rows of f32, f16 or bf16. The pitch is in elements.
struct StoredRows {
  const std::byte* first;
  int64_t pitch;
  int64_t count;
  int64_t length;
};

struct RowProducts {
  // The dot product of `x` with each row.
  void (*dots)(const float* x, const StoredRows& rows, float* out);
  // The sum of the rows, each times its element of `x`.
  void (*weighted_sum)(const float* x, const StoredRows& rows, float* out);
};

RowProducts RowProductsFor(DType dtype, SimdTarget target);

}  // namespace difftest::subject
