// grid_sample: an image read at positions that another tensor gives.

#include "subject/blocks/movement.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

enum class Mode : uint8_t { kBilinear, kNearest, kBicubic };
enum class Outside : uint8_t { kZeros, kBorder, kReflection };

// A whole position along one axis, and its weight.
struct Tap {
  Formula position;
  Formula weight;
};

Formula Confined(const Formula& position, double size, Outside outside, bool aligns_corners) {
  if (outside == Outside::kZeros) return position;
  const double span = aligns_corners ? size - 1 : size;
  if (outside == Outside::kBorder || span == 0) return position("clamp", 0, size - 1);
  const double edge = aligns_corners ? 0 : -0.5;
  const Formula from_far_edge = ((position - edge)("remainder", 2 * span) - span)("abs");
  return from_far_edge("multiply_add", -1, span + edge)("clamp", 0, size - 1);
}

// `coordinate` runs from −1 to 1 across the axis.
std::vector<Tap> TapsAlong(const Formula& coordinate, double size, Mode mode, Outside outside,
                           bool aligns_corners) {
  const auto confined = [&](const Formula& x) {
    return Confined(x, size, outside, aligns_corners);
  };
  Formula position =
      aligns_corners ? (coordinate + 1) * ((size - 1) / 2) : (coordinate + 1) * (size / 2) - 0.5;
  if (mode != Mode::kBicubic) position = confined(position);
  if (mode == Mode::kNearest) return {{position("round"), position("isfinite")}};
  const Formula below = position("floor");
  const Formula t = position - below;
  const Formula rest = t("multiply_add", -1, 1);
  if (mode == Mode::kBilinear) return {{below, rest}, {below + 1, t}};
  // Keys' kernel with a = −3/4, at a distance of d and of 1 + d.
  const auto inner = [](const Formula& d) { return (d * 1.25 - 2.25) * d * d + 1; };
  const auto outer = [](const Formula& d, const Formula& other) {
    return d * other * other * -0.75;
  };
  return {{confined(below - 1), outer(t, rest)},
          {confined(below), inner(t)},
          {confined(below + 1), inner(rest)},
          {confined(below + 2), outer(rest, t)}};
}

// (image, grid, mode, padding_mode, align_corners)
Traced GridSample(const Call& call) {
  Graph& graph = call.graph();
  const View image = call.Read(0);
  const View grid = call.Read(1);
  if (image.rank() != 4) throw UnsupportedError("the engine samples only 2-D images");
  Require(grid.rank() == 4 && grid.shape()[0] == image.shape()[0] && grid.shape()[3] == 2,
          "the grid does not fit the image");
  Require(std::min(call.Int(2, 0), call.Int(3, 0)) >= 0 &&
              std::max(call.Int(2, 0), call.Int(3, 0)) <= 2,
          "a mode is out of range");
  const View points = MergeAxes(graph, grid, 1, 2).Unsqueeze(1);
  const auto height = static_cast<double>(image.shape()[2]);
  const auto width = static_cast<double>(image.shape()[3]);
  const auto taps = [&](int64_t coordinate, double size) {
    const auto mode = static_cast<Mode>(call.Int(2, 0));
    View along = points.Select(3, coordinate);
    // In f32, a position beside a tie could round to the other pixel.
    if (mode == Mode::kNearest) along = graph.Cast(along, DType::kF64);
    return TapsAlong({graph, along}, size, mode, static_cast<Outside>(call.Int(3, 0)),
                     call.Flag(4));
  };
  const auto index = [](const Formula& position, double size) {
    return position.With(position.As(DType::kI64))("clamp", 0, size - 1);
  };

  const View pixels = graph.Dense(MergeAxes(graph, image, 2, 2));
  const Shape shape = {image.shape()[0], image.shape()[1], points.shape()[2]};
  Formula y(graph, graph.Scalar(ComputeType(call.FloatType()), 0));
  const std::vector<Tap> columns = taps(0, width);
  for (const Tap& row : taps(1, height)) {
    for (const Tap& column : columns) {
      const Formula i = index(row.position, height);
      const Formula j = index(column.position, width);
      const Formula is_outside = row.position("ne", i)("logical_or", column.position("ne", j));
      const Formula value =
          y.With(TakeAlong(graph, pixels, 2, (i * width + j).view().BroadcastTo(shape)));
      y = value.Unless(is_outside, 0)("multiply_add", row.weight * column.weight, y);
    }
  }
  return TracedTensor(
      ReshapeAxes(graph, y.As(image.dtype), 2, 1, {grid.shape()[1], grid.shape()[2]}));
}

}  // namespace

OpTable SamplingOps() { return {{"grid_sampler", GridSample}, {"grid_sampler_2d", GridSample}}; }

}  // namespace difftest::subject
