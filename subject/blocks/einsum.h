#pragma once

#include <string>
#include <vector>

#include "subject/graph/graph.h"

namespace difftest::subject {

// numpy's einsum, as matrix products from left to right. The result may be left in its compute
// type.
View Contract(Graph& graph, std::string equation, const std::vector<View>& operands);

}  // namespace difftest::subject
