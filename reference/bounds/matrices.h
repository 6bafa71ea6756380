#pragma once

#include <functional>

#include "reference/bounds/call.h"

namespace difftest::reference {

// Gives a matrix from two others, which are in fp64.
using Multiply = std::function<at::Tensor(const at::Tensor& a, const at::Tensor& b)>;
// A product without its bias, by that way to multiply matrices. Only the order of its elements
// counts.
using ByMatrices = std::function<at::Tensor(const Multiply&)>;

// `b` is ...,K,N or a vector, as in matmul.
ByMatrices MatricesOfMatMul(const at::Tensor& a, const at::Tensor& b);
// Empty for a transposed convolution.
ByMatrices MatricesOfConvolution(const Call& call);

}  // namespace difftest::reference
