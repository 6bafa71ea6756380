// Ops that rearrange elements, or make them from a shape.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "ir/format.h"
#include "subject/blocks/movement.h"
#include "subject/ops/mil/arguments.h"

namespace difftest::subject::mil {
namespace {

// Python's x[begin:end:step] along one axis.
View SliceAxis(Graph& graph, const View& x, size_t axis, std::optional<int64_t> begin,
               std::optional<int64_t> end, int64_t step) {
  Require(step != 0, "a stride is 0");
  const int64_t size = x.shape()[axis];
  const int64_t lowest = step > 0 ? 0 : -1;
  const auto bound = [&](std::optional<int64_t> index, bool is_low_end) {
    if (!index) return is_low_end ? lowest : lowest + size;
    return std::clamp(*index < 0 ? *index + size : *index, lowest, lowest + size);
  };
  const int64_t start = bound(begin, step > 0);
  const int64_t distance = (bound(end, step < 0) - start) * (step > 0 ? 1 : -1);
  const int64_t count = distance > 0 ? DivideUp(distance, std::abs(step)) : 0;
  if (step > 0) return x.Slice(axis, start, count, step);
  std::vector<int64_t> indices(count);
  for (int64_t i = 0; i < count; ++i) indices[i] = start + i * step;
  return Take(graph, x, axis, indices);
}

View SliceByIndex(const Arguments& in) {
  View y = in["x"];
  const size_t rank = y.rank();
  Require(in.Has("begin") && in.Has("end"), "it needs 'begin' and 'end'");
  in.Ignore({"begin", "end", "stride", "begin_mask", "end_mask", "squeeze_mask"});  // If masked.
  for (size_t axis = rank; axis-- > 0;) {
    const auto at = [&](std::string_view name, int64_t fallback) {
      return in.Ints(name, rank, fallback)[axis];
    };
    const auto bound = [&](const std::string& name) {
      return at(name + "_mask", 0) != 0 ? std::nullopt : std::optional(at(name, 0));
    };
    if (at("squeeze_mask", 0) == 0) {
      y = SliceAxis(in.graph(), y, axis, bound("begin"), bound("end"), at("stride", 1));
      continue;
    }
    const int64_t index = bound("begin").value_or(0);
    const int64_t size = y.shape()[axis];
    Require(index >= -size && index < size, "an index is out of range");
    y = y.Select(axis, index < 0 ? index + size : index);
  }
  return y;
}

View StackAlong(Graph& graph, std::vector<View> parts, size_t axis) {
  for (View& part : parts) {
    Require(part.rank() >= axis && part.rank() == parts.back().rank(), "the values differ in rank");
    part = part.Unsqueeze(axis);
  }
  return Concatenate(graph, parts, axis, parts[0].dtype);
}

View Stack(const Arguments& in) {
  const std::vector<View> parts = in.List("values");
  return StackAlong(in.graph(), parts, in.Axis(parts[0].rank() + 1, 0));
}

View Concat(const Arguments& in) {
  std::vector<View> parts = in.List("values");
  for (View& part : parts) part = part.rank() == 0 ? part.Unsqueeze(0) : part;
  const size_t axis = in.Axis(parts[0].rank(), 0);
  if (!in.Flag("interleave")) return Concatenate(in.graph(), parts, axis, parts[0].dtype);
  Shape shape = parts[0].shape();
  shape[axis] *= std::ssize(parts);
  return in.graph().Reshape(StackAlong(in.graph(), parts, axis + 1), shape);
}

std::vector<View> Split(const Arguments& in) {
  const View x = in["x"];
  const size_t axis = in.Axis(x.rank(), 0);
  const int64_t total = x.shape()[axis];
  const int64_t count = std::clamp<int64_t>(in.Int("num_splits", 1), 1, total + 1);
  const std::vector<int64_t> sizes =
      in.Has("split_sizes") ? in.Ints("split_sizes") : std::vector(count, total / count);
  Require(std::ranges::none_of(sizes, [](int64_t size) { return size < 0; }) &&
              std::reduce(sizes.begin(), sizes.end()) == total,
          "the parts do not add up to the axis");
  std::vector<View> parts;
  for (int64_t start = 0; const int64_t size : sizes)
    parts.push_back(x.Slice(axis, std::exchange(start, start + size), size));
  return parts;
}

// A size of 0 is the input's at the same distance from the last axis, or 1 beyond its first.
View Reshape(const Arguments& in) {
  const View x = in["x"];
  Shape shape = in.Ints("shape");
  for (size_t back = 1; back <= shape.size(); ++back) {
    int64_t& size = shape[shape.size() - back];
    if (size == 0) size = back <= x.rank() ? x.shape()[x.rank() - back] : 1;
  }
  return in.graph().Reshape(x, ResolveOpenSize(shape, x.layout.size()));
}

View Transpose(const Arguments& in) {
  return in["x"].Permute(ToPermutation(in.Ints("perm"), in["x"].rank()));
}

View ExpandDims(const Arguments& in) {
  View y = in["x"];
  const std::vector<int64_t> axes = in.Ints("axes");
  Axes added;
  for (const int64_t axis : axes) added.push_back(WrapAxis(axis, y.rank() + axes.size()));
  std::ranges::sort(added);
  Require(std::ranges::adjacent_find(added) == added.end(), "an axis is given twice");
  for (const size_t axis : added) y = y.Unsqueeze(axis);
  return y;
}

// A named axis that is not of size 1 stays.
View Squeeze(const Arguments& in) {
  const View x = in["x"];
  std::vector<bool> named(x.rank(), !in.Has("axes"));
  if (in.Has("axes")) {
    for (const int64_t axis : in.Ints("axes")) named[WrapAxis(axis, x.rank())] = true;
  }
  Axes kept = IdentityOrder(x.rank());
  std::erase_if(kept, [&](size_t axis) { return named[axis] && x.shape()[axis] == 1; });
  return x.Permute(kept);
}

View PadFromEdges(Graph& graph, const View& x, size_t axis, Padding padding, bool reflects) {
  const int64_t last = x.shape()[axis] - 1;
  const auto [least, most] = std::minmax(padding.before, padding.after);
  if (most == 0 && least == 0) return x;
  Require(least >= 0 && last >= 0 && most <= (reflects ? last : kMaxSize),
          "the padding is negative, or longer than what it reflects");
  std::vector<int64_t> sources;
  for (int64_t i = -padding.before; i <= last + padding.after; ++i) {
    const int64_t edge = std::clamp<int64_t>(i, 0, last);
    sources.push_back(reflects ? 2 * edge - i : edge);
  }
  return Take(graph, x, axis, sources);
}

// 'pad' has a pair for each of the last axes, outermost first.
View PadAxes(const Arguments& in) {
  Graph& graph = in.graph();
  View y = in["x"];
  const std::vector<int64_t> amounts = in.Ints("pad");
  Require(amounts.size() % 2 == 0 && amounts.size() <= 2 * y.rank(), "'pad' has the wrong length");
  std::vector<Padding> padding(y.rank() - amounts.size() / 2);
  for (size_t i = 0; i < amounts.size(); i += 2) padding.push_back({amounts[i], amounts[i + 1]});

  const std::string mode = in.Text("mode", "constant");
  in.Ignore({"constant_val"});  // In the other modes.
  if (mode == "constant")
    return Pad(graph, y, padding,
               graph.Cast(graph.Reshape(in.ScalarOr("constant_val", 0), {}), y.dtype));
  Require(mode == "reflect" || mode == "replicate", Format("'{}' is no mode", mode));
  for (size_t axis = 0; axis < y.rank(); ++axis)
    y = PadFromEdges(graph, y, axis, padding[axis], mode == "reflect");
  return y;
}

View GatherSlices(const Arguments& in) {
  in.Ignore({"validate_indices"});  // They always are.
  if (in.Int("batch_dims", 0) != 0) throw UnsupportedError("the engine lacks batch_dims");
  return Take(in.graph(), in["x"], in.Axis(in["x"].rank(), 0), in["indices"],
              {.counts_from_end = true});
}

View GatherAlongAxis(const Arguments& in) {
  in.Ignore({"validate_indices"});
  return TakeAlong(in.graph(), in["x"], in.Axis(in["x"].rank(), 0), in["indices"],
                   {.counts_from_end = true});
}

View ShapeOf(const Arguments& in) {
  const Shape shape = in["x"].shape();
  return in.graph().Constant(
      Tensor::Of(DType::kI32, {std::ssize(shape)}, {shape.begin(), shape.end()}));
}

View Range(const Arguments& in) {
  const double start = in.Number("start", 0);
  const double step = in.Number("step", 1);
  const double count = std::max(std::ceil((in.Number("end", 0) - start) / step), 0.0);
  Require(count <= kMaxSize, "the range is too long, or has no end");
  const Tensor values(in.declared_dtype().value_or(in["end"].dtype), {static_cast<int64_t>(count)});
  for (int64_t i = 0; i < values.size(); ++i) values.Set(i, start + static_cast<double>(i) * step);
  return in.graph().Constant(values);
}

}  // namespace

Table TensorOps() {
  return {
      {"concat", Concat},
      {"expand_dims", ExpandDims},
      {"gather", GatherSlices},
      {"gather_along_axis", GatherAlongAxis},
      {"pad", PadAxes},
      {"range_1d", Range},
      {"reshape", Reshape},
      {"shape", ShapeOf},
      {"slice_by_index", SliceByIndex},
      {"split", Split},
      {"squeeze", Squeeze},
      {"stack", Stack},
      {"tile", [](const Arguments& in) { return Repeat(in.graph(), in["x"], in.Ints("reps")); }},
      {"transpose", Transpose},
  };
}

}  // namespace difftest::subject::mil
