#pragma once

#include <optional>

#include "subject/graph/graph.h"

namespace difftest::subject {

// A view's elements, computed now. Empty if they depend on an input.
std::optional<Tensor> Evaluate(const Graph& graph, const View& view);

// The same whatever they depend on. All nodes behind the view become literals, so that nothing is
// computed twice, and an observer is shown the very values that the elements came from.
Tensor Settle(Graph& graph, const View& view, const std::vector<Tensor>& inputs);

// The one number that a view holds at every index, if it is known now.
std::optional<double> EvaluateScalar(const Graph& graph, const View& view);

}  // namespace difftest::subject
