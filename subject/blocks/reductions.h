#pragma once

#include <vector>

#include "subject/graph/graph.h"

// Results are row-major or nearly so, and are left in their compute type.
namespace difftest::subject {

// No axes means all of them.
View ReduceAxes(Graph& graph, const View& x, Reduction reduction, const std::vector<int64_t>& axes,
                bool keep);

View ScanAlong(Graph& graph, const View& x, size_t axis, Reduction reduction);

View SoftmaxAlong(Graph& graph, const View& x, size_t axis);

// The i64 indices of the first `count` elements along the axis, in order.
View RankAlong(Graph& graph, const View& x, size_t axis, int64_t count, Rank op);

}  // namespace difftest::subject
