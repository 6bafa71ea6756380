// ONNX's casts to floats of 8 and 4 bits, which meet the ends of the range otherwise than ATen's.

#include <cmath>

#include "reference/composites/onnx/node.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference::onnx {
namespace {

at::Tensor LeftOpen(const Node& n, const at::Tensor& y, const at::Tensor& is_open) {
  if (n.context().allow && is_open.any().item<bool>())
    n.context().allow(y, is_open.new_zeros(y.sizes(), at::kDouble).masked_fill(is_open, HUGE_VAL));
  return y;
}

// One staircase for each size of step, so that only a tie leaves a code in doubt.
at::Tensor ToFloat4(const Node& n, const at::Tensor& x) {
  const at::Tensor is_nan = n("isnan", {x});
  const at::Tensor size = n("abs", {n("masked_fill.Scalar", {x, is_nan, 0})});
  const auto stairs = [&](double from, double to, double step) {
    const at::Tensor count = n("round", {n("div.Scalar", {n("clamp", {size, from, to}), step})});
    return n("sub.Scalar", {n("mul.Scalar", {count, step}), from});
  };
  const at::Tensor nearest =
      n("add.Tensor", {n("add.Tensor", {stairs(0, 2, 0.5), stairs(2, 4, 1)}), stairs(4, 6, 2)});
  const at::Tensor y = n("where.self", {n("lt.Scalar", {x, 0}), n("neg", {nearest}), nearest});
  // It has no NaN. ONNX's text makes that 6, and its tests make it 0.
  return LeftOpen(n, n.Cast(y, at::kFloat8_e4m3fn), is_nan);
}

at::Tensor ToScale(const Node& n, const at::Tensor& x, bool saturates) {
  const Range range = RangeOf(DType::kF8E8M0);
  const std::string mode = n.Choice("round_mode", {"up", "down", "nearest"});
  const at::Tensor size = n.Cast(n("abs", {x}), at::kDouble);
  const at::Tensor held = n("clamp", {size, range.lowest, range.highest});
  const at::Tensor near = n.Cast(n.Cast(held, at::kFloat8_e8m0fnu), at::kDouble);
  const at::Tensor too_high = n("gt.Tensor", {near, held});
  at::Tensor y = n("where.self", {too_high, n("div.Scalar", {near, 2}), near});
  if (mode != "down") {
    const at::Tensor share = n("div.Tensor", {saturates ? held : size, y});
    const at::Tensor goes_up =
        mode == "up" ? n("gt.Scalar", {share, 1}) : n("ge.Scalar", {share, 1.5});
    y = n("where.self", {goes_up, n("mul.Scalar", {y, 2}), y});
  }
  if (!saturates) y = n("masked_fill.Scalar", {y, n("isinf", {size}), NAN});
  // Below the least scale, its text gives NaN where nothing saturates, and its own code does not.
  return LeftOpen(n, n.Cast(y, at::kFloat8_e8m0fnu),
                  saturates ? x.signbit().logical_and(~x.isnan()) : x.lt(range.lowest));
}

}  // namespace

at::Tensor ToSmallFloat(const Node& n, const at::Tensor& x, difftest::onnx::Element to) {
  constexpr int kFirstToSaturateInfinity = 24;
  // Engines round a double to f32 first, which may put it on a tie.
  const bool stays_double = x.scalar_type() == at::kDouble && to.dtype == DType::kF8E8M0;
  const at::Tensor wide = stays_double ? x : n.Cast(x, at::kFloat);
  const bool saturates = n.Is("saturate", true);
  if (to.bits > 0) return ToFloat4(n, wide);
  if (to.dtype == DType::kF8E8M0) return ToScale(n, wide, saturates);
  const FloatFormat format = FormatOf(to.dtype);
  const double largest = format.largest();
  const at::ScalarType type = ScalarTypeOf(to.dtype);
  if (saturates) {
    const at::Tensor y = n.Cast(n("clamp", {wide, -largest, largest}), type);
    // Earlier texts make an infinity NaN in the fnuz forms, and their tests do not.
    const bool is_disputed = format.specials == FloatFormat::Specials::kNegativeZero &&
                             n.opset() < kFirstToSaturateInfinity;
    return is_disputed ? LeftOpen(n, y, wide.isinf()) : y;
  }
  if (format.has_infinity()) return n.Cast(wide, type);
  const double limit = largest + format.HalfUlp(largest);
  const at::Tensor overflows = n("gt.Scalar", {n("abs", {wide}), limit});
  at::Tensor y = n.Cast(n("masked_fill.Scalar", {wide, overflows, NAN}), type);
  if (x.scalar_type() != at::kDouble) return y;
  return LeftOpen(n, y, x.abs().gt(limit).logical_and(wide.abs().le(limit)));
}

}  // namespace difftest::reference::onnx
