// Matrix products, reductions, and the layers that are made of them.

#include <algorithm>

#include "ir/format.h"
#include "ir/mil/types.h"
#include "subject/blocks/elementwise.h"
#include "subject/blocks/movement.h"
#include "subject/blocks/products.h"
#include "subject/blocks/reductions.h"
#include "subject/ops/mil/arguments.h"

namespace difftest::subject::mil {
namespace {

View Transposed(const View& x) {
  if (x.rank() < 2) return x;
  Axes order = IdentityOrder(x.rank());
  std::swap(order.back(), order[x.rank() - 2]);
  return x.Permute(order);
}

View Linear(const Arguments& in) {
  Require(in["weight"].rank() == 2, "the weight is not a matrix");
  return Multiply(in.graph(), in["x"], Transposed(in["weight"]), in.IfGiven("bias"));
}

View MatrixProduct(const Arguments& in) {
  return Multiply(in.graph(), in.Flag("transpose_x") ? Transposed(in["x"]) : in["x"],
                  in.Flag("transpose_y") ? Transposed(in["y"]) : in["y"]);
}

// MIL has one equation, with or without a batch, under any names.
View Einsum(const Arguments& in) {
  std::string equation = in.Text("equation", "");
  std::erase(equation, ' ');
  std::string seen;
  for (char& c : equation) {
    if (c == ',' || c == '-' || c == '>') continue;
    if (seen.find(c) == std::string::npos) seen += c;
    c = static_cast<char>('a' + seen.find(c));
  }
  const std::vector<View> values = in.List("values");
  const size_t rank = values[0].rank();
  Require(values.size() == 2 && values[1].rank() == rank &&
              ((rank == 4 && equation == "abcd,adce->abce") ||
               (rank == 3 && equation == "abc,cbd->abd")),
          "MIL's equations are nchw,nwhu->nchu and chw,whr->chr");
  const Axes order = rank == 4 ? Axes{0, 2, 1, 3} : Axes{1, 0, 2};
  return Multiply(in.graph(), values[0].Permute(order), values[1].Permute(order)).Permute(order);
}

std::vector<int64_t> AxesOrAll(const Arguments& in) {
  return in.Has("axes") ? in.Ints("axes") : std::vector<int64_t>();
}

Lowering Reducing(Reduction reduction) {
  return [reduction](const Arguments& in) {
    return in.graph().Cast(
        ReduceAxes(in.graph(), in["x"], reduction, AxesOrAll(in), in.Flag("keep_dims")),
        in["x"].dtype);
  };
}

View AsIndices(const Arguments& in, const View& indices, std::string_view dtype_argument) {
  return in.graph().Cast(indices, difftest::mil::DTypeNamed(in.Text(dtype_argument, "int32")));
}

Lowering IndexOfFirst(Rank op) {
  return [op](const Arguments& in) {
    const size_t axis = in.Axis(in["x"].rank(), -1);
    const View index = AsIndices(in, RankAlong(in.graph(), in["x"], axis, 1, op), "output_dtype");
    return in.Flag("keep_dims") ? index : index.Select(axis, 0);
  };
}

std::vector<View> TopK(const Arguments& in) {
  if (!in.Flag("sort", true)) throw UnsupportedError("unsorted results may come in any order");
  const View x = in["x"];
  const size_t axis = in.Axis(x.rank(), -1);
  const View indices =
      RankAlong(in.graph(), x, axis, in.Int("k", 1), {.largest_first = !in.Flag("ascending")});
  std::vector<View> results = {TakeAlong(in.graph(), x, axis, indices)};
  in.Ignore({"output_indices_dtype"});  // If it returns none.
  if (in.Flag("return_indices", true))
    results.push_back(AsIndices(in, indices, "output_indices_dtype"));
  return results;
}

View Softmax(const Arguments& in) {
  const View x = in["x"];
  return in.graph().Cast(SoftmaxAlong(in.graph(), x, in.Axis(x.rank(), -1)), x.dtype);
}

View LayerNorm(const Arguments& in) {
  Graph& graph = in.graph();
  const View x = in["x"];
  const std::vector<int64_t> axes = AxesOrAll(in);
  Shape normalized = axes.empty() ? x.shape() : Shape(x.rank(), 1);
  for (const int64_t axis : axes)
    normalized[WrapAxis(axis, x.rank())] = x.shape()[WrapAxis(axis, x.rank())];
  const auto parameter = [&](std::string_view name, double absent) {
    return in.Has(name) ? graph.Reshape(in[name], normalized) : graph.Scalar(x.dtype, absent);
  };

  const View centered = graph.Map("sub", {x, ReduceAxes(graph, x, Reduction::kMean, axes, true)});
  const View variance =
      ReduceAxes(graph, graph.Map("mul", {centered, centered}), Reduction::kMean, axes, true);
  const View deviation =
      graph.Map("sqrt", {graph.Map("add", {variance, in.ScalarOr("epsilon", 1e-5)})});
  return graph.Map(
      "multiply_add",
      {graph.Map("div", {centered, deviation}), parameter("gamma", 1), parameter("beta", 0)},
      x.dtype);
}

// x is steps,batch,inputs. The gates' rows are in the order input, forget, output, candidate.
std::vector<View> Lstm(const Arguments& in) {
  const std::string direction = in.Text("direction", "forward");
  if ((direction != "forward" && direction != "reverse") || in.Has("peephole") || in.Has("clip"))
    throw UnsupportedError("the engine's LSTM has one direction, and no peepholes or clipping");
  Graph& graph = in.graph();
  const auto activate = [&](std::string_view argument, std::string_view fallback,
                            const View& value) {
    const std::string name = in.Text(argument, fallback);
    if (name != "sigmoid" && name != "tanh" && name != "relu")
      throw UnsupportedError(Format("the engine's LSTM lacks the activation {}", name));
    return Apply(graph, name, {value}, value.dtype);
  };
  const View x = in["x"];
  View h = in["initial_h"];
  View c = in["initial_c"];
  Require(x.rank() == 3 && x.shape()[0] > 0 && h.rank() == 2, "x or initial_h has the wrong shape");
  const int64_t steps = x.shape()[0];
  const int64_t size = h.shape()[1];
  Require(IsFloat(x.dtype) && h.shape()[0] == x.shape()[1] && c.shape() == h.shape() &&
              in["weight_hh"].shape() == Shape{4 * size, size},
          "the state or weight_hh does not fit x");
  const View from_input = graph.Map(
      "add", {MultiplyWide(graph, x, Transposed(in["weight_ih"])), in.ScalarOr("bias", 0)});
  Require(from_input.shape() == Shape{steps, h.shape()[0], 4 * size},
          "weight_ih has the wrong shape");

  std::vector<View> outputs(steps);
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t step = direction == "forward" ? i : steps - 1 - i;
    const View gates = graph.Map(
        "add", {MultiplyWide(graph, h, Transposed(in["weight_hh"])), from_input.Select(0, step)});
    const auto gate = [&](int64_t index) {
      return activate("recurrent_activation", "sigmoid", gates.Slice(1, index * size, size));
    };
    const View candidate = activate("cell_activation", "tanh", gates.Slice(1, 3 * size, size));
    c = graph.Map("multiply_add", {gate(1), c, graph.Map("mul", {gate(0), candidate})});
    h = graph.Map("mul", {gate(2), activate("activation", "tanh", c)});
    outputs[step] = h.Unsqueeze(0);
  }
  if (!in.Flag("output_sequence")) outputs = {h.Unsqueeze(0)};
  return {Concatenate(graph, outputs, 0, x.dtype), graph.Cast(h, x.dtype), graph.Cast(c, x.dtype)};
}

}  // namespace

Table LayerOps() {
  return {
      {"einsum", Einsum},
      {"layer_norm", LayerNorm},
      {"linear", Linear},
      {"lstm", Lstm},
      {"matmul", MatrixProduct},
      {"reduce_argmax", IndexOfFirst({.largest_first = true})},
      {"reduce_argmin", IndexOfFirst({.largest_first = false})},
      {"reduce_max", Reducing(Reduction::kMax)},
      {"reduce_mean", Reducing(Reduction::kMean)},
      {"reduce_sum", Reducing(Reduction::kSum)},
      {"softmax", Softmax},
      {"topk", TopK},
  };
}

}  // namespace difftest::subject::mil
