// Matrix products, reductions and normalizations.

#include <algorithm>
#include <cctype>
#include <cmath>

#include "harness/engines/onnx/translation.h"

namespace difftest::harness::to_onnx {
namespace {

using enum DType;

Wire MatMul(const Translation& c) {
  return Product(c, "MatMul", "MatMulInteger", {"self", c.Has("mat2") ? "mat2" : "other"}, {});
}

Wire SwapLastAxes(const Translation& c, const Wire& x, int64_t rank) {
  Ints order = Axes(rank);
  std::swap(order.back(), order.end()[-2]);
  return c.Transpose(x, order);
}

Wire MilMatMul(const Translation& c) {
  const DType dtype = c["x"].dtype == c["y"].dtype ? c.dtype() : Wide(c.dtype());
  const auto operand = [&](const std::string& name) {
    if (c.RankOf(name) < 2 || c.Int("transpose_" + name) == 0) return c.As(name, dtype);
    return SwapLastAxes(c, c.As(name, dtype), c.RankOf(name));
  };
  return c("MatMul", {operand("x"), operand("y")});
}

Wire Linear(const Translation& c) {
  if (c.RankOf(c.first()) == 2 && c.RankOf("weight") == 2)
    return Product(c, "Gemm", "", {c.first(), "weight", "bias"}, {{"transB", 1}});
  const DType dtype = c.Has("bias") || c["weight"].dtype != c.dtype() ? Wide(c.dtype()) : c.dtype();
  const Wire weight = c.As("weight", dtype);
  const Wire y = c("MatMul", {c.As(c.first(), dtype),
                              c.RankOf("weight") == 2 ? c.Transpose(weight, {1, 0}) : weight});
  return c.Has("bias") ? c("Add", {y, c.As("bias", dtype)}) : y;
}

// PyTorch does not read an operand whose factor is 0, even if it holds NaN.
Wire AddMatMul(const Translation& c) {
  const double alpha = c.Real("alpha", 1);
  const double beta = c.Real("beta", 1);
  if (c.dtype() == kF64 && (RoundTo(kF32, alpha) != alpha || RoundTo(kF32, beta) != beta))
    c.Refuse("ONNX holds its factors as f32");
  return c("Gemm", {c["mat1"], c["mat2"], beta == 0 ? Wire() : c["self"]},
           {{"alpha", alpha}, {"beta", beta}});
}

Wire Einsum(const Translation& c) {
  return c("Einsum", c.Tensors("values"), {{"equation", c.Text("equation")}});
}

Rule Reduction(const std::string& type) {
  return [type](const Translation& c) {
    const Ints axes = c.RankOf(c.first()) == 0 ? Ints() : c.List(c.Has("axes") ? "axes" : "dim");
    // A mean in f16 of another dtype does not round its terms first.
    const bool is_mean = type == "ReduceMean" && c[c.first()].dtype != c.dtype();
    return c.Reduce(type, c.As(c.first(), is_mean ? Wide(c.dtype()) : c.dtype()), axes,
                    c.Int("keepdim", c.Int("keep_dims")) != 0);
  };
}

Rule IndexOfExtreme(const std::string& type) {
  return [type](const Translation& c) {
    if (c.Has("x"))
      return c(type, {c["x"]}, {{"axis", c.Int("axis", -1)}, {"keepdims", c.Int("keep_dims")}},
               kI64);
    const Wire x = c.Has("dim") && c.RankOf("self") > 0
                       ? c["self"]
                       : c.Reshape(c["self"], {ElementCount(c.ShapeOf("self"))});
    return c.Reshape(c(type, {x}, {{"axis", c.Int("dim")}}, kI64), c.shape());
  };
}

Wires TopK(const Translation& c) {
  return c.Node("TopK", {c["x"], c.Numbers({c.Int("k", 1)})},
                {{"axis", c.Int("axis", -1)}, {"largest", 1 - c.Int("ascending")}},
                {c.dtype(), kI64});
}

Rule Softmax(const std::string& type) {
  return [type](const Translation& c) {
    if (c.RankOf(c.first()) == 0) c.Refuse("ONNX's Softmax needs an axis");
    return c(type, {c.As(c.first(), c.dtype())}, {{"axis", c.Int("dim", c.Int("axis", -1))}});
  };
}

Wires BatchNorm(const Translation& c) {
  if (c.Int("training") != 0) c.Refuse("difftest has no translation of it in training");
  const Wire mean = c["running_mean"];
  const DType dtype = mean.dtype == c.dtype() ? c.dtype() : Wide(c.dtype());
  const double epsilon = c.Real("eps");
  const auto affine = [&](std::string_view name, double neutral) {
    return c.Has(name) ? c.As(name, dtype)
                       : c.Constant(Tensor::Full(dtype, c.ShapeOf("running_mean"), neutral));
  };
  // ONNX holds epsilon as an f32, which is too coarse for f64.
  const Wire variance = dtype == kF64 ? c("Add", {c["running_var"], c.Number(kF64, epsilon)})
                                      : c.As("running_var", dtype);
  Wires results = {c(
      "BatchNormalization",
      {c.As("input", dtype), affine("weight", 1), affine("bias", 0), c.Cast(mean, dtype), variance},
      {{"epsilon", dtype == kF64 ? 0.0 : epsilon}})};
  while (results.size() < c.step().results.size())
    results.push_back(c.Constant(Tensor(c.dtype(results.size()), {0})));
  return results;
}

// ONNX normalizes the last axes, so others are moved there and back.
Wire LayerNorm(const Translation& c) {
  const int64_t rank = c.RankOf("x");
  Ints order = Axes(rank);
  Ints axes = c.List("axes", order);
  for (int64_t& axis : axes) axis = Wrapped(axis, rank);
  std::ranges::stable_partition(order,
                                [&](int64_t axis) { return std::ranges::count(axes, axis) == 0; });
  Shape inner;
  for (int64_t i = rank - std::ssize(axes); i < rank; ++i) inner.push_back(c.shape()[order[i]]);
  const bool moves = !std::ranges::is_sorted(order);
  const Wire scale = c.Has("gamma") ? c.Parameter("gamma", c.dtype(), inner)
                                    : c.Constant(Tensor::Full(c.dtype(), inner, 1));
  const Wire y =
      c("LayerNormalization",
        {moves ? c.Transpose(c["x"], order) : c["x"], scale, c.Parameter("beta", c.dtype(), inner)},
        {{"axis", -std::ssize(axes)}, {"epsilon", c.Real("epsilon", 1e-5)}});
  return moves ? c.Transpose(y, Inverse(order)) : y;
}

Wires AtenLayerNorm(const Translation& c) {
  if (c.dtype() == kF64) c.Refuse("ONNX holds its epsilon and its statistics as f32");
  const Shape inner = c.List("normalized_shape");
  const Wire scale = c.Has("weight") ? c.Parameter("weight", c.dtype())
                                     : c.Constant(Tensor::Full(c.dtype(), inner, 1));
  std::vector dtypes(c.step().results.size(), kF32);
  dtypes[0] = c.dtype();
  return c.Node("LayerNormalization", {c["input"], scale, c.Parameter("bias", c.dtype())},
                {{"axis", -std::ssize(inner)}, {"epsilon", c.Real("eps", 1e-5)}}, dtypes);
}

Wire RunningSum(const Translation& c) {
  if (c.RankOf("self") == 0) return c["self"];
  return c("CumSum", {c.Cast(c.As("self", c.dtype()), Wide(c.dtype())), c.As("dim", kI64)});
}

// Keys or values, with a head for each of the query's.
Wire PerHead(const Translation& c, std::string_view name, DType dtype) {
  const Shape own = c.ShapeOf(name);
  if (c.Int("enable_gqa") == 0 || own.size() < 3) return c.As(name, dtype);
  Ints heads(c.shape().end()[-3]);
  for (size_t i = 0; i < heads.size(); ++i) heads[i] = i * own.end()[-3] / heads.size();
  return c("Gather", {c.As(name, dtype), c.Numbers(heads)}, {{"axis", -3}});
}

// ONNX has it as one op only from opset 23 on.
Wire Attention(const Translation& c) {
  if (c.Real("dropout_p") != 0) c.Refuse("with dropout it is random");
  const DType dtype = Wide(c.dtype());
  const Shape query = c.ShapeOf("query");
  const Wire products = c(
      "MatMul", {c.As("query", dtype), SwapLastAxes(c, PerHead(c, "key", dtype), c.RankOf("key"))});
  Wire scores = c("Mul", {products, c.Number(dtype, c.Real("scale", 1 / std::sqrt(query.back())))});
  const Wire hidden = c.Number(dtype, -HUGE_VAL);
  Wire mask = c.Has("attn_mask") ? c["attn_mask"] : Wire();
  if (c.Int("is_causal") != 0) {
    const Tensor all = Tensor::Full(kBool, {query.end()[-2], c.ShapeOf("key").end()[-2]}, 1);
    mask = c("Trilu", {c.Constant(all)}, {{"upper", 0}});
  }
  const Wire zero = c.Number(dtype, 0);
  if (mask.dtype == kBool) mask = c("Where", {mask, zero, hidden}, {}, dtype);
  if (!mask.name.empty()) scores = c("Add", {scores, c.Cast(mask, dtype)});
  // A row that sees nothing gives zeros.
  const Wire is_blind = c.Reduce("ReduceMin", c.Cast(c("Equal", {scores, hidden}, {}, kBool), kI32),
                                 {std::ssize(query) - 1}, true);
  const Wire weights =
      c("Where", {c.Cast(is_blind, kBool), zero, c("Softmax", {scores})}, {}, dtype);
  return c("MatMul", {weights, PerHead(c, "value", dtype)});
}

// MIL orders the gates input, forget, output, cell; and ONNX input, output, forget, cell.
Wires Lstm(const Translation& c) {
  const DType dtype = Wide(c.dtype());
  const int64_t size = c.ShapeOf("initial_h")[1];
  const auto gates = [&](std::string_view name, Shape shape) {
    const Wire by_gate = c.Reshape(c.As(name, dtype), {4, ElementCount(c.ShapeOf(name)) / 4});
    shape.insert(shape.begin(), {1, 4 * size});
    return c.Reshape(c("Gather", {by_gate, c.Numbers({0, 2, 1, 3})}), shape);
  };
  const auto state = [&](std::string_view name) {
    return c("Unsqueeze", {c.As(name, dtype), c.Numbers({0})});
  };
  std::vector activations = {c.Text("recurrent_activation", "sigmoid"),
                             c.Text("cell_activation", "tanh"), c.Text("activation", "tanh")};
  for (std::string& name : activations) name[0] = static_cast<char>(std::toupper(name[0]));
  const Wire bias =
      c.Has("bias")
          ? c("Concat", {gates("bias", {}), c.Constant(Tensor::Full(dtype, {1, 4 * size}, 0))},
              {{"axis", 1}})
          : Wire();
  const Wires y = c.Node("LSTM",
                         {c.As("x", dtype),
                          gates("weight_ih", {c.ShapeOf("x")[2]}),
                          gates("weight_hh", {size}),
                          bias,
                          {},
                          state("initial_h"),
                          state("initial_c")},
                         {{"hidden_size", size},
                          {"direction", c.Text("direction", "forward")},
                          {"activations", activations}},
                         {dtype, dtype, dtype});
  return {c.Reshape(y[c.Int("output_sequence") != 0 ? 0 : 1], c.shape()),
          c.Reshape(y[1], c.ShapeOf("initial_h")), c.Reshape(y[2], c.ShapeOf("initial_h"))};
}

}  // namespace

RuleTable LayerRules() {
  return {
      {"aten._native_batch_norm_legit_no_training aten.batch_norm", BatchNorm},
      {"aten._softmax aten.softmax.int mil.softmax", Softmax("Softmax")},
      {"aten._log_softmax aten.log_softmax.int", Softmax("LogSoftmax")},
      {"aten.addmm", AddMatMul},
      {"aten.amax mil.reduce_max", Reduction("ReduceMax")},
      {"aten.amin", Reduction("ReduceMin")},
      {"aten.prod aten.prod.dim_int", Reduction("ReduceProd")},
      {"aten.argmax mil.reduce_argmax", IndexOfExtreme("ArgMax")},
      {"aten.argmin mil.reduce_argmin", IndexOfExtreme("ArgMin")},
      {"aten.bmm aten.matmul aten.mm", MatMul},
      {"aten.cumsum", RunningSum},
      {"aten.layer_norm aten.native_layer_norm", AtenLayerNorm},
      {"aten.scaled_dot_product_attention", Attention},
      {"aten.linear mil.linear", Linear},
      {"aten.mean aten.mean.dim mil.reduce_mean", Reduction("ReduceMean")},
      {"aten.sum aten.sum.dim_IntList mil.reduce_sum", Reduction("ReduceSum")},
      {"mil.einsum", Einsum},
      {"mil.layer_norm", LayerNorm},
      {"mil.lstm", Lstm},
      {"mil.matmul", MilMatMul},
      {"mil.topk", TopK},
  };
}

}  // namespace difftest::harness::to_onnx
