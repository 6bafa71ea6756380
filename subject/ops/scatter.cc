// Ops that replace elements, or add to them, by indices or by a mask.

#include <map>

#include "subject/blocks/movement.h"
#include "subject/lowering/registry.h"
#include "subject/ops/indexing.h"

namespace difftest::subject {
namespace {

Traced Finished(const Call& call, const View& y) {
  Graph& graph = call.graph();
  return call.LikeSelf(graph.Reshape(graph.Cast(y, call.Self().dtype()), call.Self().shape()));
}

// (self, indices, values, accumulate)
Traced IndexPut(const Call& call) {
  Graph& graph = call.graph();
  const Subscript at = SubscriptOf(call);
  Shape picked = at.table.shape();
  picked.insert(picked.erase(picked.begin() + static_cast<std::ptrdiff_t>(at.axis)),
                at.indices.shape().begin(), at.indices.shape().end());
  View values = call.Read(2);
  while (values.rank() > picked.size() && values.shape()[0] == 1) values = values.Select(0, 0);
  const View y = Put(graph, at.table, at.axis, at.indices,
                     MergeAxes(graph, values.BroadcastTo(picked), at.axis, at.indices.rank()),
                     call.Flag(3) ? Scatter{Reduction::kSum} : Scatter());
  return Finished(
      call, graph.Reshape(y, call.Read(0).Permute(at.order).shape()).Permute(Inverse(at.order)));
}

// (self, axis, indices, source or number, alpha)
Lowering AtIndices(const Scatter& op) {
  return [op](const Call& call) {
    const View x = WithAnAxis(call.Read(0));
    Formula source(call.graph(), call.ReadAs(3, x.dtype));
    if (call.Real(4, 1) != 1) source = source * call.ReadFor(4, x.dtype);
    return Finished(call, Put(call.graph(), x, call.Axis(1, x.rank()), call.Read(2), source, op));
  };
}

// (self, axis, indices, source or number)
class AlongIndices {
 public:
  explicit AlongIndices(const Call& call)
      : call_(&call),
        self_(WithAnAxis(call.Read(0))),
        indices_(WithAnAxis(call.Read(2))),
        axis_(call.Axis(1, self_.rank())) {}

  // `change` is given the part of self that the indices can reach, and the source.
  Traced Apply(const std::function<View(const View&, const View&)>& change) const {
    if (indices_.layout.size() == 0) return Finished(*call_, self_);
    View source = call_->ReadAs(3, self_.dtype);
    if (!(*call_)[3].IsNumber()) source = Beside(WithAnAxis(source), source.rank() + 1, indices_);
    const TracedTensor y(self_);
    y.Derive(call_->graph(), [&](const Layout& x) {
       return Beside(self_.With(x), axis_, indices_).layout;
     }).Write(call_->graph(), change(Beside(self_, axis_, indices_), source));
    return Finished(*call_, y.Read(call_->graph()));
  }

  View Put(const View& x, const View& values, const Scatter& op = {}) const {
    return PutAlong(call_->graph(), x, axis_, indices_, values, op);
  }

 private:
  const Call* call_;
  View self_;
  View indices_;
  size_t axis_;
};

Lowering Scattering(const Scatter& op) {
  return [op](const Call& call) {
    const AlongIndices along(call);
    return along.Apply([&](const View& x, const View& source) { return along.Put(x, source, op); });
  };
}

// (..., reduction, include_self)
Traced ScatterAndReduce(const Call& call) {
  using enum Reduction;
  static const std::map<std::string_view, Reduction> kByName = {
      {"sum", kSum}, {"mean", kSum}, {"prod", kProduct}, {"amax", kMax}, {"amin", kMin}};
  const std::string name = call.Text(4, "");
  Require(kByName.contains(name), "the reduction is not sum, mean, prod, amax or amin");
  const Reduction reduction = kByName.at(name);
  const bool counts_self = call.Flag(5, true);
  Graph& graph = call.graph();
  const AlongIndices along(call);
  return along.Apply([&](const View& x, const View& source) -> View {
    // An extreme may start from any of its own candidates.
    const bool is_extreme = reduction == kMax || reduction == kMin;
    const View start = is_extreme ? source : graph.Scalar(x.dtype, reduction == kSum ? 0 : 1);
    const Formula y(graph, along.Put(counts_self ? x : along.Put(x, start), source, {reduction}));
    if (name != "mean") return y.view();
    const View none = graph.Scalar(DType::kI64, counts_self ? 1 : 0).BroadcastTo(x.shape());
    const Formula counts =
        y.With(along.Put(none, graph.Scalar(DType::kI64, 1), {kSum}))("maximum", 1);
    return (IsFloat(x.dtype) ? y / counts : y.With(y.As(x.dtype))("floor_divide", counts)).view();
  });
}

// (self, mask, source): the k-th element that the mask picks becomes the source's k-th.
Traced MaskedScatter(const Call& call) {
  Graph& graph = call.graph();
  const Shape shape = BroadcastShapes(call.Self().shape(), call.Read(1).shape());
  const View x = call.Read(0).BroadcastTo(shape);
  const View source = MergeAxes(graph, call.Read(2), 0, call.Read(2).rank());
  if (source.layout.size() == 0) return TracedTensor(x);
  const View mask = call.Read(1).BroadcastTo(shape);
  const Formula counts(
      graph, ScanAlong(graph, MergeAxes(graph, mask, 0, shape.size()), 0, Reduction::kSum));
  const View taken = Take(graph, source, 0, graph.Reshape((counts - 1)("maximum", 0), shape));
  return TracedTensor(Apply(graph, "where", {mask, taken, x}, x.dtype));
}

}  // namespace

OpTable ScatterOps() {
  return {
      {"index_add", AtIndices({Reduction::kSum})},
      {"index_copy", AtIndices({})},
      {"index_fill.int_Scalar", AtIndices({.counts_from_end = true})},
      {"index_put", IndexPut},
      {"masked_scatter", MaskedScatter},
      {"scatter.src", Scattering({})},
      {"scatter.value", Scattering({})},
      {"scatter_add", Scattering({Reduction::kSum})},
      {"scatter_reduce.two", ScatterAndReduce},
  };
}

}  // namespace difftest::subject
