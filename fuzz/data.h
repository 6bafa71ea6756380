#pragma once

#include <span>

#include "fuzz/draw.h"
#include "ir/case/case.h"

// The elements of a case's tensors. Each tensor takes one draw, as the seed of all of them.
namespace difftest::fuzz {

// In a graph, hostile data is rarer: it would often leave nothing to judge after the first op.
Pattern DrawPattern(Draw& draw, CaseKind kind);

std::string_view Name(Pattern pattern);

Tensor Fill(DType dtype, const Shape& shape, Pattern pattern, uint64_t seed);

// The same without signs.
Tensor FillPositive(DType dtype, const Shape& shape, Pattern pattern, uint64_t seed);

// Whole numbers between the two, which are both included.
Tensor FillBetween(DType dtype, const Shape& shape, int64_t least, int64_t most, uint64_t seed);

// What a quantizer of that scale finds hardest: kTies or kSaturating.
Tensor FillForQuantizer(DType dtype, const Shape& shape, Pattern pattern, double scale,
                        uint64_t seed);

// A quantizer's scale, from tiny to huge.
double DrawScale(Draw& draw, DType dtype);

// Often at a limit of the codes.
int64_t DrawZeroPoint(Draw& draw, Range codes);

// Along one axis: `size` elements from `first` on, starting over at the end.
Tensor Resized(const Tensor& x, size_t axis, int64_t first, int64_t size);

// Integers saturate, and NaN becomes 0.
Tensor Converted(const Tensor& x, DType dtype);

}  // namespace difftest::fuzz
