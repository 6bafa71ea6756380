#pragma once

#include <cstdint>

#include "ir/dtype.h"

namespace difftest::reference {

// What an engine declares that it trades for speed. Each field widens only the bounds it concerns.
struct Profile {
  enum class Inputs : uint8_t { kExact, kTf32, kBF16 };

  DType accumulator = DType::kF32;  // Of sums, where they would otherwise be in f32.
  Inputs inputs = Inputs::kExact;   // What a product's operands are narrowed to.
  bool flushes_denormals = false;
  int winograd_tile = 0;  // 2 or 4: the m of F(m×m, 3×3).
  // For exp, log, sigmoid, silu, tanh and softmax, beyond a library's few ulp.
  double activation_relative = 0;
  double activation_absolute = 0;

  bool operator==(const Profile&) const = default;
};

}  // namespace difftest::reference
