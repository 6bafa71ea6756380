// ONNX's ops that make tensors, or move their elements.

#include <ATen/ExpandUtils.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>

#include "ir/format.h"
#include "reference/composites/onnx/node.h"

namespace difftest::reference::onnx {
namespace {

at::Tensor Vector(const Ints& values) { return at::tensor(values, at::kLong); }

at::Tensor ShapeOf(const Node& n) {
  return Vector(n.In(0).sizes().vec()).slice(0, n.Whole("start", 0), n.Whole("end", INT64_MAX));
}

at::Tensor Reshape(const Node& n) {
  Ints shape = n.Wholes("shape");
  const bool allows_zero = n.Is("allowzero");
  for (int64_t axis = 0; int64_t& size : shape) {
    if (size == 0 && !allows_zero) size = n.In(0).size(axis);
    ++axis;
  }
  return n.Reshape(n.In(0), shape);
}

at::Tensor Flatten(const Node& n) {
  const at::IntArrayRef sizes = n.In(0).sizes();
  int64_t axis = n.Whole("axis", 1);
  if (axis < 0) axis += n.In(0).dim();
  Expect(axis >= 0 && axis <= n.In(0).dim(), "the axis is out of range");
  return n.Reshape(n.In(0), {c10::multiply_integers(sizes.slice(0, axis)),
                             c10::multiply_integers(sizes.slice(axis))});
}

at::Tensor Squeeze(const Node& n) {
  if (!n.Has("axes")) return n.In(0).squeeze();
  for (const int64_t axis : n.Wholes("axes"))
    Expect(n.In(0).size(axis) == 1, "an axis is not of size 1");
  return n.In(0).squeeze(n.Wholes("axes"));
}

at::Tensor Unsqueeze(const Node& n) {
  const Ints axes = n.Wholes("axes");
  at::Tensor y = n.In(0);
  for (size_t i = 0; i < axes.size(); ++i) y = y.unsqueeze(0);
  return y.movedim(Sequence(0, std::ssize(axes)), axes);
}

at::Tensor Transpose(const Node& n) {
  Ints reversed = Sequence(0, n.In(0).dim());
  std::ranges::reverse(reversed);
  return n.In(0).permute(n.Wholes("perm", reversed));
}

at::Tensor Concat(const Node& n) {
  const std::vector<at::Tensor> parts = n.Inputs();
  for (const at::Tensor& x : parts) Expect(x.dim() == parts[0].dim(), "its inputs differ in rank");
  return n("cat", {parts, n.Axis(parts.at(0).dim(), 1)});
}

Stack Split(const Node& n) {
  const at::Tensor x = n.In(0);
  const int64_t axis = n.Axis(x.dim(), 0);
  const auto count = static_cast<int64_t>(std::max<size_t>(n.results(), 1));
  Expect(n.Whole("num_outputs", count) == count, "'num_outputs' does not fit the outputs");
  Ints even(count, (x.size(axis) + count - 1) / count);
  even.back() = x.size(axis) - even[0] * (count - 1);
  const std::vector<at::Tensor> parts = x.split_with_sizes(n.Wholes("split", even), axis);
  Expect(std::ssize(parts) == count, "'split' does not fit the outputs");
  return {parts.begin(), parts.end()};
}

at::Tensor Slice(const Node& n) {
  at::Tensor y = n.In(0);
  const Ints starts = n.Wholes("starts");
  const Ints ends = n.Wholes("ends");
  const Ints axes = n.Axes(Sequence(0, std::ssize(starts)));
  const Ints steps = n.Wholes("steps", Ints(starts.size(), 1));
  Expect(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      "its lists differ in length");
  for (size_t i = 0; i < starts.size(); ++i) {
    const int64_t size = y.size(axes[i]);
    const int64_t step = std::clamp(steps[i], -size - 1, size + 1);
    if (step >= 0) {
      y = y.slice(axes[i], starts[i], ends[i], step);
    } else if (size > 0) {
      // Element i is element −1 − i of the flipped axis. A start before the first is the first.
      y = n("flip", {y, Ints{axes[i]}})
              .slice(axes[i], -1 - std::max(starts[i], -size), -1 - ends[i], -step);
    }
  }
  return y;
}

at::Tensor Tile(const Node& n) {
  Expect(std::ssize(n.Wholes("repeats")) == n.In(0).dim(), "it needs a count for each axis");
  return n("repeat", {n.In(0), n.Wholes("repeats")});
}

at::Tensor PadAxis(const Node& n, std::string_view mode, const at::Tensor& x, int64_t axis,
                   int64_t before, int64_t after) {
  if (mode == "constant") {
    const at::Tensor given = n.Optional(n.Has("value") ? "value" : "constant_value");
    const at::Tensor fill = given.defined() ? n.Reshape(given, {}) : x.new_zeros({});
    const auto border = [&](int64_t width) {
      Ints shape = x.sizes().vec();
      shape[axis] = width;
      return fill.expand(shape);
    };
    return n("cat", {std::vector{border(before), x, border(after)}, axis});
  }
  const int64_t size = x.size(axis);
  Expect(size > 0, "an empty axis cannot be padded from inside");
  at::Tensor places = at::arange(-before, size + after);
  if (mode == "wrap") {
    places = places.remainder(size);
  } else if (mode == "reflect" && size > 1) {
    places = (size - 1) - (places.remainder(2 * size - 2) - (size - 1)).abs();
  } else {
    places = places.clamp(0, size - 1);
  }
  return n("index_select", {x, axis, places});
}

at::Tensor Pad(const Node& n) {
  const std::string mode = n.Choice("mode", {"constant", "reflect", "edge", "wrap"});
  n.Ignore({"value", "constant_value"});  // Unless a constant is added.
  at::Tensor y = n.In(0);
  const Ints axes = n.Axes(Sequence(0, y.dim()));
  const Ints pads = n.Wholes("pads");
  Expect(pads.size() == 2 * axes.size(), "'pads' does not fit the axes");
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axes[i];
    const int64_t before = pads[i];
    const int64_t after = pads[axes.size() + i];
    if (before < 0) y = y.narrow(axis, -before, y.size(axis) + before);
    if (after < 0) y = y.narrow(axis, 0, y.size(axis) + after);
    if (before > 0 || after > 0)
      y = PadAxis(n, mode, y, axis, std::max<int64_t>(before, 0), std::max<int64_t>(after, 0));
  }
  return y;
}

// ATen's shuffles have a block's elements after the channel, as ONNX's mode CRD has.
at::Tensor Regrouped(const Node& n, const at::Tensor& x, int64_t first, int64_t second) {
  return n.Reshape(n("unflatten.int", {x, 1, Ints{first, second}}).transpose(1, 2),
                   x.sizes().vec());
}

int64_t BlockOf(const Node& n) {
  const int64_t block = n.Whole("blocksize", 0);
  Expect(n.In(0).dim() == 4 && block > 0 && block < 1 << 15, "it needs an image and a block size");
  return block;
}

at::Tensor DepthToSpace(const Node& n) {
  const at::Tensor x = n.In(0);
  const int64_t area = BlockOf(n) * BlockOf(n);
  return n("pixel_shuffle",
           {n.Choice("mode", {"DCR", "CRD"}) == "CRD" ? x : Regrouped(n, x, area, x.size(1) / area),
            BlockOf(n)});
}

at::Tensor SpaceToDepth(const Node& n) {
  return Regrouped(n, n("pixel_unshuffle", {n.In(0), BlockOf(n)}), n.In(0).size(1),
                   BlockOf(n) * BlockOf(n));
}

at::Tensor ConstantOfShape(const Node& n) {
  const Ints shape = n.Wholes("input");
  ElementCount(shape);
  return n("clone", {(n.Has("value") ? n.Reshape(n["value"], {}) : at::zeros({})).expand(shape)});
}

at::Tensor RangeOf(const Node& n) {
  const double count = std::ceil((n.Real("limit", 0) - n.Real("start", 0)) / n.Real("delta", 1));
  Expect(count <= kMaxSize, "the range has no end in sight");
  const at::Tensor steps = at::arange(static_cast<int64_t>(std::max(count, 0.0)));
  if (n.Whole("stash_type", 1) != 1) throw UnsupportedError("the reference counts halves in f32");
  const at::Tensor start = n.Reshape(n.WideAt(0), {});
  const at::Tensor y =
      n("add.Tensor",
        {n("mul.Tensor", {steps.to(start.dtype()), n.Reshape(n.WideAt(2), {})}), start});
  // ONNX's own definition adds the step again and again.
  if (y.is_floating_point() && n.context().allow) {
    const at::Tensor sizes = y.abs().to(at::kDouble).cumsum(0);
    n.context().allow(y, sizes * (n.dtype() == at::kDouble ? 0x1p-53 : 0x1p-24));
  }
  return n.Cast(y, n.dtype());
}

at::Tensor EyeLike(const Node& n) {
  Expect(n.In(0).dim() == 2, "it needs a matrix");
  const at::Tensor y = at::zeros(n.In(0).sizes(), at::kLong);
  y.diagonal(n.Whole("k", 0)).fill_(1);
  return y.to(n.TypeNamed("dtype", n.dtype()));
}

// An index may count from the end.
at::Tensor FromStart(const Node& n, const at::Tensor& indices, int64_t size) {
  const at::Tensor whole = n.Cast(indices, at::kLong);
  Expect(!indices.is_floating_point() &&
             whole.ge(-size).logical_and(whole.lt(size)).all().item<bool>(),
         Format("an index is out of range for a size of {}", size));
  return whole.lt(0).any().item<bool>() ? n("remainder.Scalar", {whole, size}) : whole;
}

at::Tensor Gather(const Node& n) {
  const at::Tensor x = n.In(0);
  const int64_t axis = n.Axis(x.dim(), 0);
  Ints shape = x.sizes().vec();
  shape.insert(shape.erase(shape.begin() + axis), n.In(1).sizes().begin(), n.In(1).sizes().end());
  const at::Tensor indices = n.Reshape(FromStart(n, n.In(1), x.size(axis)), {-1});
  return n.Reshape(n("index_select", {x, axis, indices}), shape);
}

at::Tensor GatherElements(const Node& n) {
  const int64_t axis = n.Axis(n.In(0).dim(), 0);
  Expect(n.In(1).dim() == n.In(0).dim(), "the indices do not have the data's rank");
  return n("gather", {n.In(0), axis, FromStart(n, n.In(1), n.In(0).size(axis))});
}

at::Tensor ScatterAlong(const Node& n, const at::Tensor& x, int64_t axis, const at::Tensor& indices,
                        const at::Tensor& updates) {
  static const std::map<std::string, std::string> kReductions = {
      {"add", "sum"}, {"mul", "prod"}, {"max", "amax"}, {"min", "amin"}};
  Expect(indices.sizes() == updates.sizes(), "the updates do not fit the indices");
  const std::string reduction = n.Text("reduction", "none");
  if (reduction == "none") {
    const at::Tensor hits = x.new_zeros(x.sizes(), at::kLong)
                                .scatter_add(axis, indices, indices.new_ones(indices.sizes()));
    if (hits.gt(1).any().item<bool>())
      throw UnsupportedError("ONNX does not say which of two updates of one place wins");
    return n("scatter.src", {x, axis, indices, updates});
  }
  Expect(kReductions.contains(reduction), "it has no such reduction");
  return n("scatter_reduce.two", {x, axis, indices, updates, kReductions.at(reduction)});
}

at::Tensor ScatterElements(const Node& n) {
  const int64_t axis = n.Axis(n.In(0).dim(), 0);
  return ScatterAlong(n, n.In(0), axis, FromStart(n, n.In(1), n.In(0).size(axis)), n.In(2));
}

// The data as a table, and the row of it that each tuple of the indices names.
struct Rows {
  at::Tensor table;
  at::Tensor indices;  // A vector.
  Ints shape;          // Of all those rows, as the op has them.
};

Rows RowsOf(const Node& n, int64_t batch_axes) {
  const at::Tensor x = n.In(0);
  const at::Tensor tuples = n.In(1);
  Expect(batch_axes >= 0 && batch_axes < tuples.dim() && batch_axes + tuples.size(-1) <= x.dim() &&
             x.sizes().slice(0, batch_axes) == tuples.sizes().slice(0, batch_axes),
         "the indices do not fit the data");
  Ints shape = tuples.sizes().slice(0, tuples.dim() - 1).vec();
  Ints batches = x.sizes().slice(0, batch_axes).vec();
  int64_t count = c10::multiply_integers(batches);
  batches.resize(shape.size(), 1);
  at::Tensor rows = at::arange(count).view(batches).expand(shape);
  for (int64_t i = 0; i < tuples.size(-1); ++i) {
    const int64_t size = x.size(batch_axes + i);
    rows =
        n("add.Tensor", {n("mul.Scalar", {rows, size}), FromStart(n, tuples.select(-1, i), size)});
    count *= size;
  }
  const at::IntArrayRef rest = x.sizes().slice(batch_axes + tuples.size(-1));
  shape.insert(shape.end(), rest.begin(), rest.end());
  return {n.Reshape(x, {count, c10::multiply_integers(rest)}), n.Reshape(rows, {-1}), shape};
}

at::Tensor GatherND(const Node& n) {
  const Rows rows = RowsOf(n, n.Whole("batch_dims", 0));
  return n.Reshape(n("index_select", {rows.table, 0, rows.indices}), rows.shape);
}

at::Tensor ScatterND(const Node& n) {
  const Rows rows = RowsOf(n, 0);
  Expect(n.In(2).sizes() == rows.shape, "the updates do not fit the indices");
  const Ints shape = {rows.indices.numel(), rows.table.size(1)};
  return n.Reshape(ScatterAlong(n, rows.table, 0, rows.indices.unsqueeze(1).expand(shape),
                                n.Reshape(n.In(2), shape)),
                   n.In(0).sizes().vec());
}

at::Tensor Compress(const Node& n) {
  const at::Tensor x = n.Has("axis") ? n.In(0) : n.Reshape(n.In(0), {-1});
  const int64_t axis = n.Axis(x.dim(), 0);
  Expect(n.In(1).dim() == 1, "the condition is not a vector");
  return n("index_select",
           {x, axis, n("nonzero", {n.In(1).slice(0, 0, x.size(axis))}).select(1, 0)});
}

at::Tensor OneHot(const Node& n) {
  const int64_t depth = n.Whole("depth", 0);
  const at::Tensor values = n["values"];
  Expect(values.sizes() == Ints{2} && depth >= 0 && depth <= kMaxSize,
         "it needs a depth and two values");
  const at::Tensor index = n.Cast(n.In(0), at::kLong).unsqueeze(-1);
  const at::Tensor is_hot = n("logical_or", {n("eq.Tensor", {index, at::arange(depth)}),
                                             n("eq.Tensor", {index, at::arange(-depth, 0)})});
  return n("where.self", {is_hot, values[1], values[0]}).movedim(-1, n.Whole("axis", -1));
}

at::Tensor TensorScatter(const Node& n) {
  const at::Tensor cache = n.In(0);
  const at::Tensor update = n.In(1);
  const int64_t axis = n.Axis(cache.dim(), -2);
  Expect(axis > 0 && update.dim() == cache.dim() &&
             cache.narrow(axis, 0, update.size(axis)).sizes() == update.sizes(),
         "the update does not fit the cache");
  at::Tensor places = StartingAt(at::arange(update.size(axis)), axis, cache.dim());
  if (n.Has("write_indices")) {
    Expect(n["write_indices"].sizes() == Ints{cache.size(0)}, "it needs an index for each row");
    places = n("add.Tensor", {places, StartingAt(n["write_indices"], 0, cache.dim())});
  }
  if (n.Choice("mode", {"linear", "circular"}) == "circular")
    places = n("remainder.Scalar", {places, cache.size(axis)});
  return n("scatter.src", {cache, axis, places.expand(update.sizes()), update});
}

at::Tensor ReverseSequence(const Node& n) {
  const int64_t batch_axis = n.Whole("batch_axis", 1);
  Expect((batch_axis == 0 || batch_axis == 1) && n.Whole("time_axis", 0) == 1 - batch_axis,
         "the first two axes have to be the batch and the time");
  const at::Tensor x = n.In(0).movedim(batch_axis, 0);
  Expect(n.In(1).sizes() == Ints{x.size(0)} && x.dim() >= 2, "it needs a length for each row");
  std::vector<at::Tensor> rows;
  for (const int64_t length : n.Wholes("sequence_lens")) {
    const at::Tensor row = x[std::ssize(rows)];
    const std::vector parts = {n("flip", {row.narrow(0, 0, length), Ints{0}}),
                               row.slice(0, length)};
    rows.push_back(n("cat", {parts, 0}));
  }
  return n("stack", {rows, batch_axis});
}

}  // namespace

