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

// How a term is rounded depends on the binade of the sum that it joins, and not on its digits. So
// neighbours that share many terms err alike, even if their values differ. This gives such elements
// of the result the same number, in fp64. Undefined if each errs on its own.
at::Tensor AlikeElements(const Call& call, const Estimate& estimate);

// A few elements of a tensor with that shape, from all along each axis. Those whose `sizes` are 0
// tell nothing, and are passed over.
std::vector<int64_t> SampledElements(at::IntArrayRef shape, const at::Tensor& sizes);

}  // namespace difftest::reference
