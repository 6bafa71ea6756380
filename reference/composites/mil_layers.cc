// MIL's matrix products and reductions, and the layers that are made of them.

#include <algorithm>
#include <numeric>

#include "ir/format.h"
#include "reference/composites/composer.h"

namespace difftest::reference {
namespace {

// The operands may differ in precision. The result has the first one's.
at::Tensor Product(const Composer& c, std::string_view name,
                   const std::vector<at::Tensor>& operands) {
  const bool is_mixed = operands[0].dtype() != operands[1].dtype();
  Stack arguments;
  for (const at::Tensor& x : operands) arguments.emplace_back(is_mixed ? c.Widen(x) : x);
  return c.Cast(c(name, arguments), operands[0].scalar_type());
}

at::Tensor Linear(const Composer& c) {
  Expect(c["weight"].dim() == 2, "the weight is not a matrix");
  std::vector operands = {c["x"], c["weight"]};
  if (c.Has("bias")) operands.push_back(c["bias"]);
  return Product(c, "linear", operands);
}

at::Tensor MatMul(const Composer& c) {
  const auto operand = [&](const std::string& name) {
    return c.Get("transpose_" + name, false) && c[name].dim() > 1 ? c[name].mT() : c[name];
  };
  return Product(c, "matmul", {operand("x"), operand("y")});
}

// As a batched matrix product: one axis is summed, one comes from each side, and the rest are
// shared.
at::Tensor Einsum(const Composer& c) {
  std::string equation = c.Text("equation");
  std::erase(equation, ' ');
  const size_t comma = equation.find(',');
  const size_t arrow = equation.find("->");
  const std::vector<at::Tensor> values = c.List("values");
  if (comma >= arrow || arrow == std::string::npos || values.size() != 2)
    throw InputError("it needs two values, and an equation with a comma and an arrow");
  const std::string left = equation.substr(0, comma);
  const std::string right = equation.substr(comma + 1, arrow - comma - 1);
  const std::string result = equation.substr(arrow + 2);

  const auto keep = [](std::string letters, const std::string& other, bool if_in_other) {
    std::erase_if(letters, [&](char letter) {
      return (other.find(letter) != std::string::npos) != if_in_other;
    });
    return letters;
  };
  const std::string batch = keep(keep(left, right, true), result, true);
  const std::string summed = keep(left, result, false);
  const std::string rows = keep(left, right, false);
  const std::string columns = keep(right, left, false);
  if (summed.size() != 1 || rows.size() != 1 || columns.size() != 1)
    throw InputError("the equation is not one of MIL's");
  const auto arranged = [](const at::Tensor& x, const std::string& from, const std::string& to) {
    Ints order;
    for (const char letter : to)
      order.push_back(static_cast<int64_t>(std::min(from.find(letter), from.size())));
    return x.permute(order);
  };
  return arranged(Product(c, "matmul",
                          {arranged(values[0], left, batch + rows + summed),
                           arranged(values[1], right, batch + summed + columns)}),
                  batch + rows + columns, result);
}

Ints AxesOrAll(const Composer& c) {
  Ints all(c["x"].dim());
  std::iota(all.begin(), all.end(), 0);
  return c.Has("axes") ? c.IntList("axes") : all;
}

int64_t AxisOrLast(const Composer& c) {
  return c10::maybe_wrap_dim(c.Int("axis", -1), c["x"].dim(), false);
}

Composite Reduce(std::string_view name) {
  return [name](const Composer& c) {
    return c.Cast(c(name, {c.Widen(c["x"]), AxesOrAll(c), c.Get("keep_dims", false)}),
                  c["x"].scalar_type());
  };
}

// MIL leaves open which of two equal elements it names, as topk's bound does.
Composite IndexOfExtreme(bool largest) {
  return [largest](const Composer& c) {
    const int64_t axis = AxisOrLast(c);
    const at::Tensor index = c.Cast(c.Results("topk", {c["x"], 1, axis, largest})[1].toTensor(),
                                    c.NamedType("output_dtype", "int32"));
    return c.Get("keep_dims", false) ? index : index.squeeze(axis);
  };
}

Stack TopK(const Composer& c) {
  if (!c.Get("sort", true)) throw UnsupportedError("unsorted results may come in any order");
  const Stack results =
      c.Results("topk", {c["x"], c.Int("k", 1), AxisOrLast(c), !c.Get("ascending", false)});
  c.Ignore({"output_indices_dtype"});  // If it gives no indices.
  if (!c.Get("return_indices", true)) return {results[0]};
  return {results[0], c.Cast(results[1].toTensor(), c.NamedType("output_indices_dtype", "int32"))};
}

at::Tensor LayerNorm(const Composer& c) {
  const at::Tensor x = c.Widen(c["x"]);
  const Ints axes = AxesOrAll(c);
  Expect(!axes.empty(), "it needs an axis");
  const at::Tensor centered = c("sub.Tensor", {x, c("mean.dim", {x, axes, true})});
  const at::Tensor variance = c("mean.dim", {c("mul.Tensor", {centered, centered}), axes, true});
  at::Tensor y = c("mul.Tensor",
                   {centered, c("rsqrt", {c("add.Scalar", {variance, c.Get("epsilon", 1e-5F)})})});
  Ints shape(x.dim(), 1);
  for (const int64_t axis : axes) shape.at(c10::maybe_wrap_dim(axis, x.dim())) = x.size(axis);
  if (c.Has("gamma")) y = c("mul.Tensor", {y, c.Reshape(c.Widen(c["gamma"]), shape)});
  if (c.Has("beta")) y = c("add.Tensor", {y, c.Reshape(c.Widen(c["beta"]), shape)});
  return c.Cast(y, c["x"].scalar_type());
}

// Its gates are ordered input, forget, output, candidate. ATen's own LSTM has the last two swapped.
Stack Lstm(const Composer& c) {
  const std::string direction = c.Text("direction", "forward");
  if ((direction != "forward" && direction != "reverse") || c.Has("peephole") || c.Has("clip"))
    throw UnsupportedError("the reference's LSTM has one direction, and no peepholes or clipping");
  const auto activate = [&](std::string_view which, std::string_view fallback,
                            const at::Tensor& x) {
    const std::string name = c.Text(which, fallback);
    if (name != "relu" && name != "sigmoid" && name != "tanh")
      throw UnsupportedError(Format("the reference's LSTM lacks the activation {}", name));
    return c(name, {x});
  };
  const at::IntArrayRef state = c["initial_h"].sizes();
  if (c["x"].dim() != 3 || state.size() != 2 || c["initial_c"].sizes() != state ||
      state[0] != c["x"].size(1) || c["weight_ih"].sizes() != Ints{4 * state[1], c["x"].size(2)} ||
      c["weight_hh"].sizes() != Ints{4 * state[1], state[1]})
    throw InputError("the state or the weights do not fit x");
  Expect(c["x"].size(0) > 0, "the sequence is empty");
  std::vector<at::Tensor> steps = c.Widen(c["x"]).unbind(0);
  if (direction == "reverse") std::ranges::reverse(steps);
  const at::Tensor input_weight = c.Widen(c["weight_ih"]);
  const at::Tensor hidden_weight = c.Widen(c["weight_hh"]);
  const c10::IValue bias = c.Has("bias") ? c.Widen(c["bias"]) : c10::IValue();
  at::Tensor hidden = c.Widen(c["initial_h"]);
  at::Tensor cell = c.Widen(c["initial_c"]);
  for (at::Tensor& step : steps) {
    const std::vector<at::Tensor> gates = c("add.Tensor", {c("linear", {step, input_weight, bias}),
                                                           c("linear", {hidden, hidden_weight})})
                                              .chunk(4, 1);
    const auto gated = [&](size_t gate, const at::Tensor& x) {
      return c("mul.Tensor", {activate("recurrent_activation", "sigmoid", gates.at(gate)), x});
    };
    cell = c("add.Tensor",
             {gated(1, cell), gated(0, activate("cell_activation", "tanh", gates.at(3)))});
    hidden = gated(2, activate("activation", "tanh", cell));
    step = hidden.unsqueeze(0);
  }
  if (direction == "reverse") std::ranges::reverse(steps);
  // A copy of the last state keeps more of its bound than a concatenation does.
  const bool is_sequence = c.Get("output_sequence", false) && steps.size() > 1;
  const at::Tensor output = is_sequence ? c("cat", {steps, 0}) : c("clone", {hidden.unsqueeze(0)});
  const at::ScalarType dtype = c["x"].scalar_type();
  return {c.Cast(output, dtype), c.Cast(hidden, dtype), c.Cast(cell, dtype)};
}

}  // namespace

CompositeTable MilLayers() {
  return {
      {"einsum", Einsum},
      {"layer_norm", LayerNorm},
      {"linear", Linear},
      {"lstm", Lstm},
      {"matmul", MatMul},
      {"reduce_argmax", IndexOfExtreme(true)},
      {"reduce_argmin", IndexOfExtreme(false)},
      {"reduce_max", Reduce("amax")},
      {"reduce_mean", Reduce("mean.dim")},
      {"reduce_sum", Reduce("sum.dim_IntList")},
      {"softmax",
       [](const Composer& c) {
         return c.Cast(c("softmax.int", {c.Widen(c["x"]), AxisOrLast(c)}), c["x"].scalar_type());
       }},
      {"topk", TopK},
  };
}

}  // namespace difftest::reference
