#pragma once

#include "subject/graph/graph.h"

namespace difftest::subject {

// Where only a concatenation reads a convolution or a matrix product, the product is given its
// place in that buffer, and nothing is copied.
bool JoinInPlace(Graph& graph);

}  // namespace difftest::subject
