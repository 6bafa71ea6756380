// The shape of its result depends on every element, so it is computed as the graph is traced.

#include <algorithm>
#include <array>
#include <cmath>

#include "subject/blocks/movement.h"
#include "subject/ops/onnx/arguments.h"

namespace difftest::subject::onnx {
namespace {

struct Interval {
  double low, high;
};
using Box = std::array<Interval, 2>;

Box BoxAt(const Tensor& boxes, int64_t index, bool is_centered) {
  Box box = {};
  for (int64_t axis = 0; axis < 2; ++axis) {
    const double a = boxes.At(4 * index + axis);
    const double b = boxes.At(4 * index + axis + 2);
    box[axis] =
        is_centered ? Interval{a - b / 2, a + b / 2} : Interval{std::min(a, b), std::max(a, b)};
  }
  return box;
}

double IntersectionOverUnion(const Box& a, const Box& b) {
  const auto area = [](const Box& x) { return (x[0].high - x[0].low) * (x[1].high - x[1].low); };
  double shared = 1;
  for (size_t i = 0; i < 2; ++i)
    shared *= std::max(std::min(a[i].high, b[i].high) - std::max(a[i].low, b[i].low), 0.0);
  return shared / (area(a) + area(b) - shared);
}

View SuppressOverlaps(const Arguments& in) {
  Require(in[1].rank() == 3 && in[0].shape() == Shape{in[1].shape()[0], in[1].shape()[2], 4},
          "it needs a box for each score");
  const Tensor boxes = in.Known(in[0]);
  const Tensor scores = in.Known(in[1]);
  const int64_t classes = scores.shape()[1];
  const int64_t count = scores.shape()[2];
  const int64_t most = in.Int("max_output_boxes_per_class", 0);
  const double widest = in.Real("iou_threshold", 0);
  const double least = in.Real("score_threshold", -HUGE_VAL);
  const bool is_centered = in.Flag("center_point_box");
  std::vector<int64_t> triples;
  for (int64_t row = 0; row < scores.shape()[0] * classes; ++row) {
    const auto score = [&](int64_t i) { return scores.At(row * count + i); };
    std::vector<int64_t> order;
    for (int64_t i = 0; i < count; ++i) {
      if (score(i) > least) order.push_back(i);
    }
    std::ranges::stable_sort(order, std::greater(), score);
    std::vector<Box> kept;
    for (const int64_t i : order) {
      const Box box = BoxAt(boxes, row / classes * count + i, is_centered);
      const auto overlaps = [&](const Box& x) { return IntersectionOverUnion(x, box) > widest; };
      if (std::ssize(kept) >= most || std::ranges::any_of(kept, overlaps)) continue;
      kept.push_back(box);
      triples.insert(triples.end(), {row / classes, row % classes, i});
    }
  }
  return in.graph().Reshape(Integers(in.graph(), triples), {std::ssize(triples) / 3, 3});
}

}  // namespace

Table DetectionOps() { return {{"NonMaxSuppression", SuppressOverlaps}}; }

}  // namespace difftest::subject::onnx
