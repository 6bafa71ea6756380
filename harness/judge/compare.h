#pragma once

#include "harness/judge/result.h"
#include "reference/reference.h"

namespace difftest::harness {

// Accepts each element that lies in [RN(y − E), RN(y + E)], where y is the oracle, E the bound and
// RN rounds to the tensor's dtype. Without a bound, it falls back on weak evidence.
Comparison Compare(const Tensor& observed, const reference::Expectation& expected);

// Floats as fp64, and so fit to be an oracle. Integers stay as they are.
Tensor Widened(const Tensor& x);

// Of `x` from `oracle`, over the elements where both are finite.
ErrorStatistics Distance(const Tensor& x, const Tensor& oracle);

}  // namespace difftest::harness
