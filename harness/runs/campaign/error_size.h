#pragma once

#include "harness/judge/result.h"

namespace difftest::harness {

// Past this size an error is gross: the result is not merely inaccurate.
inline constexpr double kGrossSize = 0.1;

// The error of a row that fails, relative to the right values: that of the whole tensor, or that of
// its worst element if it is larger. Zeros have a size of 1. It is infinite for a NaN, a wrong
// index or shape, or a crash, and wherever else there is nothing to measure.
double ErrorSize(const std::optional<OpResult>& row);

}  // namespace difftest::harness
