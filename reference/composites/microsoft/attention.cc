// ONNX Runtime's forms of attention, and its rotary embedding. Heads are [batch, head, token,
// depth].

#include <ATen/ops/arange.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>

#include "reference/composites/onnx/node.h"

namespace difftest::reference::onnx {
namespace {

at::Tensor SplitHeads(const Node& n, const at::Tensor& x, int64_t heads) {
  Expect(x.dim() == 3 && heads > 0 && x.size(2) % heads == 0, "the heads do not fit the input");
  return n.Reshape(x, {x.size(0), x.size(1), heads, x.size(2) / heads}).transpose(1, 2);
}

at::Tensor MergeHeads(const Node& n, const at::Tensor& y) {
  return n.Reshape(y.transpose(1, 2), {y.size(0), y.size(2), y.size(1) * y.size(3)});
}

// Turns pairs of the first channels. The angles broadcast to [batch, head, token, pair].
at::Tensor Rotated(const Node& n, const at::Tensor& x, const at::Tensor& cos, const at::Tensor& sin,
                   bool is_interleaved) {
  const int64_t pairs = cos.size(-1);
  Expect(pairs > 0 && 2 * pairs <= x.size(3), "the angles do not fit a head");
  const at::Tensor wide = n.Widen(x);
  const int64_t axis = is_interleaved ? 4 : 3;
  const std::vector<at::Tensor> parts =
      wide.narrow(3, 0, 2 * pairs)
          .unflatten(3, is_interleaved ? Ints{pairs, 2} : Ints{2, pairs})
          .unbind(axis);
  const auto times = [&](const at::Tensor& a, const at::Tensor& b) {
    return n("mul.Tensor", {a, n.Widen(b)});
  };
  const std::vector turned = {n("sub.Tensor", {times(parts[0], cos), times(parts[1], sin)}),
                              n("add.Tensor", {times(parts[1], cos), times(parts[0], sin)})};
  const std::vector whole = {n("stack", {turned, axis}).flatten(3), wide.slice(3, 2 * pairs)};
  return n.Cast(n("cat", {whole, 3}), x.scalar_type());
}

// By the node's tables, at positions of [batch or 1, token].
at::Tensor RotatedAt(const Node& n, const at::Tensor& x, const at::Tensor& positions, int64_t pairs,
                     bool is_interleaved) {
  const auto rows = [&](std::string_view table) {
    return n("embedding", {n[table].narrow(1, 0, pairs), positions}).unsqueeze(1);
  };
  return Rotated(n, x, rows("cos_cache"), rows("sin_cache"), is_interleaved);
}

// One position stands for the first token's.
at::Tensor PositionsOf(const Node& n, int64_t tokens, bool takes_first) {
  const at::Tensor given = n["position_ids"];
  if (!takes_first && given.numel() != 1) return given.view({-1, tokens});
  return n("add.Tensor", {at::arange(tokens).unsqueeze(0), n.Reshape(given, {-1})[0]});
}

at::Tensor RotaryEmbedding(const Node& n) {
  if (n.Is("is_packed_batching") || n.Real("scale", 1) != 1)
    throw UnsupportedError("the reference neither scales it nor packs batches");
  const at::Tensor x = n.In(0);
  const int64_t turned = n.Whole("rotary_embedding_dim", 0);
  const int64_t pairs = turned > 0 ? turned / 2 : n["cos_cache"].size(1);
  Expect(pairs > 0 && x.numel() > 0, "it turns no channel");
  int64_t heads = n.Whole("num_heads", 0);
  if (heads == 0) heads = x.size(-1) / (2 * pairs);
  const at::Tensor split = x.dim() == 4 ? x : SplitHeads(n, x, heads);
  const at::Tensor y =
      RotatedAt(n, split, PositionsOf(n, split.size(2), false), pairs, n.Is("interleaved"));
  return x.dim() == 4 ? y : MergeHeads(n, y);
}

at::Tensor Plus(const Node& n, const at::Tensor& a, const at::Tensor& b) {
  if (!a.defined() || !b.defined()) return a.defined() ? a : b;
  return n("add.Tensor", {n.Widen(a), n.Widen(b)});
}

at::Tensor Hiding(const Node& n, const at::Tensor& is_hidden, double value) {
  return n("masked_fill.Scalar",
           {is_hidden.new_zeros(is_hidden.sizes(), at::kFloat), is_hidden, value});
}

// A mask is 0 at a hidden key. A vector has the end of each row's keys, and then perhaps the start.
at::Tensor BiasOfMask(const Node& n, const at::Tensor& mask, int64_t batch, int64_t keys) {
  const double value = n.Real("mask_filter_value", -10000);
  if (!mask.defined()) return {};
  at::Tensor is_hidden;
  if (mask.dim() == 1 && (mask.size(0) == batch || mask.size(0) == 2 * batch)) {
    const at::Tensor limits = n.Reshape(mask, {-1, batch, 1, 1});
    is_hidden = n("le.Tensor", {limits[0], at::arange(keys)});
    if (limits.size(0) == 2)
      is_hidden = n("logical_or", {is_hidden, n("gt.Tensor", {limits[1], at::arange(keys)})});
  } else if ((mask.dim() == 2 || mask.dim() == 3) && mask.size(-1) == keys) {
    is_hidden = n("le.Scalar", {mask.dim() == 2 ? mask.unsqueeze(1) : mask, 0});
  } else {
    throw UnsupportedError("the reference lacks this form of mask");
  }
  return Hiding(n, is_hidden.unsqueeze(1), value);
}

at::Tensor WeighedValues(const Node& n, const at::Tensor& q, const at::Tensor& k,
                         const at::Tensor& v, const at::Tensor& bias) {
  Expect(k.dtype() == q.dtype() && v.dtype() == q.dtype(), "its operands differ in dtype");
  const double given = n.Real("scale", 0);
  const double scale = given != 0 ? given : 1 / std::sqrt(static_cast<double>(q.size(3)));
  const double cap = n.Real("softcap", 0);
  if (cap == 0) {
    const at::Tensor mask =
        bias.defined() && q.dtype() == at::kDouble ? n.Cast(bias, at::kDouble) : bias;
    return MergeHeads(n, n("scaled_dot_product_attention",
                           {q, k, v, OrNone(mask), 0.0, false, scale, q.size(1) != k.size(1)}));
  }
  const auto for_each_query = [&](const at::Tensor& x) {
    const at::Tensor heads = at::arange(q.size(1)).floor_divide(q.size(1) / x.size(1));
    return n("index_select", {x, 1, heads});
  };
  const at::Tensor scores = n("matmul", {n.Widen(q), n.Widen(for_each_query(k)).transpose(2, 3)});
  const at::Tensor capped =
      n("mul.Scalar", {n("tanh", {n("mul.Scalar", {scores, scale / cap})}), cap});
  const at::Tensor weights = n("softmax.int", {Plus(n, capped, bias), 3});
  return MergeHeads(n, n("matmul", {n.Cast(weights, v.scalar_type()), for_each_query(v)}));
}

void LeaveOpen(const Node& n, const at::Tensor& y, const at::Tensor& is_open) {
  if (!n.context().allow || !is_open.any().item<bool>()) return;
  n.context().allow(y, y.new_zeros(y.sizes(), at::kDouble).masked_fill(is_open, HUGE_VAL));
}

// Nothing says whether a hidden key that is not finite spoils the others, or what a query gives
// whose scores are all −∞.
at::Tensor Attend(const Node& n, const at::Tensor& q, const at::Tensor& k, const at::Tensor& v,
                  const at::Tensor& bias) {
  at::Tensor y = WeighedValues(n, q, k, v, bias);
  for (const at::Tensor& x : {q, k, v})
    LeaveOpen(n, y, x.isfinite().flatten(1).all(1).logical_not().view({-1, 1, 1}));
  if (bias.defined() && bias.dim() == 4)
    LeaveOpen(n, y, bias.isneginf().all(3).any(1).unsqueeze(2));
  return y;
}

// Gives the result, and all keys and values.
struct Attended {
  at::Tensor y, keys, values;
};

Attended AfterPast(const Node& n, const at::Tensor& q, Attended own, const Attended& past,
                   const at::Tensor& mask) {
  const int64_t before = past.keys.defined() ? past.keys.size(2) : 0;
  if (past.keys.defined()) {
    own.keys = n("cat", {std::vector{past.keys, own.keys}, 2});
    own.values = n("cat", {std::vector{past.values, own.values}, 2});
  }
  const int64_t keys = own.keys.size(2);
  Expect(own.values.sizes().slice(0, 3) == own.keys.sizes().slice(0, 3),
         "it needs a value for each key");
  Expect(!n.Has("attention_bias") ||
             (n["attention_bias"].dim() == 4 && n["attention_bias"].size(3) == keys),
         "the bias does not fit the scores");
  at::Tensor bias = Plus(n, BiasOfMask(n, mask, q.size(0), keys), n.Optional("attention_bias"));
  if (n.Is("unidirectional") && q.size(2) > 1) {
    const at::Tensor is_later = at::arange(keys).gt(at::arange(q.size(2)).unsqueeze(1) + before);
    bias = Plus(n, bias, Hiding(n, is_later, -HUGE_VAL));
  }
  own.y = Attend(n, q, own.keys, own.values, bias);
  return own;
}

// As GPT-NeoX does.
at::Tensor RotatedByPlace(const Node& n, const at::Tensor& x, int64_t first) {
  int64_t turned = n.Whole("rotary_embedding_dim", 0);
  if (turned == 0) turned = x.size(3);
  const at::Tensor exponents =
      n("div.Scalar", {at::arange(turned / 2).mul(-2).to(at::kFloat), turned});
  const at::Tensor places = (at::arange(x.size(2)) + first).to(at::kFloat).unsqueeze(1);
  const at::Tensor angles = n("mul.Tensor", {places, n("pow.Scalar", {10000.0, exponents})});
  return Rotated(n, x, n("cos", {angles}), n("sin", {angles}), false);
}

// `packed` has the queries, the keys and the values side by side.
Stack SelfAttention(const Node& n, const at::Tensor& packed) {
  if (n.Is("past_present_share_buffer")) throw UnsupportedError("the reference shares no buffer");
  std::vector<at::Tensor> parts =
      packed.split_with_sizes(n.Wholes("qkv_hidden_sizes", Ints(3, packed.size(-1) / 3)), -1);
  Expect(parts.size() == 3, "it needs three hidden sizes");
  for (at::Tensor& part : parts) part = SplitHeads(n, part, n.Whole("num_heads", 0));
  Expect(!n.Has("past") || (n["past"].dim() == 5 && n["past"].size(0) == 2),
         "the past needs keys and values");
  const Attended past = n.Has("past") ? Attended{{}, n["past"][0], n["past"][1]} : Attended();
  n.Ignore({"rotary_embedding_dim"});
  for (size_t i = 0; i < 2 && n.Is("do_rotary"); ++i)
    parts[i] = RotatedByPlace(n, parts[i], n.Has("past") ? past.keys.size(2) : 0);
  const Attended all =
      AfterPast(n, parts[0], {{}, parts[1], parts[2]}, past, n.Optional("mask_index"));
  if (n.results() < 2) return {all.y};
  return {all.y, n("stack", {std::vector{all.keys, all.values}, 0})};
}

Stack Attention(const Node& n) {
  return SelfAttention(n, n("linear", {n.In(0), n.In(1).t(), OrNone(n.Optional("bias"))}));
}

Stack QuantizedAttention(const Node& n) {
  return SelfAttention(
      n, ProductInFloat(n, {n.In(0), n["input_scale"], n.Optional("input_zero_point")},
                        {n.In(1), n["weight_scale"], n.Optional("weight_zero_point")}, n["bias"]));
}

Stack MultiHeadAttention(const Node& n) {
  const int64_t heads = n.Whole("num_heads", 0);
  const auto unpacked = [](const at::Tensor& x, int64_t i) {
    return x.select(3, i).transpose(1, 2);
  };
  std::vector<at::Tensor> parts;
  if (n.In(0).dim() == 5) {
    Expect(!n.Has("key") && n.In(0).size(3) == 3, "packed queries hold the keys and values");
    parts = {unpacked(n.In(0), 0), unpacked(n.In(0), 1), unpacked(n.In(0), 2)};
  } else if (n["key"].dim() == 5) {
    parts = {n.In(0), unpacked(n["key"], 0), unpacked(n["key"], 1)};
  } else {
    parts = {n.In(0), n["key"], n["value"]};
  }
  // Keys and values that come as heads are a cache, which has its bias already.
  const bool is_cached = n.Has("key") && n["key"].dim() == 4;
  for (int64_t start = 0; at::Tensor& part : parts) {
    if (part.dim() != 4) part = SplitHeads(n, part, heads);
    if (!n.Has("bias") || (is_cached && start > 0)) continue;
    const at::Tensor bias = n["bias"].narrow(0, start, heads * part.size(3));
    start += bias.numel();
    part = n("add.Tensor", {part, n.Reshape(bias, {heads, 1, -1})});
  }
  const Attended all = AfterPast(n, parts[0], {{}, parts[1], parts[2]},
                                 {{}, n.Optional("past_key"), n.Optional("past_value")},
                                 n.Optional("key_padding_mask"));
  return {all.y, n("clone", {all.keys}), n("clone", {all.values})};
}

// Each row of a batch has its own number of tokens in the cache.
class GroupedQueries {
 public:
  explicit GroupedQueries(const Node& n)
      : n_(&n), tokens_(n.In(0).size(1)), ends_(n.Wholes("seqlens_k")) {
    const int64_t total = n.Whole("total_sequence_length", 0);
    is_prompt_ = total == tokens_;
    capacity_ = std::max(total, n.Has("past_key") ? n["past_key"].size(2) : 0);
    Expect(std::ssize(ends_) == n.In(0).size(0), "it needs a length for each row");
    for (int64_t& end : ends_) {
      ++end;  // It names the last token.
      starts_.push_back(is_prompt_ ? 0 : end - tokens_);
      Expect(end > 0 && end <= total && starts_.back() >= 0, "a length is out of range");
    }
  }

