// ONNX's Fourier transforms. A signal's last axis holds its real part, or both parts.

#include "reference/composites/onnx/node.h"

namespace difftest::reference::onnx {
namespace {

constexpr int64_t kUnscaled = 0;
constexpr int64_t kOverLength = 2;

at::Tensor SignalOf(const Node& n) {
  const at::Tensor x = n.WideAt(0);
  Expect(x.dim() >= 2 && x.numel() > 0 && x.size(-1) <= 2, "it needs a signal");
  return x;
}

at::Tensor CutOrPadded(const Node& n, const at::Tensor& x, int64_t axis, int64_t size) {
  Expect(size > 0 && size <= kMaxSize, "its length is out of range");
  Ints pads(2 * (x.dim() - axis), 0);
  pads.back() = size - x.size(axis);
  return n("constant_pad_nd", {x, pads});
}

// From the transforms of its two parts, since only those of real signals have a bound.
at::Tensor Spectrum(const Node& n, const at::Tensor& x, int64_t axis, bool is_inverse) {
  const auto of_part = [&](int64_t part) {
    const at::Tensor y = n(
        "_fft_r2c", {x.select(-1, part), Ints{axis}, is_inverse ? kOverLength : kUnscaled, false});
    std::vector<at::Tensor> parts = n("view_as_real", {y}).unbind(-1);
    if (is_inverse) parts[1] = n("neg", {parts[1]});
    return parts;
  };
  std::vector<at::Tensor> y = of_part(0);
  if (x.size(-1) == 2) {
    const std::vector<at::Tensor> turned = of_part(1);
    y = {n("sub.Tensor", {y[0], turned[1]}), n("add.Tensor", {y[1], turned[0]})};
  }
  return n("stack", {y, -1});
}

at::Tensor FirstHalf(const at::Tensor& y, int64_t axis) {
  return y.narrow(axis, 0, y.size(axis) / 2 + 1);
}

at::Tensor Dft(const Node& n) {
  const at::Tensor x = SignalOf(n);
  const int64_t axis = n.Axis(x.dim(), n.opset() >= 20 ? -2 : 1);
  Expect(axis != x.dim() - 1, "the last axis holds the parts");
  if (n.Is("inverse") && n.Is("onesided")) {
    const int64_t length = n.Whole("dft_length", 2 * x.size(axis) - 2);
    Expect(length > 0, "its length is out of range");
    const at::Tensor pairs =
        CutOrPadded(n, CutOrPadded(n, x, axis, length / 2 + 1), x.dim() - 1, 2);
    const at::Tensor half = n("view_as_complex", {n("contiguous", {pairs})});
    const at::Tensor y = n("_fft_c2r", {half, Ints{axis}, kOverLength, length});
    // A kernel may transform all that it is given, and so round the parts that then cancel.
    if (n.context().allow) {
      const at::Tensor size = x.abs().to(at::kDouble).sum(-1).sum(axis, true).nan_to_num(0, 0);
      n.context().allow(y, size.expand_as(y) * (y.dtype() == at::kDouble ? 0x1p-53 : 0x1p-24));
    }
    return n.Cast(y.unsqueeze(-1), n.dtype());
  }
  const at::Tensor y = Spectrum(n, CutOrPadded(n, x, axis, n.Whole("dft_length", x.size(axis))),
                                axis, n.Is("inverse"));
  return n.Cast(n.Is("onesided") ? FirstHalf(y, axis) : y, n.dtype());
}

at::Tensor Stft(const Node& n) {
  const at::Tensor x = SignalOf(n);
  const at::Tensor window = n.Optional("window");
  const int64_t length = n.Whole("frame_length", window.defined() ? window.numel() : x.size(1));
  const int64_t step = n.Whole("frame_step", 0);
  Expect(x.dim() == 3 && length > 0 && step <= kMaxSize, "it needs signals, and frames that fit");
  at::Tensor frames = x.unfold(1, length, step).transpose(2, 3);
  if (window.defined()) {
    Expect(window.sizes() == Ints{length}, "the window does not fit a frame");
    frames = n("mul.Tensor", {frames, n.Widen(window).unsqueeze(1)});
  }
  const at::Tensor y = Spectrum(n, frames, 2, false);
  return n.Cast(n.Is("onesided", true) ? FirstHalf(y, 2) : y, n.dtype());
}

}  // namespace

Table Signals() { return {{"DFT", Dft}, {"STFT", Stft}}; }

}  // namespace difftest::reference::onnx
