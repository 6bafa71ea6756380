#include <algorithm>

#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

// No axes means all of them.
Traced ReduceAxes(const Call& call, Reduction reduction, const std::vector<int64_t>& axes,
                  bool keep) {
  const View x = call.ReadFloat(0);
  std::vector<bool> reduced(std::max<size_t>(x.rank(), 1), axes.empty());
  for (const int64_t axis : axes) reduced[WrapAxis(axis, reduced.size())] = true;

  Axes order = IdentityOrder(x.rank());
  std::ranges::stable_partition(order, [&](size_t axis) { return !reduced[axis]; });
  Shape shape;
  int64_t length = 1;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    if (reduced[axis]) length *= x.shape()[axis];
    if (!reduced[axis] || keep) shape.push_back(reduced[axis] ? 1 : x.shape()[axis]);
  }
  Require(length > 0 || reduction != Reduction::kMax, "there is no maximum of no elements");

  Graph& graph = call.graph();
  const View rows = graph.Reshape(graph.Dense(x.Permute(order)), {ElementCount(shape), length});
  return TracedTensor(graph.Add(Reduce{reduction}, {rows}, DType::kF32, shape));
}

void RequireFloatResult(const Call& call, size_t dtype) {
  if (call.DTypeOr(dtype, DType::kF32) != DType::kF32)
    throw UnsupportedError("the engine sums in f32 only");
}

// (self, axes, keepdim, dtype)
Lowering AlongAxes(Reduction reduction) {
  return [reduction](const Call& call) {
    RequireFloatResult(call, 3);
    return ReduceAxes(call, reduction, call.Ints(1), call.Flag(2));
  };
}

// (self, dtype)
Lowering OverAll(Reduction reduction) {
  return [reduction](const Call& call) {
    RequireFloatResult(call, 1);
    return ReduceAxes(call, reduction, {}, false);
  };
}

}  // namespace

OpTable ReductionOps() {
  return {
      {"amax", AlongAxes(Reduction::kMax)},
      {"mean", OverAll(Reduction::kMean)},
      {"mean.dim", AlongAxes(Reduction::kMean)},
      {"sum", OverAll(Reduction::kSum)},
      {"sum.dim_IntList", AlongAxes(Reduction::kSum)},
  };
}

}  // namespace difftest::subject
