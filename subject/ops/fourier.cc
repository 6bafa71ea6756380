// Fourier transforms of real signals, as products with the DFT matrix: O(n²) along each axis.

#include <cmath>
#include <numbers>

#include "subject/blocks/movement.h"
#include "subject/blocks/products.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

// `x` ends in an axis of one real part, or of both parts. So does the result, which has `count`
// elements along `axis`. Input j adds `weight(j) · x[j] · exp(sign · 2πi · j · k / length)` to
// output k.
View Transform(Graph& graph, const View& x, size_t axis, int64_t length, int64_t count,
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

// (self, axes, normalization, ...): none, by the root of the length, or by the length.
double Scale(const Call& call, int64_t length) {
  return std::pow(static_cast<double>(length), -0.5 * static_cast<double>(call.Int(2, 0)));
}

Axes AxesOf(const Call& call, const View& x) {
  if (x.dtype != DType::kF32 && x.dtype != DType::kF64)
    throw UnsupportedError("the engine transforms only f32 and f64");
  Axes axes;
  for (const int64_t axis : call.Ints(1)) axes.push_back(WrapAxis(axis, x.rank() - 1));
  Require(!axes.empty() && x.layout.size() > 0, "there is nothing to transform");
  return axes;
}

View TransformWhole(const Call& call, const View& x, size_t axis, int64_t count, double sign) {
  const int64_t length = x.shape()[axis];
  return Transform(call.graph(), x, axis, length, count, 2, sign,
                   [&](int64_t) { return Scale(call, length); });
}

// (..., onesided)
Traced Forward(const Call& call) {
  View y = call.Read(0).Unsqueeze(call.Self().rank());
  const Axes axes = AxesOf(call, y);
  for (size_t i = axes.size(); i-- > 0;) {
    const int64_t length = y.shape()[axes[i]];
    y = TransformWhole(call, y, axes[i],
                       call.Flag(3) && i + 1 == axes.size() ? length / 2 + 1 : length, -1);
  }
  return TracedTensor(y).AsComplex(true);
}

// (..., the last axis's length). Along that axis it has only the first half of the spectrum.
Traced Backward(const Call& call) {
  Require(call.Self().is_complex(), "it needs complex numbers");
  View y = call.Read(0);
  const Axes axes = AxesOf(call, y);
  const int64_t length = call.Int(3, 0);
  Require(length > 0 && length / 2 + 1 == y.shape()[axes.back()],
          "the length does not fit the spectrum");
  for (size_t i = 0; i + 1 < axes.size(); ++i)
    y = TransformWhole(call, y, axes[i], y.shape()[axes[i]], 1);
  y = Transform(call.graph(), y, axes.back(), length, length, 1, 1,
                [&](int64_t j) { return Scale(call, length) * (2 * j % length == 0 ? 1 : 2); });
  return TracedTensor(y.Select(y.rank() - 1, 0));
}

Traced FromPairs(const Call& call) {
  Require(call.Self().rank() > 0 && call.Self().shape().back() == 2, "the last axis is not a pair");
  return call.Self().AsComplex(true);
}

}  // namespace

OpTable FourierOps() {
  return {{"_fft_c2r", Backward},
          {"_fft_r2c", Forward},
          {"view_as_complex", FromPairs},
          {"view_as_real", [](const Call& call) { return call.Self().AsComplex(false); }}};
}

}  // namespace difftest::subject
