// Resize, one axis after another, and GridSample. Positions and weights are worked out in fp64.

#include <algorithm>
#include <cmath>

#include "subject/blocks/movement.h"
#include "subject/blocks/resampling.h"
#include "subject/ops/onnx/arguments.h"

namespace difftest::subject::onnx {
namespace {

struct ResizedAxis {
  size_t axis;
  int64_t from;
  int64_t to = 0;
  double scale = 1;
  std::array<double, 2> crop = {0, 1};

  // Where the scale is that of the sizes, dividing by those keeps a tie exact.
  double Unscaled(double x) const {
    const auto before = static_cast<double>(from);
    const auto after = static_cast<double>(to);
    return scale == after / before ? x * before / after : x / scale;
  }
};

std::string Transformation(const Arguments& in) {
  if (in.opset() < 11) return "asymmetric";
  return in.Choice("coordinate_transformation_mode",
                   {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

void FitToSizes(const Arguments& in, std::vector<ResizedAxis>& sides) {
  const Shape sizes = in.Sizes("sizes", sides.size(), 0);
  for (size_t i = 0; ResizedAxis& side : sides) {
    side.to = sizes[i++];
    side.scale = static_cast<double>(side.to) / static_cast<double>(side.from);
  }
  const std::string policy =
      in.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch" || sides.empty()) return;
  const auto [least, most] = std::ranges::minmax(sides, {}, &ResizedAxis::scale);
  for (ResizedAxis& side : sides) {
    side.scale = policy == "not_larger" ? least.scale : most.scale;
    side.to = std::llround(side.scale * static_cast<double>(side.from));
  }
}

std::vector<ResizedAxis> SidesOf(const Arguments& in) {
  const View x = in[0];
  std::vector<ResizedAxis> sides;
  for (const int64_t axis :
       in.Has("axes") ? in.Ints("axes") : Offsets(Layout::Dense({std::ssize(x.shape())})))
    sides.push_back({WrapAxis(axis, x.rank()), x.shape()[WrapAxis(axis, x.rank())]});
  Require(x.layout.size() > 0, "the input is empty");
  if (Transformation(in) == "tf_crop_and_resize") {
    const std::vector<double> roi = in.Reals("roi");
    Require(roi.size() == 2 * sides.size(), "'roi' does not fit the axes");
    for (size_t i = 0; i < sides.size(); ++i) sides[i].crop = {roi[i], roi[sides.size() + i]};
  }
  const std::vector<double> scales = in.Reals("scales");
  if (scales.empty()) FitToSizes(in, sides);
  Require(scales.empty() || in.Ints("sizes").empty(), "it has both scales and sizes");
  Require(scales.empty() || scales.size() == sides.size(), "'scales' does not fit the axes");
  for (size_t i = 0; i < scales.size(); ++i) {
    const float size = static_cast<float>(sides[i].from) * static_cast<float>(scales[i]);
    Require(size >= 1 && size <= kMaxSize, "a scale is out of range");
    sides[i].to = static_cast<int64_t>(size);
    sides[i].scale = scales[i];
  }
  return sides;
}

// Where each element of the result lies in the input.
std::vector<double> PositionsAlong(const ResizedAxis& side, const std::string& transformation) {
  const auto from = static_cast<double>(side.from);
  const auto to = static_cast<double>(side.to);
  const auto [start, end] = side.crop;
  std::vector<double> positions(side.to);
  for (double i = 0; double& position : positions) {
    const double centered = side.Unscaled(i + 0.5);
    if (transformation == "asymmetric") {
      position = side.Unscaled(i);
    } else if (transformation == "align_corners") {
      position = to > 1 ? i * (from - 1) / (to - 1) : 0;
    } else if (transformation == "tf_crop_and_resize") {
      position = (from - 1) * (to > 1 ? start + i * (end - start) / (to - 1) : (start + end) / 2);
    } else if (transformation == "half_pixel_symmetric") {
      position = centered - 0.5 + (from - side.Unscaled(to)) / 2;
    } else if (transformation == "tf_half_pixel_for_nn") {
      position = centered;
    } else {
      position = to == 1 && transformation != "half_pixel" ? 0 : centered - 0.5;
    }
    Require(std::abs(position) <= kMaxSize, "'roi' is out of range");
    ++i;
  }
  return positions;
}

View Nearest(const Arguments& in, const View& x, const ResizedAxis& side,
             const std::vector<double>& positions) {
  // Before opset 11 it goes by the scale.
  const std::string by_scale = side.scale >= 1 ? "floor" : "ceil";
  const std::string mode =
      in.opset() < 11
          ? by_scale
          : in.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  const double shift = mode.starts_with("round") ? 0.5 : 0;
  const bool rounds_down = mode == "floor" || mode == "round_prefer_ceil";
  std::vector<int64_t> sources;
  for (const double position : positions) {
    const double whole = rounds_down ? std::floor(position + shift) : std::ceil(position - shift);
    sources.push_back(std::clamp<int64_t>(static_cast<int64_t>(whole), 0, side.from - 1));
  }
  return Take(in.graph(), x, side.axis, sources);
}

View Filtered(const Arguments& in, const View& x, const ResizedAxis& side,
              const std::vector<double>& positions) {
  if (!IsFloat(x.dtype)) throw UnsupportedError("the engine interpolates no integers");
  const bool is_cubic = in.Text("mode", "") == "cubic";
  const bool excludes = in.Flag("exclude_outside");
  const double a = in.Real("cubic_coeff_a", -0.75);
  const double stretch = in.Flag("antialias") ? std::max(1 / side.scale, 1.0) : 1;
  const double reach = stretch * (is_cubic ? 2 : 1);
  std::vector<int64_t> starts;
  std::vector<std::vector<double>> weights;
  for (const double position : positions) {
    starts.push_back(static_cast<int64_t>(std::floor(position - reach)) + 1);
    std::vector<double>& row = weights.emplace_back();
    double total = 0;
    for (int64_t j = starts.back(); static_cast<double>(j) < position + reach; ++j) {
      const double distance = std::abs(static_cast<double>(j) - position) / stretch;
      const double weight = is_cubic ? CubicWeight(distance, a) : 1 - distance;
      total += row.emplace_back(excludes && (j < 0 || j >= side.from) ? 0 : weight);
    }
    for (double& weight : row) weight /= total == 0 ? 1 : total;
  }
  return Resample(in.graph(), x, side.axis, starts, weights);
}

View Resize(const Arguments& in) {
  Graph& graph = in.graph();
  const DType dtype = in[0].dtype;
  const std::string transformation = Transformation(in);
  const bool is_nearest =
      in.Choice("mode", {"nearest", "linear", "bilinear", "cubic"}) == "nearest";
  // Each is read in the modes that have it.
  in.Ignore({"roi", "extrapolation_value", "nearest_mode", "cubic_coeff_a", "exclude_outside",
             "antialias", "keep_aspect_ratio_policy"});
  View y = in[0];
  std::optional<Formula> is_outside;
  for (const ResizedAxis& side : SidesOf(in)) {
    Require(side.to > 0, "a size is 0");
    if (side.from == side.to && side.scale == 1 && side.crop == std::array{0.0, 1.0}) continue;
    const std::vector<double> positions = PositionsAlong(side, transformation);
    y = (is_nearest ? Nearest : Filtered)(in, y, side, positions);
    if (transformation != "tf_crop_and_resize") continue;
    const Formula at(graph,
                     AlongAxis(graph, graph.Constant(Tensor::Of(DType::kF64, {side.to}, positions)),
                               side.axis, y.rank()));
    const Formula misses = at("ne", at("clamp", 0, static_cast<double>(side.from - 1)));
    is_outside = is_outside ? misses("logical_or", *is_outside) : misses;
  }
  if (is_outside) y = Formula(graph, y).Unless(*is_outside, in.Real("extrapolation_value", 0));
  return graph.Cast(y, dtype);
}

View GridSample(const Arguments& in) {
  const std::string mode = in.Choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string outside = in.Choice("padding_mode", {"zeros", "border", "reflection"});
  return in.Aten("grid_sampler", {TracedTensor(in[0]), TracedTensor(in[1]),
                                  int64_t{mode.ends_with("cubic") ? 2 : int{mode == "nearest"}},
                                  int64_t{outside == "reflection" ? 2 : int{outside == "border"}},
                                  in.Flag("align_corners")});
}

}  // namespace

Table ResizeOps() { return {{"GridSample", GridSample}, {"Resize", Resize}, {"Upsample", Resize}}; }

}  // namespace difftest::subject::onnx
