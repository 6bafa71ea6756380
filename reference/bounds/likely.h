#pragma once

#include <utility>
#include <vector>

#include "reference/bounds/call.h"

namespace difftest::reference {

// What its terms may lose together where they underflow.
double LikelyUnderflow(const Call& call, const Sum& sum);

// For an estimate that is a sum of exact terms, two standard deviations of each element's error: of
// the part that is independent, and of the part that leans one way. A bound has to hold in any
// order and is far wider.
std::pair<at::Tensor, at::Tensor> LikelyError(const Call& call, const Estimate& estimate);

// A few of so many elements, from all over.
std::vector<int64_t> SampledElements(int64_t count);

}  // namespace difftest::reference
