#pragma once

#include <vector>

#include "ir/dtype.h"

namespace difftest::harness {

// The other float8 formats with a sign, the one with the same widths first. None for other dtypes.
inline std::vector<DType> FormatsMistakenFor(DType dtype) {
  using enum DType;
  if (!IsFloat8(dtype) || dtype == kF8E8M0) return {};
  std::vector others = {kF8E4M3Fn, kF8E4M3Fnuz, kF8E5M2, kF8E5M2Fnuz};
  std::erase(others, dtype);
  if (FormatOf(dtype).exponent_bits == formats::kE5M2.exponent_bits)
    std::swap(others[0], others[2]);
  return others;
}

// Where kernels clamp what they cast to it: at its own end, at that of e4m3fn or e4m3fnuz, or at
// the 224 that is used for the latter.
inline std::vector<double> UsualLimitsOf(DType dtype) {
  const double largest = FormatOf(dtype).largest();
  std::vector<double> limits = {largest};
  for (const double limit : {448, 240, 224}) {
    if (limit < largest) limits.push_back(limit);
  }
  return limits;
}

}  // namespace difftest::harness
