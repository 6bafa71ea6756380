#pragma once

#include <optional>

#include "subject/graph/graph.h"

namespace difftest::subject {

// A view's elements, computed now. Empty if they depend on an input.
std::optional<Tensor> Evaluate(const Graph& graph, const View& view);

// The one number that a view holds at every index, if it is known now.
std::optional<double> EvaluateScalar(const Graph& graph, const View& view);

}  // namespace difftest::subject
