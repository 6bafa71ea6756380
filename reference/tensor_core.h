#pragma once

#include <cstdint>
#include <span>

#include "reference/profile.h"

// How NVIDIA's tensor cores add. docs/design/gpus.md has the model and its sources.
namespace difftest::reference {

// It adds a block of exact products to the sum at once. All of them are first cut off at the same
// place, which the largest sets, and the result is cut off too.
struct TensorCore {
  int block = 0;
  int aligned_bits = 0;  // Of fraction, that each term keeps beside the largest.
  int kept_bits = 23;    // Of fraction, that the result keeps.
  int64_t span = 0;      // Terms after which a kernel moves the sum to f32 and starts anew; or 0.

  bool is_short() const { return kept_bits < formats::kF32.fraction_bits; }
  TensorCore WithSpan(int64_t terms) const { return {block, aligned_bits, kept_bits, terms}; }
};

enum class CoreFormat : uint8_t { kTf32, kHalf, kFloat8 };

TensorCore CoreOf(Gpu gpu, CoreFormat format);

// Row-major. A subnormal factor is aligned as if it were `least_normal`.
struct Matrices {
  std::span<const double> a;
  std::span<const double> b;
  int64_t depth = 0;
  double least_normal = 0;
};

// Adds a·b to `sums`, to the bit as the core would in the order of the terms. It has no overflow.
void MultiplyAndAdd(const TensorCore& core, const Matrices& factors, std::span<double> sums);

}  // namespace difftest::reference
