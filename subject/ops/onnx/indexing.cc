// Ops that read or replace elements by indices, which may all count from the end.

#include "subject/ops/indexing.h"

#include <map>

#include "subject/blocks/movement.h"
#include "subject/ops/onnx/arguments.h"

namespace difftest::subject::onnx {
namespace {

constexpr Gather kFromEitherEnd = {.counts_from_end = true};

Scatter ScatterOf(const Arguments& in) {
  using enum Reduction;
  static const std::map<std::string, std::optional<Reduction>> kByName = {
      {"none", {}}, {"add", kSum}, {"mul", kProduct}, {"max", kMax}, {"min", kMin}};
  const auto found = kByName.find(in.Text("reduction", "none"));
  Require(found != kByName.end(), "the reduction is not none, add, mul, max or min");
  return {found->second, true};
}

View GatherSlices(const Arguments& in) {
  return Take(in.graph(), in[0], in.Axis(in[0].rank(), 0), in[1], kFromEitherEnd);
}

View GatherElements(const Arguments& in) {
  const size_t axis = in.Axis(in[0].rank(), 0);
  return TakeAlong(in.graph(), Beside(in[0], axis, in[1]), axis, in[1], kFromEitherEnd);
}

View ScatterElements(const Arguments& in) {
  Graph& graph = in.graph();
  const View x = in[0];
  const size_t axis = in.Axis(x.rank(), 0);
  Require(in[1].shape() == in[2].shape(), "the updates do not fit the indices");
  const TracedTensor y(x);
  y.Derive(graph, [&](const Layout& whole) {
     return Beside(x.With(whole), axis, in[1]).layout;
   }).Write(graph, PutAlong(graph, Beside(x, axis, in[1]), axis, in[1], in[2], ScatterOf(in)));
  return y.Read(graph);
}

// The data with its batch axes and its indexed axes merged, and each tuple as a place along that.
std::pair<View, View> TableAndRows(const Arguments& in, int64_t batch_axes) {
  Graph& graph = in.graph();
  const View x = in[0];
  const View tuples = in[1];
  Require(batch_axes >= 0 && std::cmp_less(batch_axes, tuples.rank()) &&
              std::cmp_less_equal(batch_axes + tuples.shape().back(), x.rank()),
          "the indices do not fit the data");
  const size_t last = tuples.rank() - 1;
  const int64_t count = batch_axes + tuples.shape().back();
  Formula rows(graph,
               graph.Scalar(DType::kI64, 0).BroadcastTo(tuples.layout.Select(last, 0).shape));
  for (int64_t axis = 0; axis < count; ++axis) {
    const int64_t size = x.shape()[axis];
    Require(axis >= batch_axes || tuples.shape()[axis] == size, "the batches differ");
    // Looking an index up checks its range.
    const View index = axis < batch_axes
                           ? AlongAxis(graph, Counting(graph, size), axis, last)
                           : Take(graph, Counting(graph, size), 0,
                                  tuples.Select(last, axis - batch_axes), kFromEitherEnd);
    rows = rows * static_cast<double>(size) + index;
  }
  return {MergeAxes(graph, x, 0, count), rows};
}

View GatherTuples(const Arguments& in) {
  const auto [table, rows] = TableAndRows(in, in.Int("batch_dims", 0));
  return Take(in.graph(), table, 0, rows);
}

View ScatterTuples(const Arguments& in) {
  Graph& graph = in.graph();
  const auto [table, rows] = TableAndRows(in, 0);
  Shape shape = table.shape();
  shape[0] = rows.layout.size();
  const View y = Put(graph, table, 0, rows, graph.Reshape(in[2], shape), ScatterOf(in));
  return graph.Reshape(graph.Cast(y, in[0].dtype), in[0].shape());
}

View Compress(const Arguments& in) {
  const View x = in.Has("axis") ? in[0] : MergeAxes(in.graph(), in[0], 0, in[0].rank());
  const size_t axis = in.Axis(x.rank(), 0);
  std::vector<int64_t> kept;
  for (int64_t i = 0; const int64_t holds : in.Ints("condition")) {
    if (holds != 0 && i < x.shape()[axis]) kept.push_back(i);
    ++i;
  }
  return Take(in.graph(), x, axis, kept);
}

View OneHot(const Arguments& in) {
  Graph& graph = in.graph();
  const int64_t depth = in.Sizes("depth", 1, 0)[0];
  const View values = in.Named("values");
  Require(values.shape() == Shape{2}, "it needs two values");
  const size_t axis = in.Axis(in[0].rank() + 1, -1);
  const Formula index(graph, graph.Cast(in[0], DType::kI64).Unsqueeze(axis));
  const View places = AlongAxis(graph, Counting(graph, depth), axis, in[0].rank() + 1);
  const Formula is_hot =
      index("eq", places)("logical_or", (index + static_cast<double>(depth))("eq", places));
  return Apply(graph, "where", {is_hot, values.Select(0, 1), values.Select(0, 0)}, values.dtype);
}

}  // namespace

Table IndexingOps() {
  return {
      {"Compress", Compress},
      {"Gather", GatherSlices},
      {"GatherElements", GatherElements},
      {"GatherND", GatherTuples},
      {"NonZero",
       [](const Arguments& in) {
         return SwapAxes(in.Aten("nonzero", {TracedTensor(in[0])}), 0, 1);
       }},
      {"OneHot", OneHot},
      {"Scatter", ScatterElements},
      {"ScatterElements", ScatterElements},
      {"ScatterND", ScatterTuples},
  };
}

}  // namespace difftest::subject::onnx
