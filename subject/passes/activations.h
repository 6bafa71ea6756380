#pragma once

#include "subject/graph/graph.h"

namespace difftest::subject {

// Makes one function of a SiLU, a hardswish or a GELU that is written out as its several ops.
bool FindActivations(Graph& graph);

}  // namespace difftest::subject
