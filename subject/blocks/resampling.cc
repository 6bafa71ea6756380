#include "subject/blocks/resampling.h"

#include <algorithm>
#include <cmath>

#include "subject/blocks/formula.h"
#include "subject/blocks/movement.h"
#include "subject/kernels/convert.h"

namespace difftest::subject {

View Interpolate(Graph& graph, const View& x, size_t axis, const std::vector<double>& positions,
                 DType dtype) {
  const int64_t last = x.shape()[axis] - 1;
  Require(last >= 0, "the image is empty");
  std::vector<int64_t> below;
  std::vector<int64_t> above;
  std::vector<double> weights;
  for (const double wanted : positions) {
    const double position = std::clamp(wanted, 0.0, static_cast<double>(last));
    below.push_back(static_cast<int64_t>(position));
    above.push_back(std::min(below.back() + 1, last));
    weights.push_back(position - static_cast<double>(below.back()));
  }
  const View weight =
      graph.Constant(Tensor::Of(ComputeType(dtype), {std::ssize(weights)}, weights));
  return graph.Map("blend",
                   {Take(graph, x, axis, below), Take(graph, x, axis, above),
                    AlongAxis(graph, weight, axis, x.rank())},
                   dtype);
}

double CubicWeight(double distance, double a) {
  const double d = std::abs(distance);
  if (d >= 2) return 0;
  return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4);
}

View Resample(Graph& graph, const View& x, size_t axis, const std::vector<int64_t>& starts,
              const std::vector<std::vector<double>>& weights) {
  Formula y(graph, graph.Scalar(ComputeType(x.dtype), 0));
  const size_t taps = std::ranges::max(weights, {}, &std::vector<double>::size).size();
  for (size_t tap = 0; tap < taps; ++tap) {
    std::vector<int64_t> sources;
    std::vector<double> factors;
    for (int64_t i = 0; i < std::ssize(starts); ++i) {
      const bool is_tap = tap < weights[i].size();
      sources.push_back(
          std::clamp<int64_t>(starts[i] + (is_tap ? tap : 0), 0, x.shape()[axis] - 1));
      factors.push_back(is_tap ? weights[i][tap] : 0);
    }
    const View factor =
        graph.Constant(Tensor::Of(ComputeType(x.dtype), {std::ssize(starts)}, factors));
    y = y.With(Take(graph, x, axis, sources))("multiply_add",
                                              AlongAxis(graph, factor, axis, x.rank()), y);
  }
  return y.view();
}

}  // namespace difftest::subject
