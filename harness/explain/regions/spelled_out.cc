// Fused ops as plain steps, so that a mistake is found alike whichever way the model is written.

#include <cmath>
#include <numeric>

#include "harness/explain/regions/region.h"
#include "ir/op_name.h"

namespace difftest::harness {
namespace {

Ref WithMask(Editor& e, Ref scores, Ref mask, bool is_flags) {
  e.Name("the mask");
  return is_flags ? e("where.ScalarOther", {mask, scores, -HUGE_VAL})
                  : e("add.Tensor", {scores, mask});
}

Ref AttentionInSteps(Editor& e, const Case& c, const Step& step) {
  const Refs reads = step.Reads();
  const Shape& queries = c[reads[0]].shape;
  const Shape& keys = c[reads[1]].shape;
  const auto for_each_head = [&](Ref x) {
    const Shape& shape = c[x].shape;
    if (std::min(shape.size(), queries.size()) < 3 || shape.end()[-3] >= queries.end()[-3])
      return x;
    e.Name("the sharing of heads");
    return e("repeat_interleave.self_int", {x, queries.end()[-3] / shape.end()[-3], int64_t{-3}});
  };
  const Ref key = for_each_head(reads[1]);
  const Ref value = for_each_head(reads[2]);
  e.Name("the product of queries and keys");
  Ref scores = e("matmul", {reads[0], e("transpose.int", {key, int64_t{-2}, int64_t{-1}})});
  e.Name("the scaling");
  const auto* scale = step.Find<double>("scale");
  scores = e("mul.Scalar", {scores, scale != nullptr ? *scale : 1 / std::sqrt(queries.back())});
  if (const bool* is_causal = step.Find<bool>("is_causal"); is_causal != nullptr && *is_causal) {
    e.Name("the causal mask");
    const Tensor all = Tensor::Full(DType::kBool, {queries.end()[-2], keys.end()[-2]}, 1);
    scores = WithMask(e, scores, e("tril", {e.Constant(all)}), true);
  }
  if (const Ref* mask = step.Find<Ref>("attn_mask"))
    scores = WithMask(e, scores, *mask, c[*mask].dtype == DType::kBool);
  e.Name("the softmax");
  const Ref weights = e.Cast(e("softmax.int", {scores, int64_t{-1}}), c[reads[2]].dtype);
  e.Name("the product of weights and values");
  return e("matmul", {weights, value});
}

Ref NormInSteps(Editor& e, const Case& c, const Step& step, bool centers) {
  Ref x = step.Reads()[0];
  const DType dtype = c[x].dtype;
  Ints axes(std::get<Ints>(step.arguments[1].value).size());
  std::iota(axes.begin(), axes.end(), -std::ssize(axes));
  if (centers) {
    e.Name("the mean");
    const Ref mean = e("mean.dim", {x, axes, true});
    e.Name("the subtraction of the mean");
    x = e("sub.Tensor", {x, mean});
  }
  e.Name(centers ? "the variance" : "the mean square");
  const Ref variance = e("mean.dim", {e("pow.Tensor_Scalar", {x, int64_t{2}}), axes, true});
  e.Name("the epsilon");
  const auto* given = step.Find<double>("eps");
  const double usual = 2 * UnitRoundoff(IsHalf(dtype) ? DType::kF32 : dtype);
  const Ref padded = e("add.Scalar", {variance, given != nullptr ? *given : usual});
  e.Name("the normalizing");
  x = e("mul.Tensor", {x, e("rsqrt", {padded})});
  e.Name("the weight");
  if (const Ref* weight = step.Find<Ref>("weight")) x = e("mul.Tensor", {x, *weight});
  e.Name("the bias");
  if (const Ref* bias = step.Find<Ref>("bias")) x = e("add.Tensor", {x, *bias});
  return e.Cast(x, dtype);
}

}  // namespace

Changes SpelledOut(const Case& c) {
  Changes changes;
  for (size_t i = 0; i < c.steps.size(); ++i) {
    const Step& step = c.steps[i];
    const std::string_view stem = StemOf(step.op);
    Change change;
    if (stem == "scaled_dot_product_attention" ||
        stem == "_scaled_dot_product_flash_attention_for_cpu") {
      change = [&](Editor& e, Ref) { return AttentionInSteps(e, c, step); };
    } else if (stem.ends_with("layer_norm") || stem.ends_with("rms_norm")) {
      change = [&, stem](Editor& e, Ref) {
        return NormInSteps(e, c, step, stem.ends_with("layer_norm"));
      };
    } else if (stem == "as_strided") {
      // Strides would else mean something different once the operand has been changed.
      change = [i](Editor& e, Ref y) {
        return e.Again(i, y, [&](Step& view) {
          view.arguments[0].value = e("contiguous", {view.arguments[0].value});
        });
      };
    }
    if (change) changes.emplace_back(step.results[0], change);
  }
  return changes;
}

}  // namespace difftest::harness
