// The ops that rearrange, convert or make elements.

#include <algorithm>
#include <limits>

#include "harness/engines/onnx/translation.h"

namespace difftest::harness::to_onnx {
namespace {

using enum DType;

constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();

Wire Self(const Translation& c) { return c.As(c.first(), c.dtype()); }

Wire Dropout(const Translation& c) {
  if (c.Int("train") != 0) c.Refuse("in training it is random");
  return Self(c);
}

Wire Swap(const Translation& c) {
  const int64_t rank = c.RankOf("self");
  Ints order = Axes(rank);
  if (rank > 1)
    std::swap(order[Wrapped(c.Int("dim0", 0), rank)], order[Wrapped(c.Int("dim1", 1), rank)]);
  return c.Transpose(c["self"], order);
}

Wire SliceAlong(const Translation& c, const Wire& x, int64_t axis) {
  return c.Slice(x, {c.Int("start")}, {c.Int("end", kEnd)}, {axis}, {c.Int("step", 1)});
}

Wire SliceByIndex(const Translation& c) {
  const Shape shape = c.ShapeOf("x");
  const Ints none(shape.size(), 0);
  Ints starts = c.List("begin");
  Ints ends = c.List("end");
  Ints steps = c.List("stride", Ints(shape.size(), 1));
  bool squeezes = false;
  for (size_t i = 0; i < shape.size(); ++i) {
    const bool is_squeezed = c.List("squeeze_mask", none)[i] != 0;
    if (is_squeezed) steps[i] = 1;
    if (c.List("begin_mask", none)[i] != 0) starts[i] = steps[i] > 0 ? 0 : -1;
    if (c.List("end_mask", none)[i] != 0) ends[i] = steps[i] > 0 ? kEnd : -kEnd;
    if (is_squeezed) ends[i] = Wrapped(starts[i], shape[i]) + 1;
    // Going backwards from before the first element gives nothing, and in ONNX that element.
    if (steps[i] < 0 && starts[i] < -shape[i]) starts[i] = ends[i] = 0;
    squeezes |= is_squeezed;
  }
  const Wire y = c.Slice(c["x"], starts, ends, Axes(std::ssize(shape)), steps);
  return squeezes ? c.Reshape(y, c.shape()) : y;
}

// It writes to the positions that the view would read.
Wire ScatterIntoView(const Translation& c) {
  const int64_t axis = Wrapped(c.Int("dim"), c.RankOf("self"));
  Shape part = c.ShapeOf("src");
  const Ints all = Axes(c.shape()[axis]);
  if (c.Has("index")) part.insert(part.begin() + axis, 1);
  const Wire positions =
      c.Has("index") ? c.Numbers({c.Int("index")}) : SliceAlong(c, c.Numbers(all), 0);
  Shape along(part.size(), 1);
  along[axis] = part[axis];
  if (ElementCount(part) == 0) return c["self"];
  return c("ScatterElements",
           {c["self"], c.Expand(c.Reshape(positions, along), part), c.Reshape(c["src"], part)},
           {{"axis", axis}});
}

Wire Repeat(const Translation& c) {
  const Ints counts = c.List(c.Has("reps") ? "reps" : "repeats");
  Shape shape = c.ShapeOf(c.first());
  if (counts.empty()) return Self(c);
  const bool grows = counts.size() > shape.size();
  shape.insert(shape.begin(), counts.size() - shape.size(), 1);
  return c("Tile", {grows ? c.Reshape(Self(c), shape) : Self(c), c.Numbers(counts)});
}

Rule Spread(std::string_view name) {
  return [name](const Translation& c) { return c.Expand(c.As(name, c.dtype()), c.shape()); };
}

Rule Filled(double value) {
  return [value](const Translation& c) { return c.Expand(c.Number(c.dtype(), value), c.shape()); };
}

// ONNX's Range may add the step up, where these ops multiply it.
Wire Arange(const Translation& c) {
  const Wire count =
      c("Range",
        {c.Number(kI64, 0), c.Number(kI64, static_cast<double>(c.shape()[0])), c.Number(kI64, 1)});
  const DType dtype = Wide(c.dtype());
  Wire y = c.Cast(count, dtype);
  if (c.Has("step")) y = c("Mul", {y, c.As("step", dtype)});
  return c.Has("start") ? c("Add", {y, c.As("start", dtype)}) : y;
}

Wire Concat(const Translation& c) {
  Wires parts = c.Tensors(c.first());
  for (Wire& part : parts) part = c.Cast(part, c.dtype());
  const int64_t axis = Wrapped(c.Int("axis", c.Int("dim")), std::ssize(c.shape()));
  const Refs reads = c.step().Reads();
  if (!reads.empty() && c.VariableOf(reads[0]).shape.empty()) return c.Stack(parts, 0);
  if (c.Int("interleave") != 0) return c.Reshape(c.Stack(parts, axis + 1), c.shape());
  // PyTorch skips a part of shape [0], whatever the rank of the others.
  for (size_t i = parts.size(); c.shape().size() > 1 && i-- > 0;) {
    if (c.VariableOf(reads[i]).shape == Shape{0})
      parts.erase(parts.begin() + static_cast<int64_t>(i));
  }
  return c("Concat", parts, {{"axis", axis}});
}

Wires Split(const Translation& c) {
  const size_t count = c.step().results.size();
  const int64_t axis = Wrapped(c.Int("axis"), c.RankOf("x"));
  const Ints sizes =
      c.List("split_sizes", Ints(count, c.ShapeOf("x")[axis] / static_cast<int64_t>(count)));
  return c.Node("Split", {c["x"], c.Numbers(sizes)}, {{"axis", axis}},
                std::vector(count, c.dtype()));
}

// Into parts of the sizes that its results have.
Wires SplitLikeResults(const Translation& c) {
  const int64_t axis = Wrapped(c.Int("dim"), c.RankOf("self"));
  Ints sizes;
  for (const Ref part : c.step().results) sizes.push_back(c.VariableOf(part).shape[axis]);
  return c.Node("Split", {c["self"], c.Numbers(sizes)}, {{"axis", axis}},
                std::vector(sizes.size(), c.dtype()));
}

Rule Triangle(bool is_upper) {
  return [is_upper](const Translation& c) {
    return c("Trilu", {c["self"], c.As("diagonal", kI64)}, {{"upper", is_upper ? 1 : 0}});
  };
}

Wire Pad(const Translation& c) {
  const int64_t rank = c.RankOf("x");
  const Ints pairs = c.List("pad");
  Ints pads(2 * rank, 0);
  for (int64_t i = 0; i < std::ssize(pairs); ++i)
    pads[i % 2 * rank + rank - std::ssize(pairs) / 2 + i / 2] = pairs[i];
  const std::string mode = c.Text("mode", "constant");
  return c("Pad",
           {c["x"], c.Numbers(pads),
            mode == "constant" ? c.Parameter("constant_val", c.dtype()) : Wire()},
           {{"mode", mode == "replicate" ? "edge" : mode}});
}

// ATen's pairs start at the last axis.
Wire PadLastAxes(const Translation& c, const std::string& mode) {
  const int64_t rank = c.RankOf("self");
  const Ints pairs = c.List(c.Has("pad") ? "pad" : "padding");
  Ints pads(2 * rank, 0);
  for (int64_t i = 0; i < std::ssize(pairs); ++i) pads[i % 2 * rank + rank - 1 - i / 2] = pairs[i];
  if (rank == 0) return Self(c);
  if (mode == "constant") return c("Pad", {c["self"], c.Numbers(pads), c.As("value", c.dtype())});
  if (std::ranges::min(pads) < 0) c.Refuse("ONNX does not say whether Pad cuts before it repeats");
  if (mode == "circular" && c.opset() < 19) c.Refuse("ONNX's Pad wraps from opset 19 on");
  const std::string own = mode == "circular" ? "wrap" : mode;
  return c("Pad", {c["self"], c.Numbers(pads)}, {{"mode", mode == "replicate" ? "edge" : own}});
}

Wire Flip(const Translation& c) {
  const Ints axes = c.List("dims");
  if (axes.empty() || c.shape().empty() || ElementCount(c.shape()) == 0) return Self(c);
  const Ints back(axes.size(), -1);
  return c.Slice(c["self"], back, Ints(axes.size(), -kEnd), axes, back);
}

// With its two axes joined, a diagonal is every so many elements.
Wire Diagonal(const Translation& c) {
  const int64_t rank = c.RankOf("self");
  const int64_t rows = Wrapped(c.Int("dim1", 0), rank);
  const int64_t columns = Wrapped(c.Int("dim2", 1), rank);
  Ints order = Axes(rank);
  std::erase_if(order, [&](int64_t axis) { return axis == rows || axis == columns; });
  order.insert(order.end(), {rows, columns});
  const int64_t width = c.ShapeOf("self")[columns];
  Shape joined = c.shape();
  joined.back() = c.ShapeOf("self")[rows] * width;
  const int64_t offset = c.Int("offset");
  const int64_t start = offset < 0 ? -offset * width : offset;
  return c.Slice(c.Reshape(c.Transpose(c["self"], order), joined), {start},
                 {start + c.shape().back() * (width + 1)}, {-1}, {width + 1});
}

Wires NativeDropout(const Translation& c) {
  if (c.Int("train", 1) != 0) c.Refuse("in training it is random");
  return {Self(c), c.Expand(c.Number(kBool, 1), c.shape())};
}

Rule Gather(const std::string& type) {
  return [type](const Translation& c) {
    const Variable* indices = c.Find("indices");
    return c(type,
             {Self(c), c.As("indices", indices != nullptr && indices->dtype == kI32 ? kI32 : kI64)},
             {{"axis", c.Int("axis")}});
  };
}

}  // namespace

RuleTable MovementRules() {
  return {
      {"aten._to_copy aten.alias aten.clone aten.contiguous aten.detach aten.int_repr "
       "aten.lift_fresh_copy aten.to.dtype mil.cast mil.constexpr_cast mil.identity "
       "prims.convert_element_type",
       Self},
      {"aten._unsafe_view aten.flatten.using_ints aten.reshape aten.squeeze.dim aten.view "
       "aten.squeeze aten.squeeze.dims aten.unflatten.int mil.reshape mil.squeeze prims.collapse",
       [](const Translation& c) { return c.Reshape(Self(c), c.shape()); }},
      {"aten.arange aten.arange.start aten.arange.start_step mil.range_1d", Arange},
      {"aten.cat mil.concat", Concat},
      {"aten.chunk aten.split.Tensor aten.split_with_sizes", SplitLikeResults},
      {"aten.copy", Spread("src")},
      {"aten.constant_pad_nd aten.pad",
       [](const Translation& c) { return PadLastAxes(c, c.Text("mode", "constant")); }},
      {"aten.reflection_pad1d aten.reflection_pad2d aten.reflection_pad3d",
       [](const Translation& c) { return PadLastAxes(c, "reflect"); }},
      {"aten.replication_pad1d aten.replication_pad2d aten.replication_pad3d",
       [](const Translation& c) { return PadLastAxes(c, "replicate"); }},
      {"aten.diagonal", Diagonal},
      {"aten.flip", Flip},
      {"aten.native_dropout", NativeDropout},
      {"aten.tril", Triangle(false)},
      {"aten.triu", Triangle(true)},
      {"aten.dropout", Dropout},
      {"aten.embedding mil.gather", Gather("Gather")},
      {"aten.expand", Spread("self")},
      {"aten.fill.Scalar aten.fill.Tensor", Spread("value")},
      {"aten.full aten.full_like aten.new_full", Spread("fill_value")},
      {"aten.new_ones aten.ones aten.ones_like", Filled(1)},
      {"aten.empty.memory_format aten.empty_like aten.empty_strided aten.new_empty aten.new_zeros "
       "aten.zero aten.zeros aten.zeros_like",
       Filled(0)},
      {"aten.permute", [](const Translation& c) { return c.Transpose(c["self"], c.List("dims")); }},
      {"aten.repeat mil.tile", Repeat},
      {"aten.scalar_tensor", [](const Translation& c) { return c.As("s", c.dtype()); }},
      {"aten.select.int",
       [](const Translation& c) {
         return c("Gather", {c["self"], c.As("index", kI64)}, {{"axis", c.Int("dim")}});
       }},
      {"aten.select_scatter aten.slice_scatter", ScatterIntoView},
      {"aten.slice.Tensor",
       [](const Translation& c) { return SliceAlong(c, c["self"], c.Int("dim")); }},
      {"aten.t aten.transpose.int", Swap},
      {"aten.unsqueeze mil.expand_dims",
       [](const Translation& c) {
         return c("Unsqueeze", {Self(c), c.Numbers(c.List(c.Has("dim") ? "dim" : "axes"))});
       }},
      {"mil.gather_along_axis", Gather("GatherElements")},
      {"mil.pad", Pad},
      {"mil.pixel_buffer_to_tensor",
       [](const Translation& c) { return c.Transpose(c["input"], {2, 0, 1}); }},
      {"mil.shape", [](const Translation& c) { return c("Shape", {c["x"]}, {}, kI64); }},
      {"mil.slice_by_index", SliceByIndex},
      {"mil.split", Split},
      {"mil.stack",
       [](const Translation& c) { return c.Stack(c.Tensors("values"), c.Int("axis")); }},
      {"mil.transpose", [](const Translation& c) { return c.Transpose(c["x"], c.List("perm")); }},
  };
}

}  // namespace difftest::harness::to_onnx
