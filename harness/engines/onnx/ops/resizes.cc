// The ops that sample an image between its pixels.

#include <array>
#include <bit>

#include "harness/engines/onnx/translation.h"

namespace difftest::harness::to_onnx {
namespace {

Attributes Nearest() {
  return {{"mode", "nearest"},
          {"nearest_mode", "floor"},
          {"coordinate_transformation_mode", "asymmetric"}};
}

Attributes Smooth(const std::string& mode, bool aligns_corners) {
  return {{"mode", mode},
          {"coordinate_transformation_mode", aligns_corners ? "align_corners" : "half_pixel"}};
}

Wire ToShape(const Translation& c, const Wire& x, const Shape& shape,
             const Attributes& attributes) {
  return c("Resize", {x, {}, {}, c.Numbers(shape)}, attributes);
}

Wire MilUpsample(const Translation& c) {
  const Attributes attributes = c.step().op == "mil.upsample_bilinear"
                                    ? Smooth("linear", c.Int("align_corners", 1) != 0)
                                    : Nearest();
  if (c.RankOf("x") == 4) return ToShape(c, c["x"], c.shape(), attributes);
  const auto as_batch = [](const Shape& s) {
    return Shape{ElementCount({s.begin(), s.end() - 3}), s.end()[-3], s.end()[-2], s.back()};
  };
  const Wire x = c.Reshape(c["x"], as_batch(c.ShapeOf("x")));
  return c.Reshape(ToShape(c, x, as_batch(c.shape()), attributes), c.shape());
}

// PyTorch steps by the factor that it was given, and ONNX's sizes by their own ratio.
void RequireExactFactors(const Translation& c) {
  const auto* factors = c.step().Find<Reals>("scale_factors");
  for (size_t i = 0; factors != nullptr && i < factors->size(); ++i) {
    if (static_cast<double>(c.ShapeOf(c.first())[2 + i]) * (*factors)[i] !=
        static_cast<double>(c.shape()[2 + i]))
      c.Refuse("difftest has no translation of a factor that gives no whole size");
  }
}

// Where a pixel falls on the edge of two, ONNX's quotient and PyTorch's product round apart.
Wire UpsampleNearest(const Translation& c) {
  RequireExactFactors(c);
  const Shape own = c.ShapeOf(c.first());
  Wire y = c[c.first()];
  bool is_by_powers_of_two = true;
  for (size_t axis = 2; axis < own.size(); ++axis) {
    const int64_t size = c.shape()[axis];
    is_by_powers_of_two &= size % own[axis] == 0 && std::has_single_bit<uint64_t>(size / own[axis]);
  }
  if (is_by_powers_of_two) return ToShape(c, y, c.shape(), Nearest());
  for (size_t axis = 2; axis < own.size(); ++axis) {
    Ints sources = Axes(c.shape()[axis]);
    const float step = static_cast<float>(own[axis]) / static_cast<float>(sources.size());
    for (int64_t& i : sources)
      i = std::min(static_cast<int64_t>(static_cast<float>(i) * step), own[axis] - 1);
    y = c("Gather", {y, c.Numbers(sources)}, {{"axis", static_cast<int64_t>(axis)}});
  }
  return y;
}

Rule Upsample(const std::string& mode) {
  return [mode](const Translation& c) {
    const bool aligns_corners = c.Int("align_corners") != 0;
    if (!aligns_corners) RequireExactFactors(c);
    if (!IsFloat(c.dtype())) c.Refuse("ONNX does not say how Resize rounds integers");
    return ToShape(c, c[c.first()], c.shape(), Smooth(mode, aligns_corners));
  };
}

Wire GridSample(const Translation& c) {
  constexpr std::array kModes = {"linear", "nearest", "cubic"};
  constexpr std::array kPaddings = {"zeros", "border", "reflection"};
  std::string mode = kModes.at(c.Int("interpolation_mode"));
  if (c.opset() < 20 && c.RankOf("input") != 4) c.Refuse("ONNX samples volumes from opset 20 on");
  if (mode == "nearest" && c.Int("padding_mode") == 2)
    c.Refuse("ONNX rounds a position before it reflects it, which tips ties");
  if (c.opset() < 20 && mode != "nearest") mode.insert(0, "bi");
  return c("GridSample", {c["input"], c["grid"]},
           {{"mode", mode},
            {"padding_mode", kPaddings.at(c.Int("padding_mode"))},
            {"align_corners", c.Int("align_corners")}});
}

}  // namespace

RuleTable ResizeRules() {
  return {
      {"aten.grid_sampler aten.grid_sampler_2d", GridSample},
      {"aten.upsample_bicubic2d.vec", Upsample("cubic")},
      {"aten.upsample_bilinear2d.vec aten.upsample_linear1d.vec aten.upsample_trilinear3d.vec",
       Upsample("linear")},
      {"aten.upsample_nearest1d.vec aten.upsample_nearest2d.vec aten.upsample_nearest3d.vec",
       UpsampleNearest},
      {"mil.upsample_bilinear mil.upsample_nearest_neighbor", MilUpsample},
  };
}

}  // namespace difftest::harness::to_onnx