Table Tensors() {
  return {
      {"Compress", Compress},
      {"Concat", Concat},
      {"ConstantOfShape", ConstantOfShape},
      {"DepthToSpace", DepthToSpace},
      {"Expand",
       [](const Node& n) {
         ElementCount(n.Wholes("shape"));  // ATen would take −1 for the size that is there.
         return n.In(0).expand(at::infer_size(n.In(0).sizes(), n.Wholes("shape")));
       }},
      {"EyeLike", EyeLike},
      {"Flatten", Flatten},
      {"Gather", Gather},
      {"GatherElements", GatherElements},
      {"GatherND", GatherND},
      {"NonZero", [](const Node& n) { return n("nonzero", {n.Workable(n.In(0), false)}).t(); }},
      {"OneHot", OneHot},
      {"Pad", Pad},
      {"Range", RangeOf},
      {"Reshape", Reshape},
      {"ReverseSequence", ReverseSequence},
      {"Scatter", ScatterElements},
      {"ScatterElements", ScatterElements},
      {"ScatterND", ScatterND},
      {"Shape", ShapeOf},
      {"Size", [](const Node& n) { return Vector({n.In(0).numel()})[0]; }},
      {"Slice", Slice},
      {"SpaceToDepth", SpaceToDepth},
      {"Split", Split},
      {"Squeeze", Squeeze},
      {"TensorScatter", TensorScatter},
      {"Tile", Tile},
      {"Transpose", Transpose},
      {"Trilu",
       [](const Node& n) {
         return n(n.Is("upper", true) ? "triu" : "tril", {n.In(0), n.Whole("k", 0)});
       }},
      {"Unsqueeze", Unsqueeze},
  };
}

}  // namespace difftest::reference::onnx
