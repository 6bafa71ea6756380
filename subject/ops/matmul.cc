#include <format>

#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

// numpy's matmul: a vector counts as one row or column, and leading axes broadcast.
View Multiply(Graph& graph, View a, View b) {
  Require(a.rank() > 0 && b.rank() > 0, "an operand has no axes");
  if (a.rank() == 1) {
    const View y = Multiply(graph, a.With(a.layout.Unsqueeze(0)), b);
    return y.With(y.layout.Select(y.rank() - (b.rank() == 1 ? 1 : 2), 0));
  }
  if (b.rank() == 1) {
    const View y = Multiply(graph, a, b.With(b.layout.Unsqueeze(1)));
    return y.With(y.layout.Select(y.rank() - 1, 0));
  }
  const int64_t rows = a.shape()[a.rank() - 2];
  const int64_t depth = a.shape().back();
  const int64_t columns = b.shape().back();
  Require(depth == b.shape()[b.rank() - 2],
          std::format("{} and {} cannot be multiplied", ToString(a.shape()), ToString(b.shape())));

  const Shape batch = BroadcastShapes({a.shape().begin(), a.shape().end() - 2},
                                      {b.shape().begin(), b.shape().end() - 2});
  const auto batched = [&](int64_t height, int64_t width) {
    Shape shape = batch;
    shape.insert(shape.end(), {height, width});
    return shape;
  };
  if (a.layout.strides.back() != 1) a = graph.Dense(a);
  if (b.rank() > 2) b = b.BroadcastTo(batched(depth, columns));
  return graph.Add(MatMul{}, {a.BroadcastTo(batched(rows, depth)), b}, DType::kF32,
                   batched(rows, columns));
}

Traced Product(const Call& call) {
  return TracedTensor(Multiply(call.graph(), call.ReadFloat(0), call.ReadFloat(1)));
}

Traced Linear(const Call& call) {
  Graph& graph = call.graph();
  const View weight = call.ReadFloat(1);
  const View y =
      Multiply(graph, call.ReadFloat(0), weight.rank() == 2 ? weight.Permute({1, 0}) : weight);
  return TracedTensor(call.Has(2) ? graph.Map("add", {y, call.ReadFloat(2)}) : y);
}

// beta · self + alpha · (a @ b). What a factor of 0 multiplies is not read.
Traced AddProduct(const Call& call) {
  Graph& graph = call.graph();
  const auto scaled = [&](const View& x, size_t factor) {
    const bool is_one = !call.Has(factor) || call[factor].ToDouble() == 1;
    return is_one ? x : graph.Map("mul", {x, call.ReadAs(factor, DType::kF32)});
  };
  const auto is_zero = [&](size_t factor) {
    return call.Has(factor) && call[factor].ToDouble() == 0;
  };
  View y = scaled(Multiply(graph, call.ReadFloat(1), call.ReadFloat(2)), 4);
  if (is_zero(4)) y = graph.Scalar(DType::kF32, 0).BroadcastTo(y.shape());
  if (is_zero(3)) return TracedTensor(y);
  return TracedTensor(graph.Map("add", {y, scaled(call.ReadFloat(0), 3)}));
}

}  // namespace

OpTable MatMulOps() {
  return {{"addmm", AddProduct},
          {"bmm", Product},
          {"linear", Linear},
          {"matmul", Product},
          {"mm", Product}};
}

}  // namespace difftest::subject
