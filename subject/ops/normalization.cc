#include "subject/blocks/reductions.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

// (input, weight, bias, mean, variance, ...) as one multiply-add per element.
Traced Normalize(const Call& call, size_t epsilon) {
  Graph& graph = call.graph();
  const View x = call.Read(0);
  Require(IsFloat(x.dtype), "batch norm needs floats");
  Require(x.rank() >= 2, "the input has no channel axis");
  Shape per_channel(x.rank() - 1, 1);
  per_channel[0] = x.shape()[1];
  const auto statistic = [&](size_t i, double absent) {
    if (!call.Has(i)) return graph.Scalar(x.dtype, absent);
    Require(call.Read(i).layout.size() == x.shape()[1] && IsFloat(call.Read(i).dtype),
            "a statistic has the wrong length or dtype");
    return graph.Reshape(call.Read(i), per_channel);
  };
  Require(call.Has(3) && call.Has(4), "the running statistics are missing");

  const View deviation =
      graph.Map("sqrt", {graph.Map("add", {statistic(4, 1), call.ReadFor(epsilon, x.dtype)})});
  const View scale = graph.Map("div", {statistic(1, 1), deviation});
  const View shift =
      graph.Map("sub", {statistic(2, 0), graph.Map("mul", {statistic(3, 0), scale})});
  const View y = graph.Map("multiply_add", {x, scale, shift}, x.dtype);
  // Unlike a pointwise op's, PyTorch's result is row-major unless its input lies channels last.
  return LooksChannelsLast(call.Self().alias()) ? TracedTensor(y, ChannelsLastOrder(x.rank()))
                                                : TracedTensor(y);
}

Traced BatchNorm(const Call& call) {
  if (call.Flag(5)) throw UnsupportedError("the engine lacks batch norm in training mode");
  return Normalize(call, 7);
}

// Its other two results are the batch's statistics, which are empty in inference.
Traced FunctionalBatchNorm(const Call& call) {
  const auto empty = [&] {
    return TracedTensor(call.graph().Constant(Tensor(call.Read(3).dtype, {0})));
  };
  return Traced::List({Normalize(call, 6), empty(), empty()});
}

Traced SoftmaxAs(const Call& call, DType dtype) {
  Graph& graph = call.graph();
  const View x = call.ReadAs(0, dtype);
  if (x.rank() == 0) throw UnsupportedError("the engine lacks softmax of a tensor with no axes");
  return TracedTensor(graph.Cast(SoftmaxAlong(graph, x, call.Axis(1, x.rank())), dtype));
}

// (self, axis, half_to_float)
Traced CoreSoftmax(const Call& call) {
  return SoftmaxAs(call, call.Flag(2) ? DType::kF32 : call.Self().dtype());
}

Traced SoftmaxWithDType(const Call& call) {
  return SoftmaxAs(call, call.DTypeOr(2, call.Self().dtype()));
}

}  // namespace

OpTable NormalizationOps() {
  return {
      {"_native_batch_norm_legit_no_training", FunctionalBatchNorm},
      {"_softmax", CoreSoftmax},
      {"batch_norm", BatchNorm},
      {"softmax.int", SoftmaxWithDType},
  };
}

}  // namespace difftest::subject
