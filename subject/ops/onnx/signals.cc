// Fourier transforms. The last axis holds a real part, or both parts.

#include "subject/blocks/fourier.h"
#include "subject/blocks/movement.h"
#include "subject/ops/onnx/arguments.h"

namespace difftest::subject::onnx {
namespace {

View Signal(const Arguments& in) {
  const View x = in[0];
  Require(x.rank() >= 2 && x.layout.size() > 0 && x.shape().back() <= 2, "it needs a signal");
  return in.graph().Cast(x, x.dtype == DType::kF64 ? x.dtype : DType::kF32);
}

View Discrete(const Arguments& in) {
  const View x = Signal(in);
  const size_t axis = in.Axis(x.rank(), in.opset() < 20 ? 1 : -2);
  Require(axis + 1 < x.rank(), "the last axis holds the parts");
  const bool is_inverse = in.Flag("inverse");
  const bool gives_half = in.Flag("onesided") && !is_inverse;
  const bool takes_half = in.Flag("onesided") && is_inverse;
  const int64_t size = x.shape()[axis];
  const int64_t length = in.Sizes("dft_length", 1, takes_half ? 2 * (size - 1) : size)[0];
  Require(length > 0, "its length is 0");
  const int64_t half = length / 2 + 1;
  const auto weight = [&](int64_t j) {
    const double mirrored = takes_half && 2 * j % length != 0 ? 2 : 1;
    return is_inverse ? mirrored / static_cast<double>(length) : 1;
  };
  // The zeros that would pad it add nothing.
  const View y = FourierTransform(
      in.graph(), x.Slice(axis, 0, std::min(size, takes_half ? half : length)), axis, length,
      gives_half ? half : length, takes_half ? 1 : 2, is_inverse ? 1 : -1, weight);
  return in.graph().Cast(y, in[0].dtype);
}

View ShortTime(const Arguments& in) {
  Graph& graph = in.graph();
  const View x = Signal(in);
  Require(x.rank() == 3, "it needs a batch of signals");
  const std::optional<View> window = in.IfGiven("window");
  const int64_t step = in.Sizes("frame_step", 1, 0)[0];
  const int64_t length =
      in.Sizes("frame_length", 1, window ? window->layout.size() : x.shape()[1])[0];
  Require(step > 0 && length > 0 && length <= x.shape()[1], "no frame fits the signal");
  Require(!window || window->shape() == Shape{length}, "the window does not fit a frame");
  const View starts = Counting(graph, (x.shape()[1] - length) / step + 1, step).Unsqueeze(1);
  Formula frames(graph, Take(graph, x, 1, Formula(graph, starts) + Counting(graph, length)));
  if (window) frames = frames * window->Unsqueeze(1);
  const int64_t bins = in.Flag("onesided", true) ? length / 2 + 1 : length;
  return graph.Cast(
      FourierTransform(graph, frames, 2, length, bins, 2, -1, [](int64_t) { return 1.0; }),
      in[0].dtype);
}

}  // namespace

Table SignalOps() { return {{"DFT", Discrete}, {"STFT", ShortTime}}; }

}  // namespace difftest::subject::onnx
