#pragma once

#include <vector>

#include "subject/graph/graph.h"

// Reading between the elements of an axis.
namespace difftest::subject {

// Resamples an axis linearly. Element i of the result lies at `positions[i]`, clamped to the axis.
View Interpolate(Graph& graph, const View& x, size_t axis, const std::vector<double>& positions,
                 DType dtype);

// Keys' kernel with the parameter `a`.
double CubicWeight(double distance, double a);

// Element i along the axis is the sum of `weights[i][t]` times element `starts[i] + t`, which is
// clamped to the axis. The result is left in its compute type.
View Resample(Graph& graph, const View& x, size_t axis, const std::vector<int64_t>& starts,
              const std::vector<std::vector<double>>& weights);

}  // namespace difftest::subject
