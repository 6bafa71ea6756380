// Scaled dot-product attention. The scores are in the compute type.

#include <cmath>

#include "subject/blocks/movement.h"
#include "subject/blocks/products.h"
#include "subject/blocks/statistics.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

// The places of the operands that follow (query, key, value).
struct Places {
  size_t mask;
  size_t dropout;
  size_t is_causal;
  size_t scale;
  bool shares_heads;
};

// The keys or the values, with each head repeated for the queries' heads that share it.
View ForEachQueryHead(const Call& call, size_t i, const Places& at) {
  View x = call.Read(i);
  Require(x.rank() >= 2 && call.Self().rank() >= 2, "an operand has fewer than two axes");
  if (!at.shares_heads || x.rank() < 3 || call.Self().rank() < 3) return x;
  Shape shape = x.shape();
  shape.end()[-3] = call.Self().shape().end()[-3];
  return Stretch(call.graph(), x, shape).BroadcastTo(shape);
}

Formula Scores(const Call& call, const Places& at) {
  if (call.Real(at.dropout, 0) != 0) throw UnsupportedError("dropout is random");
  Graph& graph = call.graph();
  const View keys = ForEachQueryHead(call, 1, at);
  const double scale = call.Real(at.scale, 1 / std::sqrt(static_cast<double>(keys.shape().back())));
  Formula scores =
      Formula(graph, MultiplyWide(graph, call.Read(0), SwapAxes(keys, -2, -1))) * scale;
  const auto hide = [&](const View& is_visible) {
    scores =
        scores + scores.With(graph.Scalar(scores.view().dtype, -HUGE_VAL)).Unless(is_visible, 0);
  };
  if (call.Flag(at.is_causal)) {
    const Formula rows(graph, Counting(graph, scores.shape().end()[-2]).Unsqueeze(1));
    hide(rows("ge", Counting(graph, scores.shape().back())));
  }
  if (!call.Has(at.mask)) return scores;
  const View mask = call.Read(at.mask);
  if (mask.dtype != DType::kBool) return scores + mask;
  hide(mask);
  return scores;
}

View Attend(const Call& call, const View& scores, const Places& at) {
  Graph& graph = call.graph();
  const View weights = SoftmaxOfMasked(graph, scores, scores.rank() - 1);
  return graph.Cast(MultiplyWide(graph, weights, ForEachQueryHead(call, 2, at)), call.FloatType());
}

Traced PlainAttention(const Call& call) {
  const Places at = {
      .mask = 3, .dropout = 4, .is_causal = 5, .scale = 6, .shares_heads = call.Flag(7)};
  return TracedTensor(Attend(call, Scores(call, at), at));
}

// It also gives the logarithm of each row's sum, which is 0 for a row that sees nothing.
Traced AttentionWithSums(const Call& call) {
  const Places at = {.mask = 5, .dropout = 3, .is_causal = 4, .scale = 6, .shares_heads = true};
  const Formula scores = Scores(call, at);
  const Formula sums = LogSumExp(scores, {-1});
  const View y = Attend(call, scores, at);
  return Results({y, sums.Unless(sums("eq", -HUGE_VAL), 0).view().Select(y.rank() - 1, 0)});
}

}  // namespace

OpTable AttentionOps() {
  return {{"_scaled_dot_product_flash_attention_for_cpu", AttentionWithSums},
          {"scaled_dot_product_attention", PlainAttention}};
}

}  // namespace difftest::subject
