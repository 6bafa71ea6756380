// What ONNX Runtime's optimizers fuse: activations, norms, and products with what follows them.

#include <ATen/ops/arange.h>

#include "reference/composites/onnx/node.h"

namespace difftest::reference::onnx {
namespace {

// The operand of that name may not make `x` larger.
at::Tensor PlusIfGiven(const Node& n, const at::Tensor& x, std::string_view name) {
  return n.Has(name) ? n("add.Tensor", {x, n[name].expand(x.sizes())}) : x;
}

auto Gelu(const char* approximation) {
  return [=](const Node& n) { return n("gelu", {PlusIfGiven(n, n.In(0), "bias"), approximation}); };
}

at::Tensor QuickGelu(const Node& n) {
  const at::Tensor scaled = n("mul.Scalar", {n.In(0), n.Real("alpha", 1.702F)});
  return n("mul.Tensor", {n.In(0), n("sigmoid", {scaled})});
}

// With the mean, which is 0, and the reciprocal of the RMS.
Stack RmsNorm(const Node& n, const at::Tensor& x, const at::Tensor& scale, int64_t axis,
              double epsilon) {
  const at::Tensor wide = n.Widen(x);
  const at::Tensor squares =
      n("mean.dim", {n("mul.Tensor", {wide, wide}), Sequence(axis, x.dim()), true});
  const at::Tensor factor = n("rsqrt", {n("add.Scalar", {squares, epsilon})});
  const at::Tensor normalized = n.Cast(n("mul.Tensor", {wide, factor}), scale.scalar_type());
  return {n("mul.Tensor", {normalized, scale.expand(x.sizes())}), factor.new_zeros(factor.sizes()),
          factor};
}

Stack SimplifiedLayerNorm(const Node& n) {
  if (n.Whole("stash_type", 1) != 1)
    throw UnsupportedError("the reference keeps statistics in f32");
  const Stack all =
      RmsNorm(n, n.In(0), n.In(1), n.Axis(n.In(0).dim(), -1), n.Real("epsilon", 1e-5F));
  return {all[0], all[2]};
}

Stack LayerNormOf(const Node& n, const at::Tensor& x) {
  const c10::IValue beta = n.Has("beta") ? n.Widen(n["beta"]) : c10::IValue();
  Stack results = n.Results("native_layer_norm", {n.Widen(x), Ints{x.size(-1)}, n.Widen(n["gamma"]),
                                                  beta, n.Real("epsilon", 1e-12F)});
  results[0] = n.Cast(results[0].toTensor(), x.scalar_type());
  return results;
}

auto SkipNorm(bool is_simplified) {
  return [=](const Node& n) {
    const at::Tensor sum =
        PlusIfGiven(n, n("add.Tensor", {n.In(0), n["skip"].expand_as(n.In(0))}), "bias");
    Stack results = is_simplified
                        ? RmsNorm(n, sum, n["gamma"], sum.dim() - 1, n.Real("epsilon", 1e-12F))
                        : LayerNormOf(n, sum);
    results.emplace_back(sum);
    return results;
  };
}

Stack EmbedLayerNorm(const Node& n) {
  n.Ignore({"mask_index_type"});
  const at::Tensor words = n.In(0);
  Expect(words.dim() == 2, "it needs a batch of sequences");
  const auto rows = [&](std::string_view table, const at::Tensor& ids) {
    return n("embedding", {n[table], ids});
  };
  const at::Tensor positions =
      n.Has("position_ids") ? n["position_ids"] : at::arange(words.size(1));
  at::Tensor sum =
      n("add.Tensor", {rows("word_embedding", words), rows("position_embedding", positions)});
  if (n.Has("segment_ids"))
    sum = n("add.Tensor", {sum, rows("segment_embedding", n["segment_ids"])});
  const at::Tensor lengths = n.Has("mask")
                                 ? n("sum.dim_IntList", {n("eq.Scalar", {n["mask"], 1}), Ints{1}})
                                 : words.new_zeros({words.size(0)});
  return {LayerNormOf(n, sum)[0], n.Cast(lengths, at::kInt), sum};
}

at::Tensor FusedMatMul(const Node& n) {
  const auto turned = [&](at::Tensor x, const std::string& side) {
    if (n.Is("transBatch" + side)) x = x.movedim(0, -2);
    return n.Is("trans" + side) && x.dim() > 1 ? x.transpose(-2, -1) : x;
  };
  const at::Tensor y = n("matmul", {turned(n.In(0), "A"), turned(n.In(1), "B")});
  return n.Real("alpha", 1) == 1 ? y : n("mul.Scalar", {y, n.Real("alpha", 1)});
}

at::Tensor Activated(const Node& n, const at::Tensor& x, std::vector<double> parameters) {
  const std::string name = n.Choice(
      "activation", {"Identity", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "Clip", "HardSigmoid"});
  const auto needs = [&](size_t count) {
    Expect(parameters.size() >= count, "its activation lacks a parameter");
  };
  if (name == "Identity") return x;
  if (name == "LeakyRelu") {
    needs(1);
    return n("leaky_relu", {x, parameters[0]});
  }
  if (name != "Clip" && name != "HardSigmoid") return n.Delegate(name, {{"X", x}})[0].toTensor();
  needs(2);
  if (name == "Clip")
    return n.Cast(n("clamp", {n.Widen(x), parameters[0], parameters[1]}), x.scalar_type());
  return n("clamp", {n("add.Scalar", {n("mul.Scalar", {x, parameters[0]}), parameters[1]}), 0, 1});
}

at::Tensor FusedConv(const Node& n) {
  const at::Tensor y = Convolve(n, n.In(0), n.In(1), n.Optional("B"));
  return Activated(n, PlusIfGiven(n, y, "Z"), n.Reals("activation_params"));
}

at::Tensor FusedGemm(const Node& n) {
  const Stack y = n.Delegate("Gemm", {{"A", n.In(0)}, {"B", n.In(1)}, {"C", n.Optional("C")}},
                             {"alpha", "beta", "transA", "transB"});
  std::vector<double> parameters = n.Reals("activation_alpha");
  for (const double beta : n.Reals("activation_beta")) parameters.push_back(beta);
  return Activated(n, y[0].toTensor(), parameters);
}

}  // namespace

Table FusedLayers() {
  return {{"BiasGelu", Gelu("none")},
          {"EmbedLayerNormalization", EmbedLayerNorm},
          {"FastGelu", Gelu("tanh")},
          {"FusedConv", FusedConv},
          {"FusedGemm", FusedGemm},
          {"FusedMatMul", FusedMatMul},
          {"Gelu", Gelu("none")},
          {"QuickGelu", QuickGelu},
          {"SimplifiedLayerNormalization", SimplifiedLayerNorm},
          {"SkipLayerNormalization", SkipNorm(false)},
          {"SkipSimplifiedLayerNormalization", SkipNorm(true)}};
}

}  // namespace difftest::reference::onnx
