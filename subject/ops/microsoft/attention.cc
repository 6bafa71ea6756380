// ONNX Runtime's forms of attention, and its rotary embedding.

#include <algorithm>
#include <cmath>
#include <span>

#include "subject/blocks/movement.h"
#include "subject/blocks/products.h"
#include "subject/blocks/statistics.h"
#include "subject/lowering/growing.h"
#include "subject/ops/microsoft/codes.h"
#include "subject/ops/onnx/arguments.h"

namespace difftest::subject::onnx {
namespace {

// From batch, token, channel to batch, head, token, depth; and back.
View ToHeads(Graph& graph, const View& x, int64_t heads) {
  Require(x.rank() == 3 && heads > 0 && x.shape()[2] % heads == 0,
          "the channels are no whole heads");
  return SwapAxes(ReshapeAxes(graph, x, 2, 1, {heads, x.shape()[2] / heads}), 1, 2);
}

View FromHeads(Graph& graph, const View& y) { return MergeAxes(graph, SwapAxes(y, 1, 2), 2, 2); }

// Each channel that turns is itself times a cosine, plus or minus its partner times a sine.
View Turned(Graph& graph, const View& x, const View& cosines, const View& sines, bool interleaves) {
  const int64_t half = cosines.shape().back();
  const int64_t depth = x.shape()[3];
  Require(half > 0 && 2 * half <= depth, "the angles do not fit a head");
  std::vector<int64_t> angles;
  std::vector<int64_t> partners;
  std::vector<int64_t> signs;
  for (int64_t i = 0; i < 2 * half; ++i) {
    const bool is_first = interleaves ? i % 2 == 0 : i < half;
    angles.push_back(interleaves ? i / 2 : i % half);
    signs.push_back(is_first ? -1 : 1);
    partners.push_back(i - signs.back());
  }
  const auto by_channel = [&](const View& table) {
    return Take(graph, table, table.rank() - 1, angles);
  };
  const View swapped =
      interleaves ? Take(graph, x, 3, partners)
                  : Concatenate(graph, {x.Slice(3, half, half), x.Slice(3, 0, half)}, 3, x.dtype);
  const Formula signed_sines = Formula(graph, by_channel(sines)) * Integers(graph, signs);
  const Formula y = Formula(graph, x.Slice(3, 0, 2 * half)) * by_channel(cosines) +
                    Formula(graph, swapped) * signed_sines;
  if (2 * half == depth) return y.As(x.dtype);
  return Concatenate(graph, {y, x.Slice(3, 2 * half, depth - 2 * half)}, 3, x.dtype);
}

// `places` are by row of the batch and by token.
View TurnedByTables(const Arguments& in, const View& x, const View& places, int64_t half,
                    bool interleaves) {
  const auto rows = [&](std::string_view name) {
    const View table = in.Named(name);
    Require(table.rank() == 2 && table.shape()[1] >= half, "a table of angles is too narrow");
    return Take(in.graph(), table.Slice(1, 0, half), 0, places).Unsqueeze(1);
  };
  return Turned(in.graph(), x, rows("cos_cache"), rows("sin_cache"), interleaves);
}

View GivenPlaces(const Arguments& in, int64_t tokens, bool counts_on) {
  Graph& graph = in.graph();
  const View all =
      graph.Reshape(in.Named("position_ids"), {in.Named("position_ids").layout.size()});
  Require(all.layout.size() > 0 && tokens > 0, "it needs a position");
  if (counts_on || all.layout.size() == 1)
    return (Formula(graph, Counting(graph, tokens)) + all.Select(0, 0)).view().Unsqueeze(0);
  return graph.Reshape(all, {all.layout.size() / tokens, tokens});
}

View Rotary(const Arguments& in) {
  if (in.Flag("is_packed_batching") || in.Real("scale", 1) != 1)
    throw UnsupportedError("the engine neither scales it nor packs batches");
  Require(in[0].rank() >= 3 && in[2].rank() == 2, "an input has too few axes");
  const int64_t width = in.Int("rotary_embedding_dim", 0);
  const int64_t half = width > 0 ? width / 2 : in[2].shape()[1];
  const int64_t heads = in.Int("num_heads", 0) > 0
                            ? in.Int("num_heads", 0)
                            : in[0].shape().back() / std::max<int64_t>(2 * half, 1);
  const View x = in[0].rank() == 4 ? in[0] : ToHeads(in.graph(), in[0], heads);
  const View y =
      TurnedByTables(in, x, GivenPlaces(in, x.shape()[2], false), half, in.Flag("interleaved"));
  return in[0].rank() == 4 ? y : FromHeads(in.graph(), y);
}

// The scores of each query for each key, which are then masked step by step.
class Scores {
 public:
  Scores(const Arguments& in, const View& queries, const View& keys)
      : in_(&in),
        dtype_(queries.dtype),
        scores_(in.graph(),
                MultiplyWide(in.graph(), queries, SwapAxes(Shared(queries.shape(), keys), 2, 3))) {
    const double scale = in.Real("scale", 0);
    scores_ =
        scores_ * (scale == 0 ? 1 / std::sqrt(static_cast<double>(queries.shape()[3])) : scale);
    if (const double cap = in.Real("softcap", 0); cap != 0) scores_ = (scores_ / cap)("tanh") * cap;
    if (const std::optional<View> bias = in.IfGiven("attention_bias")) {
      Require(bias->rank() == 4 && bias->shape()[3] >= count(), "the bias does not fit the scores");
      scores_ = scores_ + bias->Slice(3, 0, count());
    }
  }

