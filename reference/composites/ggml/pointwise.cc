// ggml's arithmetic, activations and gates. Each computes in f32, and rounds to its source's dtype.

#include "reference/composites/ggml/node.h"

namespace difftest::reference::ggml_ops {
namespace {

using Function = std::function<at::Tensor(const Node&, const at::Tensor&)>;

Function Aten(const char* name) {
  return [name](const Node& n, const at::Tensor& x) { return n(name, {x}); };
}

// The CPU looks it up in a table, from f16 to f16.
Function Tabulated(const Function& function) {
  return [function](const Node& n, const at::Tensor& x) {
    if (!n.kernel().has_tables || !n.context().may_round) return function(n, x);
    const auto rounded = [&](const at::Tensor& y) {
      const double unit = UnitRoundoff(DType::kF16);
      const at::Tensor size = y.abs().to(at::kDouble).nan_to_num(0, 0);
      n.context().may_round(y, DType::kF16,
                            size.clamp_min(FormatOf(DType::kF16).least_normal()) * unit);
      return y;
    };
    return rounded(function(n, rounded(n("clone", {x}))));
  };
}

at::Tensor TanhGelu(const Node& n, const at::Tensor& x) { return n("gelu", {x, "tanh"}); }

at::Tensor Swish(const Node& n, const at::Tensor& x, double slope) {
  return n("mul.Tensor", {x, n("sigmoid", {n("mul.Scalar", {x, slope})})});
}

at::Tensor QuickGelu(const Node& n, const at::Tensor& x) { return Swish(n, x, 1.702); }

at::Tensor LikeSource(const Node& n, const at::Tensor& y) {
  return n.Cast(y, n.Source(0).scalar_type());
}

Meaning Unary(const Function& function) {
  return [function](const Node& n) { return LikeSource(n, function(n, n.Floats(0))); };
}

Meaning Binary(const char* name) {
  return [name](const Node& n) {
    return LikeSource(n, n(name, {n.Floats(0), n.Tiled(n.Floats(1), n.Source(0).sizes())}));
  };
}

// What is activated, and what that is multiplied by: two sources, or the halves of one's rows.
std::pair<at::Tensor, at::Tensor> GateAndValue(const Node& n) {
  const at::Tensor a = n.Floats(0);
  if (n.HasAt(1)) {
    Require(n.Source(1).sizes() == a.sizes() && n.Source(1).dtype() == n.Source(0).dtype(),
            "its sources have to be alike");
    return {a, n.Floats(1)};
  }
  Require(a.size(3) % 2 == 0, "its rows have no halves");
  const std::vector<at::Tensor> halves = a.chunk(2, 3);
  const size_t gate = n.Whole("swapped") != 0 ? 1 : 0;
  return {halves[gate], halves[1 - gate]};
}

Meaning Gated(const Function& activation) {
  return [activation](const Node& n) {
    const auto [gate, value] = GateAndValue(n);
    return LikeSource(n, n("mul.Tensor", {activation(n, gate), value}));
  };
}

at::Tensor ClampedSwiglu(const Node& n) {
  const auto [gate, value] = GateAndValue(n);
  const double limit = n.Number("limit");
  const at::Tensor activated = Swish(n, n("clamp_max", {gate, limit}), n.Number("alpha"));
  return LikeSource(
      n, n("mul.Tensor", {activated, n("add.Scalar", {n("clamp", {value, -limit, limit}), 1})}));
}

}  // namespace

Meanings Pointwise() {
  Meanings meanings = {
      {"add", Binary("add.Tensor")},
      {"sub", Binary("sub.Tensor")},
      {"mul", Binary("mul.Tensor")},
      {"div", Binary("div.Tensor")},
      {"clamp", Unary([](const Node& n, const at::Tensor& x) {
         Require(n.Number("min") <= n.Number("max"), "its limits are in the wrong order");
         return n("clamp", {x, n.Number("min"), n.Number("max")});
       })},
      {"fill", Unary([](const Node& n, const at::Tensor& x) {
         return x.new_full(x.sizes(), n.Number("value"));
       })},
      {"scale", Unary([](const Node& n, const at::Tensor& x) {
         const at::Tensor y = n("mul.Scalar", {x, n.Number("scale")});
         return n.Number("bias") == 0 ? y : n("add.Scalar", {y, n.Number("bias")});
       })},
      {"sqr", Unary([](const Node& n, const at::Tensor& x) { return n("mul.Tensor", {x, x}); })},
      {"gelu", Unary(Tabulated(TanhGelu))},
      {"gelu_erf", Unary(Aten("gelu"))},
      {"gelu_quick", Unary(Tabulated(QuickGelu))},
      {"geglu", Gated(Tabulated(TanhGelu))},
      {"geglu_erf", Gated(Aten("gelu"))},
      {"geglu_quick", Gated(Tabulated(QuickGelu))},
      {"reglu", Gated(Aten("relu"))},
      {"swiglu", Gated(Aten("silu"))},
      {"swiglu_oai", ClampedSwiglu}};
  for (const char* name : {"abs", "cos", "elu", "exp", "hardsigmoid", "hardswish", "log", "neg",
                           "relu", "sigmoid", "silu", "sin", "softplus", "sqrt", "tanh"})
    meanings.emplace_back(name, Unary(Aten(name)));
  return meanings;
}

}  // namespace difftest::reference::ggml_ops
