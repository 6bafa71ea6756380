// The norms, and softmax.

#include "subject/blocks/movement.h"
#include "subject/blocks/reductions.h"
#include "subject/blocks/statistics.h"
#include "subject/lowering/registry.h"

#include <numeric>

namespace difftest::subject {
namespace {

Shape PerChannel(const Call& call) {
  Require(call.Self().rank() >= 2, "the input has no channel axis");
  Shape shape(call.Self().rank() - 1, 1);
  shape[0] = call.Self().shape()[1];
  return shape;
}

// (input, weight, bias, mean, variance, ...) as one multiply-add per element.
Traced NormalizeByRunningStatistics(const Call& call, size_t epsilon) {
  Graph& graph = call.graph();
  const View x = call.Read(0);
  Require(IsFloat(x.dtype), "batch norm needs floats");
  const Shape per_channel = PerChannel(call);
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

// Where an op has its weight and its bias. Each may be None.
struct Parameters {
  size_t weight;
  size_t bias;
  Shape shape;  // In which they broadcast.
};

View ScaledAndShifted(const Call& call, const Formula& x, const Parameters& at) {
  const auto parameter = [&](size_t i, double absent) {
    return call.Has(i) ? call.graph().Reshape(call.Read(i), at.shape)
                       : call.graph().Scalar(x.view().dtype, absent);
  };
  return call.graph().Map("multiply_add", {x, parameter(at.weight, 1), parameter(at.bias, 0)},
                          call.FloatType());
}

// The result, and the mean and the reciprocal deviation in the parameters' dtype. `x` is the input
// in a shape whose `axes` are normalized.
std::vector<View> Standardize(const Call& call, const View& x, const std::vector<int64_t>& axes,
                              const Parameters& at, double epsilon) {
  DType dtype = call.FloatType();
  for (const size_t i : {at.bias, at.weight}) dtype = call.Has(i) ? call.FloatType(i) : dtype;
  const Moments moments = MomentsOf({call.graph(), x}, axes);
  const Formula scale = (moments.variance + epsilon)("rsqrt");
  const View standard = call.graph().Reshape(moments.centered * scale, call.Self().shape());
  return {ScaledAndShifted(call, scale.With(standard), at), moments.mean.As(dtype),
          scale.As(dtype)};
}

Traced WithStatistics(const Call& call, const std::vector<View>& results, const Shape& shape) {
  return Traced::List({call.LikeImages(results[0]),
                       TracedTensor(call.graph().Reshape(results[1], shape)),
                       TracedTensor(call.graph().Reshape(results[2], shape))});
}

// (input, weight, bias, ...), by the statistics of the batch itself.
Traced NormalizeByBatch(const Call& call, size_t epsilon) {
  const Shape per_channel = PerChannel(call);
  const View x = MergeAxes(call.graph(), call.Read(0), 2, call.Self().rank() - 2);
  return WithStatistics(call,
                        Standardize(call, x, {0, 2}, {1, 2, per_channel}, call.Real(epsilon, 0)),
                        {per_channel[0]});
}

void RefuseToUpdateStatistics(const Call& call) {
  if (call.Has(3) || call.Has(4))
    throw UnsupportedError("the engine updates no running statistics");
}

// Its other two results are the batch's statistics, which are empty in inference.
Traced FunctionalBatchNorm(const Call& call, size_t epsilon) {
  const Traced y = NormalizeByRunningStatistics(call, epsilon);
  const auto empty = [&] {
    return TracedTensor(call.graph().Constant(Tensor(call.Read(3).dtype, {0})));
  };
  return Traced::List({y, empty(), empty()});
}

// (input, weight, bias, mean, variance, training, momentum, epsilon)
Traced BatchNormWithStatistics(const Call& call) {
  if (!call.Flag(5)) return FunctionalBatchNorm(call, 7);
  RefuseToUpdateStatistics(call);
  return NormalizeByBatch(call, 7);
}

std::vector<View> ByGroups(const Call& call, int64_t groups, const Parameters& at, double epsilon) {
  const Shape& shape = call.Self().shape();
  Require(groups > 0 && shape[1] % groups == 0, "the groups do not divide the channels");
  const int64_t each = ElementCount({shape.begin() + 1, shape.end()}) / groups;
  return Standardize(call, call.graph().Reshape(call.Read(0), {shape[0], groups, each}), {2}, at,
                     epsilon);
}

// (input, weight, bias, N, C, HxW, groups, epsilon)
Traced GroupNormWithStatistics(const Call& call) {
  const std::vector<View> results =
      ByGroups(call, call.Int(6, 1), {1, 2, PerChannel(call)}, call.Real(7, 0));
  return WithStatistics(call, results, {call.Self().shape()[0], call.Int(6, 1)});
}

// (input, groups, weight, bias, epsilon)
Traced GroupNorm(const Call& call) {
  return call.LikeImages(
      ByGroups(call, call.Int(1, 1), {2, 3, PerChannel(call)}, call.Real(4, 1e-5))[0]);
}

// (input, weight, bias, mean, variance, use_input_stats, momentum, epsilon)
Traced InstanceNorm(const Call& call) {
  if (!call.Flag(5)) return NormalizeByRunningStatistics(call, 7);
  RefuseToUpdateStatistics(call);
  const Shape per_channel = PerChannel(call);
  return TracedTensor(ByGroups(call, per_channel[0], {1, 2, per_channel}, call.Real(7, 0))[0]);
}

// The last axes, which have to have the shape that operand 1 gives.
std::vector<int64_t> NormalizedAxes(const Call& call) {
  const Shape normalized = call.Ints(1);
  const Shape& shape = call.Self().shape();
  Require(!normalized.empty() && normalized.size() <= shape.size() &&
              std::equal(normalized.rbegin(), normalized.rend(), shape.rbegin()),
          "the input does not end in the normalized shape");
  std::vector<int64_t> axes(normalized.size());
  std::iota(axes.begin(), axes.end(), -std::ssize(axes));
  return axes;
}

// (input, shape, weight, bias, epsilon)
Traced LayerNormWithStatistics(const Call& call) {
  return Results(Standardize(call, call.Read(0), NormalizedAxes(call), {2, 3, call.Ints(1)},
                             call.Real(4, 1e-5)));
}

// (input, shape, weight, epsilon)
Traced RmsNorm(const Call& call) {
  const DType dtype = call.FloatType();
  const Formula x = call.Compute(0);
  const Formula power = (x * x).Reduced(Reduction::kMean, NormalizedAxes(call));
  const Formula y = x * (power + call.Real(3, 2 * UnitRoundoff(ComputeType(dtype))))("rsqrt");
  return TracedTensor(call.Has(2) ? call.graph().Map("mul", {y, call.Read(2)}, dtype)
                                  : y.As(dtype));
}

// (direction, length, axis). An axis of −1 takes the norm of it all.
Traced WeightNorm(const Call& call) {
  const Formula v = call.Compute(0);
  std::vector<int64_t> axes(call.Self().rank());
  std::iota(axes.begin(), axes.end(), 0);
  if (call.Int(2, 0) != -1) std::erase(axes, call.Axis(2, axes.size()));
  const Formula norm = axes.empty() ? v("abs") : Norm(v, 2, axes, true);
  return TracedTensor((v * (call.Compute(1) / norm)).As(call.FloatType()));
}

Lowering First(Traced (*lower)(const Call&)) {
  return [lower](const Call& call) { return lower(call).As<TracedList>()->front(); };
}

View LogSoftmax(Graph& graph, const View& x, size_t axis) {
  if (x.layout.size() == 0) return x;
  const std::vector axes = {static_cast<int64_t>(axis)};
  const Formula shifted = Formula(graph, x) - ReduceAxes(graph, x, Reduction::kMax, axes, true);
  return (shifted - shifted("exp").Reduced(Reduction::kSum, axes)("log")).view();
}

// (self, axis, dtype), or (self, axis, half_to_float).
Lowering OverAxis(View (*function)(Graph&, const View&, size_t)) {
  return [function](const Call& call) {
    Graph& graph = call.graph();
    DType dtype = call.Self().dtype();
    if (call[2].Is<bool>() && call.Flag(2)) dtype = DType::kF32;
    if (!call[2].Is<bool>()) dtype = call.DTypeOr(2, dtype);
    Require(IsFloat(dtype), "softmax needs floats");
    const View x = WithAnAxis(call.ReadAs(0, dtype));
    const View y = graph.Cast(function(graph, x, call.Axis(1, x.rank())), dtype);
    return TracedTensor(graph.Reshape(y, call.Self().shape()));
  };
}

}  // namespace

OpTable NormalizationOps() {
  return {
      {"_log_softmax", OverAxis(LogSoftmax)},
      {"_native_batch_norm_legit", BatchNormWithStatistics},
      {"_native_batch_norm_legit.no_stats",
       [](const Call& call) { return NormalizeByBatch(call, 5); }},
      {"_native_batch_norm_legit_no_training",
       [](const Call& call) { return FunctionalBatchNorm(call, 6); }},
      {"_safe_softmax", OverAxis(SoftmaxOfMasked)},
      {"_softmax", OverAxis(SoftmaxAlong)},
      {"_weight_norm", WeightNorm},
      {"batch_norm", First(BatchNormWithStatistics)},
      {"group_norm", GroupNorm},
      {"instance_norm", InstanceNorm},
      {"layer_norm", First(LayerNormWithStatistics)},
      {"log_softmax.int", OverAxis(LogSoftmax)},
      {"native_batch_norm", BatchNormWithStatistics},
      {"native_group_norm", GroupNormWithStatistics},
      {"native_layer_norm", LayerNormWithStatistics},
      {"rms_norm", RmsNorm},
      {"softmax.int", OverAxis(SoftmaxAlong)},
  };
}

}  // namespace difftest::subject
