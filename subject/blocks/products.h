#pragma once

#include <optional>

#include "subject/graph/graph.h"

// A result has the first operand's dtype, or i32 for codes, and is rounded to it once.
namespace difftest::subject {

// From N,C,H,W to N,H,W,C.
View Convolve(Graph& graph, const View& image, const View& filter, const Convolution& op,
              const std::optional<View>& bias);

// numpy's matmul: a vector counts as one row or column, and leading axes broadcast.
View Multiply(Graph& graph, const View& a, const View& b, const std::optional<View>& addend = {},
              const MatMul& op = {});
// The same, left in its compute type.
View MultiplyWide(Graph& graph, const View& a, const View& b);

// Shifts 8-bit codes and their zero points alike, so that `a` is unsigned and `b` signed.
Codes WithKernelSigns(Graph& graph, View& a, View& b, Codes codes);

}  // namespace difftest::subject
