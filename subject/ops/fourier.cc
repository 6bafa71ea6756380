// Fourier transforms of real signals.

#include <cmath>

#include "subject/blocks/fourier.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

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
  return FourierTransform(call.graph(), x, axis, length, count, 2, sign,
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
  y = FourierTransform(call.graph(), y, axes.back(), length, length, 1, 1, [&](int64_t j) {
    return Scale(call, length) * (2 * j % length == 0 ? 1 : 2);
  });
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
