#include "subject/blocks/reductions.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

bool Accumulates(Reduction reduction) {
  return reduction == Reduction::kSum || reduction == Reduction::kProduct;
}

Traced ReduceSelf(const Call& call, Reduction reduction, const std::vector<int64_t>& axes,
                  bool keep, size_t dtype_operand) {
  const DType own = call.Self().dtype();
  const DType dtype =
      call.DTypeOr(dtype_operand, Accumulates(reduction) && !IsFloat(own) ? DType::kI64 : own);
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

// (self, axis, dtype)
Lowering Cumulative(Reduction reduction) {
  return [reduction](const Call& call) {
    const DType own = call.Self().dtype();
    const DType dtype = call.DTypeOr(2, IsFloat(own) ? own : DType::kI64);
    Graph& graph = call.graph();
    const View x = WithAnAxis(call.ReadAs(0, dtype));
    const View y = graph.Cast(ScanAlong(graph, x, call.Axis(1, x.rank()), reduction), dtype);
    return TracedTensor(graph.Reshape(y, call.Self().shape()));
  };
}

// (self, axes, keepdim): whether any element is true, or whether none is false.
Lowering Quantifier(bool is_all) {
  return [is_all](const Call& call) {
    Graph& graph = call.graph();
    View counts = call.ReadAs(0, DType::kBool);
    if (is_all) counts = Apply(graph, "logical_not", {counts}, DType::kBool);
    // Here an empty list means no axes, and None all of them.
    if (!call.Has(1) || !call.Ints(1).empty())
      counts = ReduceAxes(graph, counts, Reduction::kSum, call.Ints(1), call.Flag(2));
    const View y =
        Apply(graph, is_all ? "eq" : "ne", {counts, graph.Scalar(DType::kI64, 0)}, DType::kI64);
    return TracedTensor(call.Self().dtype() == DType::kU8 ? graph.Cast(y, DType::kU8) : y);
  };
}

}  // namespace

OpTable ReductionOps() {
  return {
      {"all", Quantifier(true)},
      {"all.dim", Quantifier(true)},
      {"all.dims", Quantifier(true)},
      {"amax", AlongAxes(Reduction::kMax)},
      {"amin", AlongAxes(Reduction::kMin)},
      {"any", Quantifier(false)},
      {"any.dim", Quantifier(false)},
      {"any.dims", Quantifier(false)},
      {"cumprod", Cumulative(Reduction::kProduct)},
      {"cumsum", Cumulative(Reduction::kSum)},
      {"max", OverAll(Reduction::kMax)},
      {"mean", OverAll(Reduction::kMean)},
      {"mean.dim", AlongAxes(Reduction::kMean)},
      {"min", OverAll(Reduction::kMin)},
      {"prod", OverAll(Reduction::kProduct)},
      {"prod.dim_int", AlongAxes(Reduction::kProduct)},
      {"sum", OverAll(Reduction::kSum)},
      {"sum.dim_IntList", AlongAxes(Reduction::kSum)},
  };
}

}  // namespace difftest::subject