  Stack Run() const {
    const Node& n = *n_;
    n.Choice("k_quant_type", {"NONE"});
    n.Choice("v_quant_type", {"NONE"});
    n.Ignore({"qk_norm_epsilon", "rotary_interleaved", "position_ids", "cos_cache", "sin_cache"});
    if (n.Is("sliding_window_cache") || n.Is("qk_output") ||
        (n.Has("key") && n["key"].size(1) != tokens_))
      throw UnsupportedError("the reference has only a plain cache of the queries' own tokens");
    if (n.Whole("local_window_size", -1) == 0) throw UnsupportedError("its window holds no key");
    std::vector<at::Tensor> parts = Heads();
    Expect(parts[2].sizes() == parts[1].sizes(), "it needs a value for each key");
    for (size_t i = 0; i < 2 && n.Is("do_rotary"); ++i) {
      const at::Tensor positions =
          n.Has("position_ids") ? PositionsOf(n, tokens_, is_prompt_) : Places();
      parts[i] =
          RotatedAt(n, parts[i], positions, n["cos_cache"].size(1), n.Is("rotary_interleaved"));
    }
    const at::Tensor keys = Present(parts[1], n.Optional("past_key"));
    const at::Tensor values = Present(parts[2], n.Optional("past_value"));
    const at::Tensor y = AttendTo(parts[0], keys, values);
    // What padding gives is not defined, and neither is the rest of a cache.
    const at::Tensor ends = Column(ends_);
    LeaveOpen(n, y, Places().ge(ends).unsqueeze(2));
    for (const at::Tensor& cache : {keys, values})
      LeaveOpen(n, cache, at::arange(capacity_).ge(ends).view({-1, 1, capacity_, 1}));
    return {y, keys, values};
  }

