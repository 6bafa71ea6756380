#pragma once

#include "subject/graph/graph.h"

namespace difftest::subject {

// Computes once what several ops compute on their way, such as each layer's angles of a position.
// The results of ops stay apart, since an observer may replace one.
bool MergeDuplicates(Graph& graph);

}  // namespace difftest::subject
