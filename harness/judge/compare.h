#pragma once

#include <vector>

#include "harness/judge/resolution.h"
#include "harness/judge/result.h"
#include "ir/tensor.h"
#include "reference/expectation.h"
#include "reference/reference.h"

namespace difftest::harness {

// Stands for "infinitely wrong" where a finite number is needed, as in JSON. The reports know it.
inline constexpr double kLargestRatio = 1e30;

// Accepts each element that lies in [RN(y − E), RN(y + E)], where y is the oracle, E the bound and
// RN rounds to the tensor's dtype. The ensemble has to accept it too if there is no bound, if that
// is coarser than `resolution`, or if the tensor is further from fp64 than LibTorch's.
Comparison Compare(const Tensor& observed, const reference::Expectation& expected,
                   double resolution = kCoarsestResolution);

// `expected` with the tighter of its bound and the ensemble's for each element, and no reruns.
reference::Expectation WithEnsembleBound(reference::Expectation expected);

// Each element's error over its bound, with no replay: above 1 where it is not acceptable.
std::vector<double> Ratios(const Tensor& observed, const reference::Expectation& expected);

// `expected` with the user's rule in place of its bound; or beside it, where the wider counts.
reference::Expectation WithTolerance(reference::Expectation expected,
                                     const reference::Tolerance& tolerance, bool keeps_bound);

// In f16 and bf16, storing the value costs more than its bound. A reader has to be shown that.
double ShownBound(DType dtype, double oracle, double bound);

// Floats as fp64, and so fit to be an oracle. Integers stay as they are.
Tensor Widened(const Tensor& x);

// Of `x` from `oracle`, over the elements where both are finite.
ErrorStatistics Distance(const Tensor& x, const Tensor& oracle);

// For a result whose lines along an axis may come in any order.

// For each place of `standard`, the element of `x` in the same line that belongs there. Floats go
// by their rank, and so do the integers that have no equal.
std::vector<int64_t> OrderOf(const Tensor& standard, const Tensor& x, size_t axis);

Tensor Arranged(const Tensor& x, const std::vector<int64_t>& order);

}  // namespace difftest::harness
