#pragma once

#include "subject/graph/graph.h"

namespace difftest::subject {

// Has matrix products read the codes of quantized weights, in place of their floats.
bool KeepCodes(Graph& graph);

}  // namespace difftest::subject