  int64_t count() const { return scores_.shape()[3]; }
  Formula KeyNumbers() const { return scores_.With(Counting(in_->graph(), count())); }

  void Lower(const View& condition, double by) {
    scores_ =
        scores_ + scores_.With(in_->graph().Scalar(scores_.view().dtype, 0)).Unless(condition, by);
  }

  // With `sinks`, each head has one more score, for a value of zeros.
  View Weigh(const View& values, const std::optional<View>& sinks = {}) const {
    Graph& graph = in_->graph();
    View all = scores_;
    if (sinks) {
      Shape column = all.shape();
      column[3] = 1;
      all = Concatenate(graph, {all, AlongAxis(graph, *sinks, 1, 4).BroadcastTo(column)}, 3,
                        all.dtype);
    }
    const View weights = SoftmaxOfMasked(graph, all, 3).Slice(3, 0, count());
    return FromHeads(graph,
                     graph.Cast(MultiplyWide(graph, weights, Shared(all.shape(), values)), dtype_));
  }

 private:
  // With each head repeated for the queries' that share it.
  View Shared(const Shape& of_queries, const View& x) const {
    Require(x.rank() == 4, "the keys and values need four axes");
    Shape shape = x.shape();
    shape[1] = of_queries[1];
    return Stretch(in_->graph(), x, shape).BroadcastTo(shape);
  }

