#pragma once

#include <optional>

#include "subject/graph/graph.h"

namespace difftest::subject {

// How the program could grow, if this graph of it attends to inputs that it also extends and
// returns.
std::optional<Growth> FindCaches(const Graph& graph);

// Has attention read only the keys that are in use. Throws UnsupportedError if any other node of
// the graph would mix what is in use with what is not.
void BindLengths(Graph& graph, const Growth& growth);

}  // namespace difftest::subject
