#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "subject/graph/primitives.h"

namespace difftest::subject {

// One step of a reduction on a compute type. Integers wrap, and a NaN is kept.
template <typename T>
T Combine(Reduction reduction, T total, T x) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  if (reduction == Reduction::kMax) return total > x || std::isnan(total) ? total : x;
  if (reduction == Reduction::kMin) return total < x || std::isnan(total) ? total : x;
  const auto a = static_cast<Wrapping>(total);
  const auto b = static_cast<Wrapping>(x);
  return static_cast<T>(reduction == Reduction::kProduct ? a * b : a + b);
}

}  // namespace difftest::subject
