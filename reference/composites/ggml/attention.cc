// ggml's rotary embedding, softmax and flash attention.

#include <bit>
#include <cmath>
#include <numbers>

#include "reference/composites/ggml/node.h"

namespace difftest::reference::ggml_ops {
namespace {

constexpr double kUnit = 0x1p-24;

// The angle of a pair of channels at position 1, and how far off a kernel's may be.
struct Frequency {
  double angle;
  double error;
};

// YaRN leaves the fast pairs as they are, scales the slow ones, and blends those between.
Frequency FrequencyOf(const Node& n, int64_t pair) {
  const double width = n.Number("n_dims");
  const double base = n.Number("freq_base");
  const double scale = n.Number("freq_scale");
  const auto place = static_cast<double>(pair);
  const double plain = std::pow(base, -2 * place / width);
  // The CPU multiplies a rounded ratio up, pair by pair.
  const double error = kUnit * (3 * place + 2 * std::abs(std::log(plain)) + 6);
  if (n.Number("ext_factor") == 0) return {plain * scale, plain * scale * error};
  const auto pair_with_turns = [&](double turns) {
    return width * std::log(n.Number("n_ctx_orig") / (2 * std::numbers::pi * turns)) /
           (2 * std::log(base));
  };
  const bool is_whole = n.Whole("keeps_fractions") == 0;
  const double fast = pair_with_turns(n.Number("beta_fast"));
  const double slow = pair_with_turns(n.Number("beta_slow"));
  const double low = std::max(is_whole ? std::floor(fast) : fast, 0.0);
  const double high = std::min(is_whole ? std::ceil(slow) : slow, width - 1);
  const double length = std::max(high - low, 0.001);
  const double ramp = (place - low) / length;
  const double kept = (1 - std::clamp(ramp, 0.0, 1.0)) * n.Number("ext_factor");
  const double angle = plain * (scale * (1 - kept) + kept);
  const double ramp_error =
      ramp < 0 || ramp > 1 ? 0 : kUnit * (is_whole ? 2 : 2 + 8 * high / length);
  return {angle, angle * (error + 4 * kUnit) + plain * std::abs(1 - scale) * ramp_error};
}

// For each token and pair of channels, with the factor that YaRN gives both.
std::pair<at::Tensor, at::Tensor> CosinesAndSines(const Node& n, int64_t pairs) {
  const at::Tensor positions = n.Source(1);
  Require(positions.scalar_type() == at::kInt && positions.numel() == n.Source(0).size(1),
          "it takes a position for each token");
  if (!n.IsGiven(positions) || (n.HasAt(2) && !n.IsGiven(n.Source(2))))
    throw UnsupportedError("its angles are not known");
  at::Tensor table = positions.new_empty({2, pairs}, at::kDouble);
  auto* entries = table.mutable_data_ptr<double>();
  for (int64_t pair = 0; pair < pairs; ++pair) {
    const Frequency frequency = FrequencyOf(n, pair);
    entries[pair] = frequency.angle;
    entries[pairs + pair] = frequency.error;
  }
  if (n.HasAt(2)) {
    Require(n.Source(2).numel() >= pairs, "it takes a factor for each pair");
    table = table / n.Floats(2).flatten().narrow(0, 0, pairs);
  }
  const at::Tensor tokens = positions.to(at::kDouble).reshape({1, -1, 1, 1});
  const double size =
      n.Number("attn_factor") *
      (n.Number("ext_factor") == 0 ? 1 : 1 - 0.1 * std::log(n.Number("freq_scale")));
  const at::Tensor angles = tokens * table[0];
  const at::Tensor off = (tokens * table[1]).abs();
  const auto rounded = [&](const at::Tensor& wave, const at::Tensor& slope) {
    const at::Tensor y = (wave * size).to(at::kFloat);
    const at::Tensor error =
        off * (slope.abs() + off) + wave.abs() * (8 * kUnit) + n.kernel().wave_error * angles.ne(0);
    n.Allow(y, error * std::abs(size));
    return y;
  };
  return {rounded(angles.cos(), angles.sin()), rounded(angles.sin(), angles.cos())};
}

at::Tensor Rope(const Node& n) {
  constexpr int64_t kByHalves = 2;  // ggml's mode NEOX. In mode 0 a pair's channels are neighbours.
  const at::Tensor x = n.Floats(0);
  const int64_t width = n.Whole("n_dims");
  const int64_t mode = n.Whole("mode");
  if (mode != 0 && mode != kByHalves) throw UnsupportedError("the reference lacks that mode");
  Require(width > 0 && width % 2 == 0 && width <= x.size(3) && x.size(3) % 2 == 0,
          "it turns pairs of a head's channels");
  Require(n.Number("ext_factor") == 0 || n.Whole("n_ctx_orig") > 0, "YaRN needs n_ctx_orig");
  const auto [cosine, sine] = CosinesAndSines(n, width / 2);
  const at::Tensor first = mode == 0 ? x.slice(3, 0, width, 2) : x.slice(3, 0, width / 2);
  const at::Tensor second = mode == 0 ? x.slice(3, 1, width, 2) : x.slice(3, width / 2, width);
  const auto times = [&](const at::Tensor& a, const at::Tensor& b) {
    return n("mul.Tensor", {a, b});
  };
  const std::vector turned = {n("sub.Tensor", {times(first, cosine), times(second, sine)}),
                              n("add.Tensor", {times(first, sine), times(second, cosine)})};
  at::Tensor y = n("stack", {turned, mode == 0 ? 4 : 3}).flatten(3);
  if (width < x.size(3)) y = n("cat", {std::vector{y, x.slice(3, width)}, 3});
  return n.Cast(y, n.Source(0).scalar_type());
}

// ALiBi's factor for each head's mask.
at::Tensor SlopesOf(const Node& n, const at::Tensor& scores) {
  const int64_t heads = scores.size(1);
  const auto even = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(heads)));
  const at::Tensor halves = scores.new_empty({1, heads, 1, 1}, at::kDouble);
  for (int64_t head = 0; head < heads; ++head)
    halves[0][head].fill_(head < even ? 2 * (head + 1) : 2 * (head - even) + 1);
  const at::Tensor powers = halves * (n.Number("max_bias") / static_cast<double>(2 * even));
  const at::Tensor slopes = powers.neg().exp2().to(at::kFloat);
  n.Allow(slopes, slopes * (2 * halves + powers + 4) * kUnit);
  return slopes;
}

