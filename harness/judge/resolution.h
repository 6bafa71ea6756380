#pragma once

#include <functional>
#include <vector>

#include "harness/judge/result.h"
#include "reference/expectation.h"
#include "reference/reference.h"

// How much it says that a tensor has passed.
namespace difftest::harness {

// If an error of this share of the values would have passed, nothing has been told.
inline constexpr double kCoarsestResolution = 0.05;

// Whether a value is as low as those that mask scores are. They say nothing of the others' size.
inline bool LooksMasked(double value) { return value <= -9000; }

// Whether an element needs no allowance: it is fp64's value as it is stored, or eager PyTorch's.
bool IsPlainlyRight(double x, double stored, double native);

// Whether an element is infinite or NaN where both of those are finite.
bool IsWild(double x, double stored, double native);

// Of each element: whether all of its slice is exact, along the axis that has most of those.
std::vector<bool> InExactSlices(const Shape& shape, const std::function<bool(int64_t)>& is_exact);

// Sets the resolution of a tensor that is inside its derived bound, and counts the elements that
// are so only because any value is.
void MeasureResolution(const Tensor& observed, const reference::Expectation& expected,
                       Comparison& comparison);

// Why its passing means too little; empty if it means enough.
std::string WhyInconclusive(const Comparison& comparison);

// Whether it is about as near to fp64 as LibTorch is, or nearer, and leans neither way.
bool IsAsNearAsLibTorch(const Tensor& observed, const reference::Expectation& expected,
                        const ErrorStatistics& errors);

}  // namespace difftest::harness
