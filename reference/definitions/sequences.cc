// Attention and recurrent layers.

#include <algorithm>
#include <cmath>

#include "reference/definitions/definitions.h"

#include "reference/interpreter/tensors.h"

namespace difftest::reference {
namespace {

// The places of the operands that follow (query, key, value).
struct Places {
  size_t mask;
  size_t dropout;
  size_t is_causal;
  size_t scale;
};

at::Tensor Masked(const Composer& c, const at::Tensor& scores, const at::Tensor& mask) {
  if (mask.scalar_type() == at::kBool) {
    const at::Tensor added = c("where.ScalarOther", {mask, scores.new_zeros({}), -HUGE_VAL});
    return Masked(c, scores, added);
  }
  // A sum with the lowest number may overflow, to no effect. One with a far smaller number hides as
  // much, unless the scores are large enough to outlast its rounding.
  constexpr double kFloor = -0x1p100;
  const at::Tensor is_deep = mask.lt(kFloor).logical_and(mask.isfinite());
  const at::Tensor deep = mask.masked_select(is_deep);
  const bool is_one_number = deep.numel() > 0 && deep.min().equal(deep.max());
  const bool is_raised =
      is_one_number && scores.nan_to_num(0, 0, 0).abs().lt(0x1p70).all().item<bool>();
  const at::Tensor wide = c.Cast(mask, scores.scalar_type());
  return c("add.Tensor",
           {scores, is_raised ? c("masked_fill.Scalar", {wide, is_deep, kFloor}) : wide});
}

Stack Attention(const Composer& c, const Places& at, bool gives_sums) {
  const at::Tensor query = c.WideAt(0);
  const at::ScalarType dtype = c.At(0).toTensor().scalar_type();
  if (c.At(at.dropout).toDouble() != 0 || query.numel() == 0 || c.At(1).toTensor().numel() == 0)
    return {};
  const auto for_each_head = [&](size_t i) {
    at::Tensor x = c.WideAt(i);
    if (std::min(x.dim(), query.dim()) < 3 || x.size(-3) == 1 || x.size(-3) >= query.size(-3))
      return x;
    return c("repeat_interleave.self_int", {x, query.size(-3) / x.size(-3), -3});
  };
  const double scale =
      c.HasAt(at.scale) ? c.At(at.scale).toDouble() : 1 / std::sqrt(query.size(-1));
  // Unfused, each step is stored in the values' dtype. Fused kernels round the weights to it.
  const auto may_store = [&](const at::Tensor& x) {
    const DType half = DTypeOf(c.At(0).toTensor()).value_or(DType::kF32);
    if (!IsHalf(half)) return x;
    const at::Tensor sizes = x.to(at::kDouble).nan_to_num(0, 0, 0).abs();
    const double least = FormatOf(half).HalfUlp(0);
    c.context().may_round(x, half, sizes * UnitRoundoff(half) + sizes.clamp_max(least));
    return x;
  };
  // Its root may go into each operand, which takes two more roundings.
  const at::Tensor product = may_store(c("matmul", {query, for_each_head(1).mT()}));
  const double root = std::sqrt(std::abs(scale));
  at::Tensor scores =
      may_store(c("mul.Scalar", {c("mul.Scalar", {product, root}), std::copysign(root, scale)}));
  if (c.At(at.is_causal).toBool())
    scores =
        Masked(c, scores, scores.new_ones({scores.size(-2), scores.size(-1)}, at::kBool).tril());
  if (c.HasAt(at.mask)) scores = Masked(c, scores, c.At(at.mask).toTensor());

  const at::Tensor weights = may_store(SoftmaxOfMasked(c, scores, -1));
  Stack results = {c.Cast(c("matmul", {weights, for_each_head(2)}), dtype)};
  if (!gives_sums) return results;
  const at::Tensor sums = LogSumExp(c, scores, {-1}).squeeze(-1);
  results.emplace_back(c.Cast(c("masked_fill.Scalar", {sums, sums.eq(-HUGE_VAL), 0}),
                              c10::promoteTypes(dtype, at::kFloat)));
  // Where all of a row is hidden by the lowest number, its sum is that of the mask.
  c.context().allow(results[1].toTensor(),
                    sums.new_zeros(sums.sizes())
                        .masked_fill(sums.lt(-0x1p99).logical_and(sums.isfinite()), HUGE_VAL));
  return results;
}

using State = std::vector<at::Tensor>;

// Gives the next state from what the input and the hidden state add to the gates.
using Cell =
    std::function<State(const Composer&, const at::Tensor&, const at::Tensor&, const State&)>;

State LstmCell(const Composer& c, const at::Tensor& input, const at::Tensor& hidden,
               const State& state) {
  const std::vector<at::Tensor> gates = c("add.Tensor", {input, hidden}).chunk(4, 1);
  const auto gated = [&](size_t gate, const at::Tensor& x) {
    return c("mul.Tensor", {c("sigmoid", {gates.at(gate)}), x});
  };
  const at::Tensor cell =
      c("add.Tensor", {gated(1, state.at(1)), gated(0, c("tanh", {gates.at(2)}))});
  return {gated(3, c("tanh", {cell})), cell};
}

// The mix of the candidate n and the state h may be (1 − z)·n + z·h or n + z·(h − n).
State GruCell(const Composer& c, const at::Tensor& input, const at::Tensor& hidden,
              const State& state) {
  const std::vector<at::Tensor> x = input.chunk(3, 1);
  const std::vector<at::Tensor> h = hidden.chunk(3, 1);
  const auto gate = [&](size_t i) { return c("sigmoid", {c("add.Tensor", {x.at(i), h.at(i)})}); };
  const at::Tensor candidate =
      c("tanh", {c("add.Tensor", {x.at(2), c("mul.Tensor", {gate(0), h.at(2)})})});
  const at::Tensor update = gate(1);
  const at::Tensor next =
      c("add.Tensor", {c("mul.Tensor", {c("rsub.Scalar", {update, 1}), candidate}),
                       c("mul.Tensor", {update, state[0]})});
  const double unit = UnitRoundoff(DTypeOf(next).value_or(DType::kF32));
  c.context().allow(
      next, (update * (state[0] - candidate)).abs().to(at::kDouble).nan_to_num(HUGE_VAL, HUGE_VAL) *
                (2 * unit));
  return {next};
}

Cell PlainCell(std::string_view activation) {
  return [activation](const Composer& c, const at::Tensor& input, const at::Tensor& hidden,
                      const State&) {
    return State{c(activation, {c("add.Tensor", {input, hidden})})};
  };
}

// (input, state, parameters, has_biases, layers, dropout, train, bidirectional, batch_first). In
// half precision any step may be stored, as PyTorch's own are.
Definition Recurrent(const Cell& cell) {
  return [cell](const Composer& c) -> Stack {
    if (c.At(6).toBool() && c.At(5).toDouble() != 0) return {};
    const auto all = [&](size_t i) {
      State tensors;
      ForEachTensor(c.At(i), [&](const at::Tensor& x) { tensors.push_back(x); });
      return tensors;
    };
    const State initial = all(1);
    const State parameters = all(2);
    const int64_t count = initial[0].size(0);
    const int64_t each = std::ssize(parameters) / count;
    const bool is_batch_first = c.At(8).toBool();
    at::Tensor x = is_batch_first ? c.At(0).toTensor().transpose(0, 1) : c.At(0).toTensor();
    std::vector<State> finals(initial.size());
    State halves;
    for (int64_t layer = 0; layer < count; ++layer) {
      const auto linear = [&](const at::Tensor& y, int64_t i) {
        const bool has_bias = c.At(3).toBool() && i < 2;
        return c("linear", {y, parameters[layer * each + i],
                            has_bias ? parameters[layer * each + i + 2] : c10::IValue()});
      };
      State state;
      for (const at::Tensor& part : initial) state.push_back(part[layer]);
      State steps = linear(x, 0).unbind(0);
      const bool is_reversed = !halves.empty();
      if (is_reversed) std::ranges::reverse(steps);
      for (at::Tensor& step : steps) {
        state = cell(c, step, linear(state[0], 1), state);
        if (each % 2 == 1) state[0] = linear(state[0], each - 1);
        step = state[0];
      }
      if (is_reversed) std::ranges::reverse(steps);
      for (size_t i = 0; i < state.size(); ++i) finals[i].push_back(state[i]);
      halves.push_back(c("stack", {steps}));
      if (is_reversed || !c.At(7).toBool()) x = c("cat", {std::exchange(halves, {}), 2});
    }
    Stack results = {is_batch_first ? x.transpose(0, 1) : x};
    for (const State& parts : finals) results.emplace_back(c("stack", {parts}));
    return results;
  };
}

}  // namespace

CompositeTable SequenceDefinitions() {
  return {
      {"_scaled_dot_product_flash_attention_for_cpu",
       [](const Composer& c) { return Attention(c, {5, 3, 4, 6}, true); }},
      {"gru.input", Recurrent(GruCell)},
      {"lstm.input", Recurrent(LstmCell)},
      {"rnn_relu.input", Recurrent(PlainCell("relu"))},
      {"rnn_tanh.input", Recurrent(PlainCell("tanh"))},
      {"scaled_dot_product_attention",
       [](const Composer& c) { return Attention(c, {3, 4, 5, 6}, false); }},
  };
}

}  // namespace difftest::reference
