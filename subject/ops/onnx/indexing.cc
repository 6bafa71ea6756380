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

View IntoCache(const Arguments& in) {
  Graph& graph = in.graph();
  const View cache = in[0];
  const size_t axis = in.Axis(cache.rank(), -2);
  Shape shape = cache.shape();
  Require(axis > 0 && in[1].rank() == cache.rank(), "the update does not fit the cache");
  const int64_t capacity = std::exchange(shape[axis], in[1].shape()[axis]);
  Require(in[1].shape() == shape && shape[axis] <= capacity, "the update does not fit the cache");
  const View starts = in.IfGiven("write_indices").value_or(Counting(graph, shape[0], 0));
  Require(starts.shape() == Shape{shape[0]}, "it needs an index for each row");
  Formula places = Formula(graph, FromAxis(starts, 0, shape.size())) +
                   AlongAxis(graph, Counting(graph, shape[axis]), axis, shape.size());
  if (in.Choice("mode", {"linear", "circular"}) == "circular")
    places = places("remainder", static_cast<double>(std::max<int64_t>(capacity, 1)));
  return PutAlong(graph, cache, axis, places.view().BroadcastTo(shape), in[1]);
}

View ReverseEach(const Arguments& in) {
  Graph& graph = in.graph();
  const View x = in[0];
  const int64_t time = in.Int("time_axis", 0);
  Require(x.rank() >= 2 && (time == 0 || time == 1) && in.Int("batch_axis", 1) == 1 - time,
          "the first two axes have to be the batch and the time");
  Require(in[1].shape() == Shape{x.shape()[1 - time]}, "it needs a length for each row");
  const Formula lengths(graph, FromAxis(in[1], 1 - time, x.rank()));
  const Formula steps(graph, FromAxis(Counting(graph, x.shape()[time]), time, x.rank()));
  const View places = steps.Unless(steps("lt", lengths), lengths - steps - 1);
  return TakeAlong(graph, x, time, places.BroadcastTo(x.shape()));
}

// Each element of a patch is added to its pixel, unless that is padding.
View FoldPatches(const Arguments& in) {
  Graph& graph = in.graph();
  const size_t rank = in.Ints("image_shape").size();
  const Shape image = in.Sizes("image_shape", rank, 0);
  const Shape block = in.Sizes("block_shape", rank, 0);
  const Shape dilations = in.Sizes("dilations", rank, 1);
  const Shape strides = in.Sizes("strides", rank, 1);
  const Shape pads = in.Sizes("pads", 2 * rank, 0);
  Shape grid = block;  // And then the number of patches along each axis.
  for (size_t i = 0; i < rank; ++i) {
    Require(block[i] > 0 && strides[i] > 0 && dilations[i] > 0, "a block or a step is 0");
    const int64_t room = image[i] + pads[i] + pads[rank + i] - 1 - dilations[i] * (block[i] - 1);
    Require(room >= 0, "a block does not fit the image");
    grid.push_back(room / strides[i] + 1);
  }
  const View x = in[0];
  const int64_t area = ElementCount(block);
  Require(x.rank() == 3 && x.shape()[1] % area == 0 && x.shape()[2] * area == ElementCount(grid),
          "the columns do not fit the image");
  std::vector<int64_t> inside;
  std::vector<int64_t> pixels;
  for (int64_t element = 0; element < x.shape()[2] * area; ++element) {
    Shape at = grid;
    for (int64_t i = std::ssize(grid) - 1, rest = element; i >= 0; rest /= grid[i--])
      at[i] = rest % grid[i];
    int64_t pixel = 0;
    for (size_t i = 0; i < rank && pixel >= 0; ++i) {
      const int64_t place = at[i] * dilations[i] + at[rank + i] * strides[i] - pads[i];
      pixel = place < 0 || place >= image[i] ? -1 : pixel * image[i] + place;
    }
    if (pixel < 0) continue;
    inside.push_back(element);
    pixels.push_back(pixel);
  }
  const Shape flat = {x.shape()[0], x.shape()[1] / area, ElementCount(image)};
  const View terms = graph.Reshape(x, {flat[0], flat[1], x.shape()[2] * area});
  const View y = Put(graph, graph.Scalar(x.dtype, 0).BroadcastTo(flat), 2, Integers(graph, pixels),
                     Take(graph, terms, 2, inside), {Reduction::kSum});
  return ReshapeAxes(graph, graph.Cast(y, x.dtype), 2, 1, image);
}

}  // namespace

Table IndexingOps() {
  return {
      {"Col2Im", FoldPatches},
      {"Compress", Compress},
      {"Gather", GatherSlices},
      {"GatherElements", GatherElements},
      {"GatherND", GatherTuples},
      {"NonZero",
       [](const Arguments& in) {
         return SwapAxes(in.Aten("nonzero", {TracedTensor(in[0])}), 0, 1);
       }},
      {"OneHot", OneHot},
      {"ReverseSequence", ReverseEach},
      {"Scatter", ScatterElements},
      {"ScatterElements", ScatterElements},
      {"ScatterND", ScatterTuples},
      {"TensorScatter", IntoCache},
  };
}

}  // namespace difftest::subject::onnx
