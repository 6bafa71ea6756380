#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <tuple>

#include "subject/kernels/simd.h"

namespace difftest::subject {

inline constexpr size_t kMaxArity = 5;

// The arithmetic of a pointwise op, on one row of each operand. `out` may be one of them.
struct PointwiseFunction {
  template <typename T>
  using Rows = void (*)(const T* const* operands, T* out, int64_t count);

  std::string_view name;
  size_t arity = 1;
  Rows<float> f32 = nullptr;  // Null, like the next, if it takes only integers.
  Rows<double> f64 = nullptr;
  Rows<int64_t> i64 = nullptr;  // Null if integers are promoted to floats.
  bool is_predicate = false;    // It gives 0 or 1, which becomes a bool.
  bool is_aten_op = true;       // As it stands, with no other operands.

  template <typename T>
  Rows<T> For() const {
    return std::get<Rows<T>>(std::tuple(f32, f64, i64));
  }
};

std::span<const PointwiseFunction> PointwiseFunctions(SimdTarget target);
const PointwiseFunction& FindPointwise(std::string_view name,
                                       SimdTarget target = FindSimdTarget(""));

}  // namespace difftest::subject
