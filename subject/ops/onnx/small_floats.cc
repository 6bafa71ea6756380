#include "subject/ops/onnx/small_floats.h"

#include <cmath>

#include "subject/blocks/formula.h"

namespace difftest::subject::onnx {
namespace {

// Its steps are 0.5 up to 2, then 1, and from 4 on 2.
View ToFloat4(const Formula& x) {
  const Formula held = x("clamp", -6.0, 6.0);
  const Formula size = held("abs");
  const Formula step = (size("ge", 2.0) + size("ge", 4.0) * 2.0 + 1.0) * 0.5;
  const Formula nearest = (held / step)("round") * step;
  return nearest.Unless(x("isnan"), -0.0).As(DType::kF8E4M3Fn);
}

View ToScale(const Arguments& in, const Formula& x, bool saturates) {
  const Range range = RangeOf(DType::kF8E8M0);
  const std::string mode{in.Choice("round_mode", {"up", "down", "nearest"})};
  const Formula size = x("abs");
  const Formula held = size("clamp", range.lowest, range.highest);
  const Formula near = x.With(held.With(held.As(DType::kF8E8M0)).As(DType::kF32));
  Formula y = near.Unless(near("gt", held), near * 0.5);
  const Formula compared = saturates ? held : size;
  if (mode == "up") y = y.Unless(compared("gt", y), y * 2.0);
  if (mode == "nearest") y = y.Unless(compared("ge", y * 1.5), y * 2.0);
  return y.Unless(compared("ge", 0x1p128), HUGE_VAL).As(DType::kF8E8M0);
}

}  // namespace

View ToSmallFloat(const Arguments& in, const View& x, difftest::onnx::Element to) {
  const Formula wide(in.graph(), in.graph().Cast(x, DType::kF32));
  const bool saturates = in.Int("saturate", 1) != 0;
  if (to.bits > 0) return ToFloat4(wide);
  if (to.dtype == DType::kF8E8M0) return ToScale(in, wide, saturates);
  const FloatFormat format = FormatOf(to.dtype);
  const double largest = format.largest();
  if (saturates) return wide("clamp", -largest, largest).As(to.dtype);
  if (format.has_infinity()) return wide.As(to.dtype);
  return wide.Unless(wide("abs")("gt", largest + format.HalfUlp(largest)), NAN).As(to.dtype);
}

}  // namespace difftest::subject::onnx