  const Arguments* in_;
  DType dtype_;
  Formula scores_;
};

void ApplyMask(const Arguments& in, const View& mask, int64_t batch, Scores& scores) {
  const double filter = in.Real("mask_filter_value", -10000);
  if (mask.rank() == 1 && (mask.shape()[0] == batch || mask.shape()[0] == 2 * batch)) {
    const auto limit = [&](int64_t first) { return FromAxis(mask.Slice(0, first, batch), 0, 4); };
    Formula is_masked = scores.KeyNumbers()("ge", limit(0));
    if (mask.shape()[0] > batch)
      is_masked = is_masked("logical_or", scores.KeyNumbers()("lt", limit(batch)));
    return scores.Lower(is_masked, filter);
  }
  if (mask.rank() < 2 || mask.rank() > 3 || mask.shape().back() != scores.count())
    throw UnsupportedError("the engine lacks this form of mask");
  const View by_query = mask.rank() == 2 ? mask.Unsqueeze(1) : mask;
  scores.Lower(Formula(in.graph(), by_query.Unsqueeze(1))("le", 0), filter);
}

// From the queries, keys and values to the result, and the keys and values with their past.
std::vector<View> WithPast(const Arguments& in, std::vector<View> heads,
                           const std::vector<View>& past, const std::optional<View>& mask) {
  Graph& graph = in.graph();
  const int64_t fresh = heads[1].shape()[2];
  for (size_t i = 0; i < past.size(); ++i)
    heads[i + 1] = Concatenate(graph, {past[i], heads[i + 1]}, 2, heads[0].dtype);
  Scores scores(in, heads[0], heads[1]);
  in.Ignore({"mask_filter_value"});
  if (mask) ApplyMask(in, *mask, heads[0].shape()[0], scores);
  if (const int64_t tokens = heads[0].shape()[2]; in.Flag("unidirectional") && tokens > 1) {
    const Formula earlier = scores.KeyNumbers() - static_cast<double>(scores.count() - fresh);
    scores.Lower(earlier("gt", Counting(graph, tokens).Unsqueeze(1)), -HUGE_VAL);
  }
  return {scores.Weigh(heads[2]), heads[1], heads[2]};
}

View TurnedByPosition(const Arguments& in, const View& x, int64_t first) {
  const int64_t given = in.Int("rotary_embedding_dim", 0);
  const int64_t half = (given > 0 ? given : x.shape()[3]) / 2;
  Require(half <= x.shape()[3], "the angles do not fit a head");
  const Tensor cosines(DType::kF32, {x.shape()[2], half});
  const Tensor sines(DType::kF32, cosines.shape());
  for (int64_t i = 0; i < cosines.size(); ++i) {
    const int64_t position = first + i / half;
    const double angle = static_cast<double>(position) /
                         std::pow(10000, static_cast<double>(i % half) / static_cast<double>(half));
    cosines.Set(i, std::cos(angle));
    sines.Set(i, std::sin(angle));
  }
  return Turned(in.graph(), x, in.graph().Constant(cosines), in.graph().Constant(sines), false);
}

std::vector<View> OnProjections(const Arguments& in, const View& projected) {
  if (in.Flag("past_present_share_buffer")) throw UnsupportedError("the engine shares no buffer");
  Graph& graph = in.graph();
  Require(projected.rank() == 3, "it needs a batch of sequences");
  std::vector<View> heads;
  for (int64_t start = 0;
       const int64_t size : in.Sizes("qkv_hidden_sizes", 3, projected.shape()[2] / 3)) {
    Require(start + size <= projected.shape()[2], "the hidden sizes do not fit the weights");
    heads.push_back(ToHeads(graph, projected.Slice(2, start, size), in.Int("num_heads", 0)));
    start += size;
  }
  std::vector<View> past;
  if (const std::optional<View> both = in.IfGiven("past")) {
    Require(both->rank() == 5 && both->shape()[0] == 2, "the past needs keys and values");
    past = {both->Select(0, 0), both->Select(0, 1)};
  }
  in.Ignore({"rotary_embedding_dim"});
  for (size_t i = 0; in.Flag("do_rotary") && i < 2; ++i)
    heads[i] = TurnedByPosition(in, heads[i], past.empty() ? 0 : past[0].shape()[2]);
  const std::vector<View> all = WithPast(in, heads, past, in.IfGiven("mask_index"));
  if (in.results() == 1) return {all[0]};
  return {all[0], Concatenate(graph, {all[1].Unsqueeze(0), all[2].Unsqueeze(0)}, 0, all[0].dtype)};
}

std::vector<View> MultiHead(const Arguments& in) {
  Graph& graph = in.graph();
  const int64_t count = in.Int("num_heads", 0);
  std::vector<View> heads;
  for (const std::string_view name : {"query", "key", "value"}) {
    const std::optional<View> x = in.IfGiven(name);
    if (!x) continue;
    for (int64_t i = 0; x->rank() == 5 && i < x->shape()[3]; ++i)
      heads.push_back(SwapAxes(x->Select(3, i), 1, 2));
    if (x->rank() != 5) heads.push_back(x->rank() == 4 ? *x : ToHeads(graph, *x, count));
  }
  Require(heads.size() == 3, "it needs queries, keys and values");
  // A cache of keys and values has had its bias.
  const size_t biased = in.Has("key") && in.Named("key").rank() == 4 ? 1 : 3;
  for (int64_t start = 0; View& x : std::span(heads).first(in.Has("bias") ? biased : 0)) {
    const View bias = in.Named("bias");
    const int64_t size = count * x.shape()[3];
    Require(bias.rank() == 1 && start + size <= bias.shape()[0], "the bias is too short");
    x = (Formula(graph, x) + graph.Reshape(bias.Slice(0, start, size), {count, 1, x.shape()[3]}))
            .As(x.dtype);
    start += size;
  }
  const std::vector<View> past = in.Has("past_key")
                                     ? std::vector{in.Named("past_key"), in.Named("past_value")}
                                     : std::vector<View>();
  return WithPast(in, heads, past, in.IfGiven("key_padding_mask"));
}

std::vector<View> GroupedHeads(const Arguments& in) {
  const int64_t own = in.Int("num_heads", 0);
  const int64_t shared = in.Int("kv_num_heads", 0);
  Require(own > 0 && shared > 0 && own % shared == 0, "the heads do not come in groups");
  if (in.Has("key")) {
    return {ToHeads(in.graph(), in[0], own), ToHeads(in.graph(), in.Named("key"), shared),
            ToHeads(in.graph(), in.Named("value"), shared)};
  }
  const View all = ToHeads(in.graph(), in[0], own + 2 * shared);
  return {all.Slice(1, 0, own), all.Slice(1, own, shared), all.Slice(1, own + shared, shared)};
}

// The cache with the new tokens of each row of the batch at their start, and zeros after them.
View Extended(Graph& graph, const std::optional<View>& past, const View& fresh,
              const std::vector<int64_t>& starts, int64_t total) {
  Require(!past || (past->rank() == 4 && past->shape()[0] == fresh.shape()[0]),
          "the past does not fit");
  const int64_t length = std::max(total, past ? past->shape()[2] : 0);
  const auto follows_past = [&](int64_t start) {
    return start == past->shape()[2] && start + fresh.shape()[2] == length;
  };
  if (past && std::ranges::all_of(starts, follows_past))
    return Concatenate(graph, {*past, fresh}, 2, fresh.dtype);
  std::vector<View> rows;
  for (int64_t row = 0; row < std::ssize(starts); ++row) {
    std::vector<View> parts = {fresh.Slice(0, row, 1)};
    Require(starts[row] <= (past ? past->shape()[2] : 0), "the past is too short");
    if (past) parts.insert(parts.begin(), past->Slice(0, row, 1).Slice(2, 0, starts[row]));
    const View used = Concatenate(graph, parts, 2, fresh.dtype);
    rows.push_back(PadDense(graph, used, {{}, {}, {0, length - used.shape()[2]}, {}},
                            graph.Scalar(fresh.dtype, 0)));
  }
  return Concatenate(graph, rows, 0, fresh.dtype);
}

std::vector<View> GroupQuery(const Arguments& in) {
  Graph& graph = in.graph();
  in.Choice("k_quant_type", {"NONE"});
  in.Choice("v_quant_type", {"NONE"});
  in.Ignore({"qk_norm_epsilon", "rotary_interleaved", "position_ids", "cos_cache", "sin_cache"});
  std::vector<View> heads = GroupedHeads(in);
  const int64_t tokens = heads[0].shape()[2];
  if (in.Flag("sliding_window_cache") || in.Flag("qk_output") || heads[1].shape()[2] != tokens)
    throw UnsupportedError("the engine has only a plain cache of the queries' own tokens");
  const int64_t total = in.Sizes("total_sequence_length", 1, 0)[0];
  const std::vector<int64_t> lasts = in.Sizes("seqlens_k", heads[0].shape()[0], 0);
  std::vector<int64_t> starts;
  for (const int64_t last : lasts) {
    starts.push_back(total == tokens ? 0 : last + 1 - tokens);
    Require(last < total && starts.back() >= 0, "a length is out of range");
  }
  const bool grows = graph.growth && graph.growth->Grows(total);
  const View first =
      grows ? graph.length.BroadcastTo({1, 1}) : Integers(graph, starts).Unsqueeze(1);
  const Formula places = Formula(graph, first) + Counting(graph, tokens);
  for (size_t i = 0; in.Flag("do_rotary") && i < 2; ++i) {
    heads[i] = TurnedByTables(
        in, heads[i],
        in.Has("position_ids") ? GivenPlaces(in, tokens, total == tokens) : places.view(),
        in.Named("cos_cache").shape().at(1), in.Flag("rotary_interleaved"));
  }
  const auto extended = [&](std::string_view past, const View& fresh) {
    return grows ? AppendToCache(graph, in.Named(past), fresh)
                 : Extended(graph, in.IfGiven(past), fresh, starts, total);
  };
  const View keys = extended("past_key", heads[1]);
  const View values = extended("past_value", heads[2]);

  Require(!lasts.empty(), "the batch is empty");
  const int64_t used = std::ranges::max(lasts) + 1;
  Scores scores(in, heads[0], keys.Slice(2, 0, used));
  Formula newest(
      graph, FromAxis(grows ? places.view().Select(1, tokens - 1) : Integers(graph, lasts), 0, 4));
  if (in.Flag("causal", true)) newest = newest("minimum", places.view().Unsqueeze(1).Unsqueeze(3));
  if (tokens > 1 || std::ranges::min(lasts) + 1 < used)
    scores.Lower(scores.KeyNumbers()("gt", newest), -HUGE_VAL);
  if (const int64_t window = in.Int("local_window_size", -1); window > 0)
    scores.Lower(scores.KeyNumbers()("le", newest - static_cast<double>(window)), -HUGE_VAL);
  std::optional<View> sinks = in.IfGiven("head_sink");
  if (in.Int("smooth_softmax", 0) == 1 && !sinks) sinks = graph.Scalar(DType::kF32, 0);
  return {scores.Weigh(values.Slice(2, 0, used), sinks), keys, values};
}

}  // namespace

Table AttentionForms() {
  return {
      {"Attention",
       [](const Arguments& in) {
         return OnProjections(in, Multiply(in.graph(), in[0], in[1], in.IfGiven("bias")));
       }},
      {"GroupQueryAttention", GroupQuery},
      {"MultiHeadAttention", MultiHead},
      {"QAttention",
       [](const Arguments& in) {
         return OnProjections(
             in, MultiplyScaled(in, {in[0], in[3], in.IfGiven("input_zero_point")},
                                {in[1], in[4], in.IfGiven("weight_zero_point")}, in[2]));
       }},
      {"RotaryEmbedding", Rotary},
  };
}

}  // namespace difftest::subject::onnx