 private:
  static at::Tensor Column(const Ints& values) { return at::tensor(values).unsqueeze(1); }
  at::Tensor Places() const { return Column(starts_) + at::arange(tokens_); }

  std::vector<at::Tensor> Heads() const {
    const Node& n = *n_;
    const int64_t heads = n.Whole("num_heads", 0);
    const int64_t shared = n.Whole("kv_num_heads", 0);
    Expect(shared > 0 && heads % shared == 0, "the heads do not come in groups");
    if (!n.Has("key"))
      return SplitHeads(n, n.In(0), heads + 2 * shared)
          .split_with_sizes({heads, shared, shared}, 1);
    return {SplitHeads(n, n.In(0), heads), SplitHeads(n, n["key"], shared),
            SplitHeads(n, n["value"], shared)};
  }

  at::Tensor Present(const at::Tensor& fresh, const at::Tensor& past) const {
    const Node& n = *n_;
    Expect(!past.defined() || (past.dim() == 4 && past.size(0) == fresh.size(0)),
           "the past does not fit");
    std::vector<at::Tensor> rows;
    for (int64_t row = 0; const int64_t start : starts_) {
      Expect(start == 0 || past.defined(), "it needs a past");
      at::Tensor filled = fresh[row];
      if (start > 0) filled = n("cat", {std::vector{past[row].narrow(1, 0, start), filled}, 1});
      rows.push_back(n("constant_pad_nd", {filled, Ints{0, 0, 0, capacity_ - start - tokens_}}));
      ++row;
    }
    return n("stack", {rows, 0});
  }

