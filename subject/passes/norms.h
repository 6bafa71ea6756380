#pragma once

#include "subject/graph/graph.h"

namespace difftest::subject {

// Finds layer norms and RMS norms along rows, whether they were one op or were written out.
bool FuseNorms(Graph& graph);

}  // namespace difftest::subject
