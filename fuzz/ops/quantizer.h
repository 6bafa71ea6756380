#pragma once

#include "fuzz/builder.h"

// Quantization parameters for the ops of every format.
namespace difftest::fuzz {

struct Quantizer {
  Tensor scales;
  Tensor zero_points;
  int64_t least;
  int64_t most;

  double scale() const { return scales.At(0); }
  int64_t zero_point() const { return static_cast<int64_t>(zero_points.At(0)); }
};

// `shape` is that of the scales, and is not empty of elements.
Quantizer DrawQuantizer(Builder& b, Range codes, const Shape& shape, DType scale_type,
                        DType zero_point_type);

// Suits the two to each other: new data lands on ties or saturates, and a graph's value, which is
// already there, gets scales that resolve it.
void AimAt(Builder& b, Ref x, Quantizer& quantizer);

}  // namespace difftest::fuzz
