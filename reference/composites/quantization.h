#pragma once

#include "reference/composites/composer.h"

namespace difftest::reference {

// Or left out.
bool IsZero(const at::Tensor& x);

// clamp(round(x / scale) + zero_point), with ties to even, as floats. The bound of a division
// allows for multiplying by the reciprocal, so this serves PyTorch and Core ML alike. It makes a
// code exact, but for ±1 where the quotient is within its bound of a tie.
at::Tensor RoundToCodes(const Composer& c, const at::Tensor& x, const Affine& affine, Range range);

// The same, as integers.
at::Tensor Quantize(const Composer& c, const at::Tensor& x, const Affine& affine, Range range,
                    at::ScalarType dtype);

at::Tensor Dequantize(const Composer& c, const at::Tensor& codes, const Affine& affine,
                      at::ScalarType dtype);

// A vector along `axis`, so that it broadcasts to `x`.
at::Tensor AlongAxis(const Composer& c, const at::Tensor& vector, int64_t axis,
                     const at::Tensor& x);

}  // namespace difftest::reference
