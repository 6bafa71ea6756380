// ONNX Runtime's forms of attention, and its rotary embedding.

#include <algorithm>

#include "fuzz/ops/microsoft/common.h"

namespace difftest::fuzz {
namespace {

using enum DType;

// It ends each row's keys, and may start them; or it has a flag for each key.
Operand MaybeMask(Builder& b, int64_t batch, int64_t queries, int64_t keys, bool may_start) {
  if (b.OneIn(3)) return kNone;
  if (b.Flip())
    return b.Input(
        DrawWholes(b, kI32, b.OneIn(3) ? Shape{batch, queries, keys} : Shape{batch, keys}, 0, 1));
  const Tensor limits = DrawWholes(b, kI32, {may_start && b.Flip() ? 2 * batch : batch}, 1, keys);
  for (int64_t i = batch; i < limits.size(); ++i)
    limits.Set(i, std::min(limits.At(i), limits.At(i - batch)) - 1);
  return b.Input(limits);
}

Operand MaybeScoreBias(Builder& b, DType dtype, Shape scores) {
  if (!b.OneIn(4)) return kNone;
  for (size_t axis = 0; axis < 2; ++axis) scores[axis] = b.Flip() ? 1 : scores[axis];
  return b.Other(dtype, scores);
}

void ProjectingAttention(Builder& b) {
  const bool is_quantized = b.op().ends_with("QAttention");
  constexpr std::array kUnsigned = {kU8};
  const Ref x = b.Self({is_quantized ? DTypes(kUnsigned) : kOnlyF32,
                        3,
                        3,
                        false,
                        false,
                        {b.Between(1, 3), b.Size(9), b.Size(24)}});
  const Shape s = b.shape(x);
  const int64_t heads = b.Between(1, 3);
  const int64_t depth = 2 * b.Size(8);
  const int64_t past = b.OneIn(3) ? b.Size(9) : 0;
  const int64_t of_values = past == 0 && !is_quantized && b.OneIn(4) ? b.Size(9) : depth;
  const int64_t width = heads * (2 * depth + of_values);
  const Operand mask = MaybeMask(b, s[0], s[1], past + s[1], true);
  const Operand cache = past > 0 ? Operand(b.Other(kF32, {2, s[0], heads, past, depth})) : kNone;
  if (is_quantized) {
    const std::vector<Operand> input = WithScale(b, x);
    const std::vector<Operand> weights = WithScale(b, b.Constant(b.Data(kU8, {s[2], width})));
    b.Emit({x, weights[0], b.Parameter(kF32, {width}), input[1], weights[1], mask, input[2],
            weights[2], cache, heads, b.Flip()},
           past > 0 ? 2 : 1);
    return;
  }
  b.Emit(
      {x, b.Parameter(kF32, {s[2], width}), b.Parameter(kF32, {width}), mask, cache,
       MaybeScoreBias(b, kF32, {s[0], heads, s[1], past + s[1]}), heads, b.Flip(), b.Maybe(0.25),
       of_values == depth ? kNone : Operand(Ints{heads * depth, heads * depth, heads * of_values}),
       b.OneIn(8)},
      past > 0 ? 2 : 1);
}

void MultiHeadAttention(Builder& b) {
  AttentionSizes s = {b.Between(1, 3), b.Size(6), b.Size(9), b.Size(12)};
  if (b.result().kind == CaseKind::kOp) s = MaybeAttentionOfLayer(b).value_or(s);
  const int64_t batch = b.is_layer() ? 1 : b.Between(1, 3);
  const int64_t past = b.OneIn(3) ? b.Size(9) : 0;
  const bool is_causal = b.OneIn(3);
  if (past > 0 || is_causal) s.keys = s.queries;
  const bool is_cached = past == 0 && !is_causal && b.OneIn(5);
  const int64_t width = s.heads * s.depth;
  const Shape keys =
      is_cached ? Shape{batch, s.heads, s.keys, s.depth} : Shape{batch, s.keys, width};
  const auto cache = [&] {
    return past > 0 ? Operand(b.Other(kF32, {batch, s.heads, past, s.depth})) : kNone;
  };
  b.Emit(
      {b.Other(kF32, {batch, s.queries, width}), b.Other(kF32, keys), b.Other(kF32, keys),
       MaybeParameter(b, kF32, {3 * width}), MaybeMask(b, batch, s.queries, past + s.keys, false),
       MaybeScoreBias(b, kF32, {batch, s.heads, s.queries, past + s.keys}), cache(), cache(),
       s.heads, is_causal, b.Maybe(0.25)},
      past > 0 ? 3 : 1);
}

void GroupQueryAttention(Builder& b) {
  const DType dtype = b.Pick(kMostlyF32);
  const int64_t shared = b.Between(1, 2);
  const int64_t heads = shared * b.Between(1, 3);
  const int64_t depth = 16 * b.Between(1, 2);
  const int64_t past = b.Flip() ? b.Size(b.OneIn(8) ? 300 : 12) : 0;
  const int64_t tokens = past > 0 && b.Flip() ? 1 : b.Size(9);
  const int64_t batch = past > 0 && tokens > 1 ? 1 : b.Between(1, 3);
  const int64_t total = past + tokens;
  const Tensor lasts =
      DrawWholes(b, kI32, {batch}, past > 0 && b.OneIn(4) ? tokens - 1 : total - 1, total - 1);
  lasts.Set(0, static_cast<double>(total - 1));
  const bool is_packed = b.OneIn(3);
  const bool turns = b.Flip();
  const Shape angles = {total + b.Between(0, 3), b.OneIn(4) ? 8 : depth / 2};
  const auto given = [&](bool is_there, const Shape& shape) {
    return is_there ? Operand(b.Other(dtype, shape)) : kNone;
  };
  const Shape fresh = {batch, tokens, shared * depth};
  const Shape cache = {batch, shared, past, depth};
  b.Emit({b.Other(dtype, {batch, tokens, (heads + (is_packed ? 2 * shared : 0)) * depth}),
          given(!is_packed, fresh),
          given(!is_packed, fresh),
          given(past > 0, cache),
          given(past > 0, cache),
          b.Constant(lasts),
          b.Constant(Tensor::Full(kI32, {}, static_cast<double>(total))),
          given(turns, angles),
          given(turns, angles),
          turns && past > 0 && b.OneIn(3)
              ? Operand(b.Input(DrawWholes(b, kI64, {batch, tokens}, 0, total - 1)))
              : kNone,
          MaybeScoreBias(b, dtype, {batch, heads, tokens, total}),
          given(b.OneIn(5), {heads}),
          heads,
          shared,
          turns,
          turns && b.Flip(),
          b.Maybe(0.25),
          b.OneIn(4) ? Operand(5.0) : kNone,
          b.OneIn(3) ? b.Between(1, total) : -1,
          b.OneIn(8)},
         3);
}

void RotaryOfMicrosoft(Builder& b) {
  const DType dtype = b.Pick(kMostlyF32);
  const Shape s = {b.Between(1, 3), b.Between(1, 3), b.Size(6), 2 * b.Size(12)};
  const int64_t turned = b.OneIn(3) ? 2 * b.Between(1, s[3] / 2) : 0;
  const Shape angles = {s[2] + 5, (turned > 0 ? turned : s[3]) / 2};
  b.Emit({b.Other(dtype, b.Flip() ? s : Shape{s[0], s[2], s[1] * s[3]}),
          b.Input(b.Flip() ? DrawWholes(b, kI64, {1}, 0, 5)
                           : DrawWholes(b, kI64, {s[0], s[2]}, 0, angles[0] - 1)),
          b.Other(dtype, angles), b.Other(dtype, angles), b.Flip(), turned > 0 ? s[1] : 0, turned});
}

}  // namespace

OpTable MicrosoftAttention() {
  using enum Role;
  return WithPrefix(
      kMicrosoftPrefix,
      {{"Attention",
        "input weights bias mask_index? past? attention_bias? num_heads unidirectional=0 scale? "
        "qkv_hidden_sizes? do_rotary=0",
        ProjectingAttention, kProduct, 1},
       {"GroupQueryAttention",
        "query key value past_key past_value seqlens_k total_sequence_length cos_cache sin_cache "
        "position_ids? attention_bias? head_sink? num_heads kv_num_heads do_rotary=0 "
        "rotary_interleaved=0 scale? softcap? local_window_size=-1 smooth_softmax=0",
        GroupQueryAttention, kAlone, 1},
       {"MultiHeadAttention",
        "query key value bias? key_padding_mask? attention_bias? past_key past_value num_heads "
        "unidirectional=0 scale?",
        MultiHeadAttention, kProduct, 1},
       {"QAttention",
        "input weight bias input_scale weight_scale mask_index? input_zero_point? "
        "weight_zero_point? past? num_heads unidirectional=0",
        ProjectingAttention, kProduct, 1},
       {"RotaryEmbedding",
        "input position_ids cos_cache sin_cache interleaved=0 num_heads rotary_embedding_dim=0",
        RotaryOfMicrosoft, kOther, 1}});
}

}  // namespace difftest::fuzz
