#pragma once

#include "subject/graph/graph.h"

namespace difftest::subject {

// Finds softmax between two products, whether that was one op or was written out.
bool FuseAttention(Graph& graph);

}  // namespace difftest::subject
