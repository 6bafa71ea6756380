#pragma once

#include "subject/graph/graph.h"

namespace difftest::subject {

// Where both operands of an f32 convolution or matrix product are dequantized 8-bit codes, the
// product is computed on the codes, and scaled afterwards. The input needs one scale and zero
// point, and the weights one for each output channel at most; all of these have to be constant.
// The dequantized operands are then no longer observable, and so may not be results.
bool UseIntegerProducts(Graph& graph);

// The same for a max pool of codes with a positive scale: it is taken of the codes.
bool PoolCodes(Graph& graph);

struct DenseCodes {
  View view;
  float scale;
  float zero_point;
};

// The 8-bit codes that `x` dequantizes, if they lie in memory as its elements do, and have one
// constant scale and zero point.
std::optional<DenseCodes> CodesBehind(const Graph& graph, const View& x);

}  // namespace difftest::subject
