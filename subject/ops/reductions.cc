#include "subject/blocks/reductions.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

Traced ReduceSelf(const Call& call, Reduction reduction, const std::vector<int64_t>& axes,
                  bool keep, size_t dtype_operand) {
  const DType own = call.Self().dtype();
  const DType dtype = call.DTypeOr(
      dtype_operand, reduction == Reduction::kSum && !IsFloat(own) ? DType::kI64 : own);
  Graph& graph = call.graph();
  return TracedTensor(
      graph.Cast(ReduceAxes(graph, call.ReadAs(0, dtype), reduction, axes, keep), dtype));
}

// (self, axes, keepdim, dtype)
Lowering AlongAxes(Reduction reduction) {
  return [reduction](const Call& call) {
    return ReduceSelf(call, reduction, call.Ints(1), call.Flag(2), 3);
  };
}

// (self, dtype)
Lowering OverAll(Reduction reduction) {
  return [reduction](const Call& call) { return ReduceSelf(call, reduction, {}, false, 1); };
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
