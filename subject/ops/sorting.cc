// Ops that give elements in order, or say where they are.

#include "subject/blocks/movement.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

// The values and the indices of the first `count` along an axis, or of all.
std::vector<View> Ranked(const Call& call, int64_t along, std::optional<int64_t> count, Rank op) {
  Graph& graph = call.graph();
  const View x = WithAnAxis(call.Read(0));
  const size_t axis = WrapAxis(along, x.rank());
  const View indices = RankAlong(graph, x, axis, count.value_or(x.shape()[axis]), op);
  const View values = TakeAlong(graph, x, axis, indices);
  if (call.Self().rank() > 0) return {values, indices};
  return {graph.Reshape(values, {}), graph.Reshape(indices, {})};
}

// (self, [stable,] axis, descending). It is always stable.
std::vector<View> Sorted(const Call& call) {
  const size_t axis = call.op().name.ends_with(".stable") ? 2 : 1;
  return Ranked(call, call.Int(axis, -1), {}, {.largest_first = call.Flag(axis + 1)});
}

Traced Sort(const Call& call) { return Results(Sorted(call)); }
Traced Order(const Call& call) { return TracedTensor(Sorted(call)[1]); }

// (self, k, axis, largest, sorted)
Traced TopK(const Call& call) {
  return Results(
      Ranked(call, call.Int(2, -1), call.Int(1, 0), {.largest_first = call.Flag(3, true)}));
}

// (self, axis, keepdim). A NaN is the extreme of either kind.
std::vector<View> Extreme(const Call& call, bool largest) {
  std::vector<View> results = Ranked(call, call.Int(1, 0), 1, {largest, true});
  if (call.Flag(2) || call.Self().rank() == 0) return results;
  for (View& y : results) y = y.Select(call.Axis(1, y.rank()), 0);
  return results;
}

Lowering ExtremeWithIndex(bool largest) {
  return [largest](const Call& call) { return Results(Extreme(call, largest)); };
}

Lowering IndexOfExtreme(bool largest) {
  return [largest](const Call& call) {
    if (call.Has(1)) return TracedTensor(Extreme(call, largest)[1]);
    Graph& graph = call.graph();
    const View x = call.Read(0);
    const View index = RankAlong(graph, MergeAxes(graph, x, 0, x.rank()), 0, 1, {largest, true});
    return TracedTensor(graph.Reshape(index, Shape(call.Flag(2) ? x.rank() : 0, 1)));
  };
}

}  // namespace

OpTable SortingOps() {
  return {
      {"argmax", IndexOfExtreme(true)},
      {"argmin", IndexOfExtreme(false)},
      {"argsort", Order},
      {"argsort.stable", Order},
      {"max.dim", ExtremeWithIndex(true)},
      {"min.dim", ExtremeWithIndex(false)},
      {"sort", Sort},
      {"sort.stable", Sort},
      {"topk", TopK},
  };
}

}  // namespace difftest::subject