// The weights of scores of the shape [batch, heads, queries, keys]. The node's sources from
// `mask` on are its mask, and a further score for each head whose weight is dropped.
at::Tensor WeightsOf(const Node& n, at::Tensor scores, size_t mask, const char* softmax) {
  const Ints shape = scores.sizes().vec();
  if (n.HasAt(mask)) {
    Require(n.Source(mask).size(2) >= shape[2], "its mask has too few rows");
    at::Tensor bias = n.Tiled(n.Floats(mask).slice(2, 0, shape[2]).slice(3, 0, shape[3]), shape);
    if (n.Number("max_bias") > 0) bias = n("mul.Tensor", {bias, SlopesOf(n, scores)});
    scores = n("add.Tensor", {scores, bias});
  }
  Require(n.HasAt(mask) || n.Number("max_bias") == 0, "ALiBi needs a mask");
  if (!n.HasAt(mask + 1)) return n(softmax, {scores, 3});
  Require(n.Source(mask + 1).sizes().vec() == Ints{1, 1, 1, shape[1]}, "it takes a sink a head");
  const at::Tensor sinks =
      n.Floats(mask + 1).transpose(1, 3).expand({shape[0], shape[1], shape[2], 1});
  return n(softmax, {n("cat", {std::vector{scores, sinks}, 3}), 3}).slice(3, 0, shape[3]);
}

