#pragma once

#include "subject/graph/graph.h"

namespace difftest::subject {

// Gives each convolution and matrix product operands that its kernel can read: padded, dense, and
// of the type that it computes in. It comes after the passes, so that they see what feeds a product
// with no copy in between. It cannot be switched off.
void Legalize(Graph& graph);

}  // namespace difftest::subject
