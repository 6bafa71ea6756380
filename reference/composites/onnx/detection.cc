// Each choice goes through `nonzero`, so one that rounding could turn leaves the result in doubt.

#include <ATen/ops/arange.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <cmath>

#include "ir/format.h"
#include "reference/composites/onnx/node.h"

namespace difftest::reference::onnx {
namespace {

constexpr int64_t kMostBoxes = 2048;  // Each is set beside each other.

// The intersection over the union of each box with each.
at::Tensor Overlaps(const Node& n, const at::Tensor& boxes) {
  const at::Tensor first = boxes.narrow(1, 0, 2);
  const at::Tensor second = boxes.narrow(1, 2, 2);
  const bool has_centers = n.Is("center_point_box");
  const at::Tensor low =
      has_centers ? n("sub.Tensor", {first, second, 0.5}) : n("minimum", {first, second});
  const at::Tensor high =
      has_centers ? n("add.Tensor", {first, second, 0.5}) : n("maximum", {first, second});
  const auto area = [&](const at::Tensor& from, const at::Tensor& to) {
    const at::Tensor sides = n("relu", {n("sub.Tensor", {to, from})});
    return n("mul.Tensor", {sides.select(-1, 0), sides.select(-1, 1)});
  };
  const at::Tensor own = area(low, high);
  const at::Tensor shared =
      area(n("maximum", {low.unsqueeze(1), low}), n("minimum", {high.unsqueeze(1), high}));
  return n("div.Tensor",
           {shared, n("sub.Tensor", {n("add.Tensor", {own.unsqueeze(1), own}), shared})});
}

// The numbers of the boxes that no better one suppresses, from the best down.
at::Tensor Survivors(const Node& n, const at::Tensor& boxes, const at::Tensor& all_scores) {
  const at::Tensor numbers =
      n("nonzero", {n("gt.Scalar", {all_scores, n.Real("score_threshold", -HUGE_VAL)})})
          .select(1, 0);
  const int64_t count = numbers.numel();
  if (count > kMostBoxes)
    throw UnsupportedError(Format("the reference compares at most {} boxes", kMostBoxes));
  const at::Tensor scores = n("index_select", {all_scores, 0, numbers});
  const at::Tensor is_earlier = at::arange(count).unsqueeze(1).lt(at::arange(count));
  const at::Tensor is_better =
      n("where.self", {is_earlier, n("ge.Tensor", {scores.unsqueeze(1), scores}),
                       n("gt.Tensor", {scores.unsqueeze(1), scores})});
  const at::Tensor is_near = n("gt.Scalar", {Overlaps(n, n("index_select", {boxes, 0, numbers})),
                                             n.Real("iou_threshold", 0)});
  const at::Tensor is_other = is_earlier.logical_or(is_earlier.t());
  const at::Tensor pairs =
      n("nonzero", {n("logical_and", {n("logical_and", {is_better, is_other}), is_near})});
  const at::Tensor suppresses = at::zeros({count, count}, at::kBool)
                                    .index_put({pairs.select(1, 0), pairs.select(1, 1)},
                                               at::zeros({}, at::kBool).logical_not());
  at::Tensor stays = at::zeros({count}, at::kBool).logical_not();
  for (const at::Tensor& i : scores.argsort(true, 0, true).unbind()) {
    if (stays[i].item<bool>()) stays = stays.logical_and(suppresses[i].logical_not());
  }
  const at::Tensor kept = stays.nonzero().select(1, 0);
  const Stack ranked =
      n.Results("sort.stable", {n("index_select", {scores, 0, kept}), true, 0, true});
  return n("index_select", {n("index_select", {numbers, 0, kept}), 0, ranked[1]});
}

at::Tensor NonMaxSuppression(const Node& n) {
  const at::Tensor scores = n.In(1);
  Expect(scores.dim() == 3 && n.In(0).sizes() == Ints{scores.size(0), scores.size(2), 4},
         "it needs a box for each score");
  n.Ignore({"center_point_box", "iou_threshold", "score_threshold"});  // If there is no class.
  const int64_t most = std::max<int64_t>(n.Whole("max_output_boxes_per_class", 0), 0);
  std::vector rows = {at::zeros({0, 3}, at::kLong)};
  for (int64_t image = 0; image < scores.size(0); ++image) {
    for (int64_t kind = 0; kind < scores.size(1); ++kind) {
      const at::Tensor chosen = Survivors(n, n.In(0)[image], scores[image][kind]).slice(0, 0, most);
      const at::Tensor labels = at::tensor(Ints{image, kind}).expand({chosen.numel(), 2});
      rows.push_back(n("cat", {std::vector{labels, chosen.unsqueeze(1)}, 1}));
    }
  }
  return n("cat", {rows, 0});
}

}  // namespace

Table Detection() { return {{"NonMaxSuppression", NonMaxSuppression}}; }

}  // namespace difftest::reference::onnx