at::Tensor SoftMax(const Node& n) {
  Require(!n.HasAt(1) || n.Source(1).size(3) == n.Source(0).size(3), "its mask does not fit");
  return WeightsOf(n, n("mul.Scalar", {n.Floats(0), n.Number("scale")}), 1, "softmax.int");
}

// A cache has room to spare, which the mask hides from every query.
int64_t KeysInUse(const Node& n) {
  const int64_t keys = n.Source(1).size(2);
  if (!n.HasAt(3)) return keys;
  Require(n.Source(3).size(3) == keys, "its mask does not fit");
  if (!n.IsGiven(n.Source(3))) return keys;
  const at::Tensor used = n.Source(3).ne(-HUGE_VAL).flatten(0, 2).any(0).nonzero();
  return used.numel() == 0 ? 1 : used.max().item<int64_t>() + 1;
}

// Each key rounds the sum so far to f16, at most twice. Those errors mostly cancel.
at::Tensor ErrorOfHalfSums(const at::Tensor& weights, const at::Tensor& values) {
  const at::Tensor sizes = weights.matmul(values.abs()).to(at::kDouble);
  const at::Tensor keys = weights.gt(0).sum(3, true).to(at::kDouble);
  const at::Tensor partial = weights.matmul(values).abs() + sizes / keys.clamp_min(1).sqrt();
  const at::Tensor roundings = (2 * keys).minimum(3 * keys.sqrt());
  return (roundings *
          (partial.minimum(sizes) * UnitRoundoff(DType::kF16) + FormatOf(DType::kF16).HalfUlp(0)))
      .nan_to_num(0);
}

at::Tensor FlashAttention(const Node& n) {
  if (n.kernel().sums_in_half && n.Whole("precision") != 0)
    throw UnsupportedError("it asks for sums in f32");
  at::Tensor q = n.Floats(0);
  const at::Tensor all_keys = n.Source(1);
  const at::Tensor all_values = n.Source(2);
  Require(all_keys.is_floating_point() && all_values.is_floating_point() &&
              all_keys.sizes().slice(0, 3) == all_values.sizes().slice(0, 3) &&
              q.size(0) == all_keys.size(0) && q.size(1) % all_keys.size(1) == 0 &&
              q.size(3) == all_keys.size(3),
          "its queries, keys and values do not fit each other");
  const int64_t keys = KeysInUse(n);
  const at::Tensor k = n.Cast(all_keys.slice(2, 0, keys), at::kFloat);
  const at::Tensor v = n.Cast(all_values.slice(2, 0, keys), at::kFloat);
  if (n.kernel().narrows_floats) q = n.Through(q, all_keys.scalar_type());
  const auto by_key_head = [&](const at::Tensor& x) {
    return n.Reshape(x, {k.size(0), k.size(1), -1, x.size(3)});
  };
  const auto by_head = [&](const at::Tensor& x) {
    return n.Reshape(x, {q.size(0), q.size(1), q.size(2), -1});
  };
  const double cap = n.Number("softcap");
  at::Tensor scores = by_head(n("matmul", {by_key_head(q), k.transpose(2, 3)}));
  scores = n("mul.Scalar", {scores, n.Number("scale") / (cap == 0 ? 1 : cap)});
  if (cap != 0) scores = n("mul.Scalar", {n("tanh", {scores}), cap});
  const at::Tensor weights = by_key_head(WeightsOf(n, scores, 3, "_safe_softmax"));
  const at::Tensor y = n("matmul", {weights, v});
  if (n.kernel().attends_in_half && all_values.scalar_type() == at::kHalf)
    n.Allow(y, ErrorOfHalfSums(weights, v));
  return by_head(y).transpose(1, 2);
}

}  // namespace

Meanings Attention() {
  return {{"flash_attn_ext", FlashAttention}, {"rope", Rope}, {"soft_max", SoftMax}};
}

}  // namespace difftest::reference::ggml_ops