  at::Tensor AttendTo(const at::Tensor& q, at::Tensor keys, at::Tensor values) const {
    const Node& n = *n_;
    const int64_t count = std::ranges::max(ends_);
    keys = keys.narrow(2, 0, count);
    values = values.narrow(2, 0, count);
    const at::Tensor last = Column(ends_).unsqueeze(2) - 1;
    const at::Tensor own = n.Is("causal", true) ? Places().unsqueeze(2).minimum(last) : last;
    at::Tensor is_hidden = at::arange(count).gt(own);
    if (const int64_t window = n.Whole("local_window_size", -1); window > 0)
      is_hidden = is_hidden.logical_or(at::arange(count).le(own - window));
    at::Tensor bias = Hiding(n, is_hidden.unsqueeze(1), -HUGE_VAL);
    if (n.Has("attention_bias")) bias = Plus(n, bias, n["attention_bias"].narrow(3, 0, count));
    if (n.Whole("smooth_softmax", 0) == 1 || n.Has("head_sink")) {
      // A sink is one more key, which has that score and gives nothing.
      const Ints rows = {q.size(0), q.size(1), tokens_, -1};
      const at::Tensor sink = n.Has("head_sink") ? n.Widen(n["head_sink"]) : bias.new_zeros({1});
      bias = n("cat",
               {std::vector{bias.expand(rows), n.Reshape(sink, {1, -1, 1, 1}).expand(rows)}, 3});
      for (at::Tensor* x : {&keys, &values}) *x = n("constant_pad_nd", {*x, Ints{0, 0, 0, 1}});
    }
    return Attend(n, q, keys, values, bias);
  }

  const Node* n_;
  int64_t tokens_;
  Ints ends_;
  Ints starts_;
  int64_t capacity_ = 0;
  bool is_prompt_ = false;
};

}  // namespace

Table Attentions() {
  return {{"Attention", Attention},
          {"GroupQueryAttention", [](const Node& n) { return GroupedQueries(n).Run(); }},
          {"MultiHeadAttention", MultiHeadAttention},
          {"QAttention", QuantizedAttention},
          {"RotaryEmbedding", RotaryEmbedding}};
}

}  // namespace difftest::reference::onnx
