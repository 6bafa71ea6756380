// Ops that make tensors, or move their elements by rule.

#include "subject/blocks/movement.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "ir/onnx/types.h"
#include "subject/ops/onnx/arguments.h"

namespace difftest::subject::onnx {
namespace {

// Counted from the end if it is negative, and then brought within [least, most].
int64_t Clamped(int64_t index, int64_t size, int64_t least, int64_t most) {
  return std::max(least, std::min(index < 0 ? index + size : index, most));
}

// Those that the node names, or else the first `count`.
Axes AxesOr(const Arguments& in, size_t rank, size_t count) {
  if (!in.Has("axes")) return IdentityOrder(std::min(count, rank));
  Axes axes;
  for (const int64_t axis : in.Ints("axes")) axes.push_back(WrapAxis(axis, rank));
  Require(std::set(axes.begin(), axes.end()).size() == axes.size(), "an axis is named twice");
  return axes;
}

View ShapeOf(const Arguments& in) {
  const Shape shape = in[0].shape();
  const int64_t rank = std::ssize(shape);
  const int64_t start = Clamped(in.Int("start", 0), rank, 0, rank);
  const int64_t end = Clamped(in.Int("end", rank), rank, start, rank);
  return Integers(in.graph(), {shape.begin() + start, shape.begin() + end});
}

View Reshape(const Arguments& in) {
  const View x = in[0];
  Shape shape = in.Ints("shape");
  for (size_t i = 0; !in.Flag("allowzero") && i < shape.size(); ++i) {
    Require(shape[i] != 0 || i < x.rank(), "a size of 0 has none of the input's to copy");
    if (shape[i] == 0) shape[i] = x.shape()[i];
  }
  return in.graph().Reshape(x, ResolveOpenSize(shape, x.layout.size()));
}

View Flatten(const Arguments& in) {
  const size_t rank = in[0].rank();
  const size_t axis = std::cmp_equal(in.Int("axis", 1), rank) ? rank : in.Axis(rank, 1);
  return MergeAxes(in.graph(), MergeAxes(in.graph(), in[0], axis, rank - axis), 0, axis);
}

View Squeeze(const Arguments& in) {
  View y = in[0];
  const Axes axes = AxesOr(in, y.rank(), y.rank());
  for (size_t axis = y.rank(); axis-- > 0;) {
    if (std::ranges::count(axes, axis) == 0) continue;
    Require(y.shape()[axis] == 1 || !in.Has("axes"), "an axis to squeeze is not of size 1");
    if (y.shape()[axis] == 1) y = y.Select(axis, 0);
  }
  return y;
}

View Unsqueeze(const Arguments& in) {
  View y = in[0];
  Axes axes = AxesOr(in, y.rank() + in.Ints("axes").size(), 0);
  std::ranges::sort(axes);
  for (const size_t axis : axes) y = y.Unsqueeze(axis);
  return y;
}

View Transpose(const Arguments& in) {
  if (in.Has("perm")) return in[0].Permute(ToPermutation(in.Ints("perm"), in[0].rank()));
  Axes order = IdentityOrder(in[0].rank());
  std::ranges::reverse(order);
  return in[0].Permute(order);
}

View Expand(const Arguments& in) {
  const Shape shape = in.Sizes("shape", in.Ints("shape").size(), 0);
  return in[0].BroadcastTo(BroadcastShapes(in[0].shape(), shape));
}

View Concat(const Arguments& in) {
  const std::vector<View> parts = in.All();
  return Concatenate(in.graph(), parts, in.Axis(parts[0].rank(), 1), parts[0].dtype);
}

std::vector<View> Split(const Arguments& in) {
  const View x = in[0];
  const size_t axis = in.Axis(x.rank(), 0);
  const int64_t size = x.shape()[axis];
  const int64_t each = DivideUp(size, static_cast<int64_t>(std::max<size_t>(in.results(), 1)));
  Require(!in.Has("num_outputs") || std::cmp_equal(in.Int("num_outputs", 0), in.results()),
          "'num_outputs' is not the number of outputs");
  std::vector<View> parts;
  int64_t start = 0;
  for (int64_t count : in.Sizes("split", in.results(), each)) {
    if (!in.Has("split")) count = std::min(count, size - start);
    Require(count <= size - start, "the parts are longer than the axis");
    parts.push_back(x.Slice(axis, std::exchange(start, start + count), count));
  }
  Require(start == size, "the parts are shorter than the axis");
  return parts;
}

View Slice(const Arguments& in) {
  View y = in[0];
  const std::vector<int64_t> starts = in.Ints("starts");
  const std::vector<int64_t> ends = in.Ints("ends");
  const Axes axes = AxesOr(in, y.rank(), starts.size());
  const std::vector<int64_t> steps = in.Has("steps") ? in.Ints("steps") : Shape(starts.size(), 1);
  Require(std::set{starts.size(), ends.size(), axes.size(), steps.size()}.size() == 1,
          "its lists differ in length");
  for (size_t i = 0; const size_t axis : axes) {
    const int64_t size = y.shape()[axis];
    const int64_t step = std::clamp(steps[i], -kMaxSize, kMaxSize);
    Require(step != 0, "a step is 0");
    const int64_t last = step > 0 ? size : size - 1;
    const int64_t start = Clamped(starts[i], size, std::min<int64_t>(last, 0), last);
    const int64_t end = Clamped(ends[i++], size, step > 0 ? 0 : -1, last);
    const int64_t count =
        DivideUp(std::max<int64_t>(step > 0 ? end - start : start - end, 0), std::abs(step));
    y = step > 0 || count == 0 ? y.Slice(axis, count == 0 ? 0 : start, count, std::abs(step))
                               : Take(in.graph(), y, axis, Offsets({{count}, {step}, start}));
  }
  return y;
}

// The element that stands at `place`, which may lie outside the axis.
int64_t Source(std::string_view mode, int64_t place, int64_t size) {
  if (mode == "edge" || size == 1) return std::clamp<int64_t>(place, 0, size - 1);
  if (mode == "wrap") return (place % size + size) % size;
  const int64_t phase = std::abs(place) % (2 * (size - 1));
  return std::min(phase, 2 * (size - 1) - phase);
}

View PadAxes(const Arguments& in) {
  Graph& graph = in.graph();
  View y = in[0];
  const Axes axes = AxesOr(in, y.rank(), y.rank());
  const std::vector<int64_t> pads = in.Ints("pads");
  Require(pads.size() == 2 * axes.size(), "it needs two pads for each axis");
  std::vector<Padding> padding(y.rank());
  for (size_t i = 0; const size_t axis : axes) {
    const int64_t before = std::clamp(pads[i], -kMaxSize, kMaxSize);
    const int64_t after = std::clamp(pads[axes.size() + i++], -kMaxSize, kMaxSize);
    const int64_t kept =
        y.shape()[axis] + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
    Require(kept >= 0, "it cuts off more than the axis has");
    y = y.Slice(axis, std::max<int64_t>(-before, 0), kept);
    padding[axis] = {std::max<int64_t>(before, 0), std::max<int64_t>(after, 0)};
  }
  const std::string mode = in.Choice("mode", {"constant", "reflect", "edge", "wrap"});
  in.Ignore({"value", "constant_value"});  // In the other modes.
  if (mode == "constant") {
    const char* name = in.Has("value") ? "value" : "constant_value";
    return Pad(
        graph, y, padding,
        in.Has(name) ? graph.Reshape(in.Named(name, y.dtype), {}) : graph.Scalar(y.dtype, 0));
  }
  for (const size_t axis : axes) {
    const auto [before, after] = padding[axis];
    if (before + after == 0) continue;
    const int64_t size = y.shape()[axis];
    Require(size > 0, "an empty axis has nothing to pad with");
    std::vector<int64_t> sources(ElementCount({before + size + after}));
    for (int64_t place = -before; int64_t& source : sources) source = Source(mode, place++, size);
    y = Take(graph, y, axis, sources);
  }
  return y;
}

// Between N,C·b·b,H,W and N,C,H·b,W·b.
Lowering Blocks(bool to_space) {
  return [=](const Arguments& in) {
    const View x = in[0];
    const int64_t block = in.Sizes("blocksize", 1, 0)[0];
    Require(x.rank() == 4 && block > 0, "it needs an image and a block size");
    const bool channel_first = in.Choice("mode", {"DCR", "CRD"}) == "CRD";
    const Axes order = channel_first ? Axes{0, 1, 4, 2, 5, 3} : Axes{0, 3, 4, 1, 5, 2};
    const Shape& s = x.shape();
    const Shape space = to_space ? Shape{s[0], s[1] / block / block, s[2], block, s[3], block}
                                 : Shape{s[0], s[1], s[2] / block, block, s[3] / block, block};
    Graph& graph = in.graph();
    if (!to_space) return MergeAxes(graph, graph.Reshape(x, space).Permute(Inverse(order)), 1, 3);
    const View y = graph.Reshape(x, Layout::Dense(space).Permute(Inverse(order)).shape);
    return graph.Reshape(y.Permute(order), {s[0], space[1], s[2] * block, s[3] * block});
  };
}

View Fill(const Arguments& in) {
  const View value = in.Has("value") ? in.Named("value") : in.graph().Scalar(DType::kF32, 0);
  return in.graph().Reshape(value, {}).BroadcastTo(in.Sizes("input", in.Ints("input").size(), 0));
}

View Progression(const Arguments& in) {
  const double count = std::ceil((in.Real("limit", 0) - in.Real("start", 0)) / in.Real("delta", 1));
  Require(count <= kMaxSize, "the range is too long, or its step is 0");
  if (in.Int("stash_type", 1) != 1) throw UnsupportedError("the engine counts halves in f32");
  const DType dtype = in[0].dtype;
  const View steps = Counting(in.graph(), static_cast<int64_t>(std::max(count, 0.0)));
  return (in.Compute(2) * steps + in[0]).As(dtype);
}

View Identity(const Arguments& in) {
  Graph& graph = in.graph();
  const View x = in[0];
  Require(x.rank() == 2, "it needs a matrix");
  const Formula columns(graph, Counting(graph, x.shape()[1]));
  return (columns - Counting(graph, x.shape()[0]).Unsqueeze(1))("eq", in.Real("k", 0))
      .As(in.Has("dtype") ? difftest::onnx::ElementOf(in.Int("dtype", 0)).dtype : x.dtype);
}

}  // namespace

Table MovementOps() {
  return {
      {"Concat", Concat},
      {"ConstantOfShape", Fill},
      {"DepthToSpace", Blocks(true)},
      {"Expand", Expand},
      {"EyeLike", Identity},
      {"Flatten", Flatten},
      {"Pad", PadAxes},
      {"Range", Progression},
      {"Reshape", Reshape},
      {"Shape", ShapeOf},
      {"Size",
       [](const Arguments& in) {
         return Integers(in.graph(), {in[0].layout.size()}).Select(0, 0);
       }},
      {"Slice", Slice},
      {"SpaceToDepth", Blocks(false)},
      {"Split", Split},
      {"Squeeze", Squeeze},
      {"Tile",
       [](const Arguments& in) {
         return Repeat(in.graph(), in[0], in.Sizes("repeats", in[0].rank(), 1));
       }},
      {"Transpose", Transpose},
      {"Trilu",
       [](const Arguments& in) {
         return in.Aten(in.Flag("upper", true) ? "triu" : "tril",
                        {TracedTensor(in[0]), in.Int("k", 0)});
       }},
      {"Unsqueeze", Unsqueeze},
  };
}

}  // namespace difftest::subject::onnx
