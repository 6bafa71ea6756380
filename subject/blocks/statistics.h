#pragma once

#include <vector>

#include "subject/blocks/formula.h"

// No axes means all of them. Results are left in their compute type.
namespace difftest::subject {

// In two passes, so that a large mean costs the variance no digits. The axes are kept.
struct Moments {
  Formula mean;
  Formula centered;
  Formula variance;
};
Moments MomentsOf(const Formula& x, const std::vector<int64_t>& axes, double correction = 0);

// (Σ abs(x)^p)^(1/p), with its limits at 0 and at the infinities.
Formula Norm(const Formula& x, double p, const std::vector<int64_t>& axes, bool keep);

// The axes are kept.
Formula LogSumExp(const Formula& x, const std::vector<int64_t>& axes);

// A softmax that gives zeros, and not NaN, for a row that holds only −∞.
View SoftmaxOfMasked(Graph& graph, const View& x, size_t axis);

}  // namespace difftest::subject
