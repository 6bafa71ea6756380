// A product with the DFT matrix: O(n²) along each axis.

#include "subject/blocks/fourier.h"

#include <cmath>
#include <numbers>

#include "subject/blocks/movement.h"
#include "subject/blocks/products.h"

namespace difftest::subject {

View FourierTransform(Graph& graph, const View& x, size_t axis, int64_t length, int64_t count,
                      int64_t parts, double sign, const std::function<double(int64_t)>& weight) {
  const View rows = SwapAxes(x, static_cast<int64_t>(axis), -2);
  const int64_t given = rows.shape().back();
  const Tensor matrix(x.dtype, {x.shape()[axis] * given, count * parts});
  for (int64_t i = 0; i < matrix.size(); ++i) {
    const int64_t row = i / (count * parts);
    const int64_t column = i % (count * parts);
    const int64_t turns = row / given * (column / parts) % length;
    const double angle =
        sign * 2 * std::numbers::pi * static_cast<double>(turns) / static_cast<double>(length);
    // An imaginary input is a quarter turn ahead, and an imaginary output one behind.
    const int64_t quarters = row % given - column % parts;
    const double factor =
        quarters == 0 ? std::cos(angle) : static_cast<double>(-quarters) * std::sin(angle);
    matrix.Set(i, factor * weight(row / given));
  }
  const View y =
      Multiply(graph, MergeAxes(graph, rows, rows.rank() - 2, 2), graph.Constant(matrix));
  return SwapAxes(ReshapeAxes(graph, y, y.rank() - 1, 1, {count, parts}),
                  static_cast<int64_t>(axis), -2);
}

}  // namespace difftest::subject
