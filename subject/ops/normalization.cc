#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

// (input, weight, bias, mean, variance, ...) as one multiply-add per element.
Traced Normalize(const Call& call, size_t epsilon) {
  Graph& graph = call.graph();
  const View x = call.ReadFloat(0);
  Require(x.rank() >= 2, "the input has no channel axis");
  Shape per_channel(x.rank() - 1, 1);
  per_channel[0] = x.shape()[1];
  const auto statistic = [&](size_t i, double absent) {
    if (!call.Has(i)) return graph.Scalar(DType::kF32, absent);
    Require(call.ReadFloat(i).layout.size() == x.shape()[1], "a statistic has the wrong length");
    return graph.Reshape(call.ReadFloat(i), per_channel);
  };
  Require(call.Has(3) && call.Has(4), "the running statistics are missing");

  const View deviation =
      graph.Map("sqrt", {graph.Map("add", {statistic(4, 1), call.ReadAs(epsilon, DType::kF32)})});
  const View scale = graph.Map("div", {statistic(1, 1), deviation});
  const View shift =
      graph.Map("sub", {statistic(2, 0), graph.Map("mul", {statistic(3, 0), scale})});
  return call.LikeSelf(graph.Map("multiply_add", {x, scale, shift}));
}

Traced BatchNorm(const Call& call) {
  if (call.Flag(5)) throw UnsupportedError("the engine lacks batch norm in training mode");
  return Normalize(call, 7);
}

// Its other two results are the batch's statistics, which are empty in inference.
Traced FunctionalBatchNorm(const Call& call) {
  const auto empty = [&] { return TracedTensor(call.graph().Constant(Tensor(DType::kF32, {0}))); };
  return Traced::List({Normalize(call, 6), empty(), empty()});
}

Traced NormalizeExponentials(const Call& call) {
  Graph& graph = call.graph();
  const View x = call.ReadFloat(0);
  if (x.rank() == 0) throw UnsupportedError("the engine lacks softmax of a tensor with no axes");
  Axes order = IdentityOrder(x.rank());
  std::swap(order[call.Axis(1, x.rank())], order.back());
  const View rows = graph.Dense(x.Permute(order));
  return TracedTensor(graph.Add(Softmax{}, {rows}, DType::kF32, rows.shape()).Permute(order));
}

Traced SoftmaxWithDType(const Call& call) {
  Require(call.DTypeOr(2, DType::kF32) == DType::kF32, "the dtype is not a float");
  return NormalizeExponentials(call);
}

}  // namespace

OpTable NormalizationOps() {
  return {
      {"_native_batch_norm_legit_no_training", FunctionalBatchNorm},
      {"_softmax", NormalizeExponentials},
      {"batch_norm", BatchNorm},
      {"softmax.int", SoftmaxWithDType},
  };
}

}  // namespace difftest::subject
