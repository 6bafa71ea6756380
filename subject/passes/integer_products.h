#pragma once

#include "subject/graph/graph.h"

namespace difftest::subject {

// Where both operands of an f32 convolution or matrix product are dequantized 8-bit codes, the
// product is computed on the codes, and scaled afterwards. The input needs one scale and zero
// point, and the weights one for each output channel at most; all of these have to be constant.
bool UseIntegerProducts(Graph& graph);

}  // namespace difftest::subject
