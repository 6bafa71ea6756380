// MIL's ops that rearrange elements, or make them from a shape.

#include <ATen/ops/arange.h>
#include <ATen/ops/pad.h>
#include <ATen/ops/tensor.h>

#include <algorithm>

#include "ir/format.h"
#include "reference/composites/composer.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference {
namespace {

at::Tensor SliceByIndex(const Composer& c) {
  at::Tensor y = c["x"];
  if (!c.Has("begin") || !c.Has("end")) throw InputError("it needs 'begin' and 'end'");
  c.Ignore({"begin", "begin_mask", "end", "end_mask", "squeeze_mask"});  // Masks hide some.
  const Ints none(y.dim(), 0);
  const Ints strides = c.IntList("stride", Ints(y.dim(), 1));
  Ints squeezed;
  for (int64_t axis = 0; axis < y.dim(); ++axis) {
    const auto bound = [&](const std::string& name) -> std::optional<int64_t> {
      if (c.IntList(name + "_mask", none)[axis] != 0) return std::nullopt;
      return c.IntList(name, none)[axis];
    };
    // The same place, once the axis is reversed.
    const auto mirrored = [&](std::optional<int64_t> index) {
      return index ? std::optional(-1 - *index) : index;
    };
    if (c.IntList("squeeze_mask", none)[axis] != 0) {
      y = y.select(axis, bound("begin").value_or(0)).unsqueeze(axis);
      squeezed.push_back(axis);
    } else if (strides[axis] >= 0) {
      y = y.slice(axis, bound("begin"), bound("end"), strides[axis]);
    } else {
      y = c("clone",
            {c("flip", {y, Ints{axis}})
                 .slice(axis, mirrored(bound("begin")), mirrored(bound("end")), -strides[axis])});
    }
  }
  return y.squeeze(squeezed);
}

std::vector<at::Tensor> Values(const Composer& c) {
  std::vector<at::Tensor> parts = c.List("values");
  for (const at::Tensor& part : parts) {
    Expect(part.dtype() == parts[0].dtype() && part.dim() == parts[0].dim(),
           "its values differ in dtype or rank");
  }
  return parts;
}

at::Tensor StackAlong(const Composer& c, std::vector<at::Tensor> parts, int64_t axis) {
  for (at::Tensor& part : parts) part = part.unsqueeze(axis);
  return c("cat", {parts, axis});
}

at::Tensor Concat(const Composer& c) {
  const std::vector<at::Tensor> parts = Values(c);
  c.Ignore({"axis", "interleave"});  // If the values are numbers.
  if (parts[0].dim() == 0) return StackAlong(c, parts, 0);
  const int64_t axis = c10::maybe_wrap_dim(c.Int("axis", 0), parts[0].dim());
  if (!c.Get("interleave", false)) return c("cat", {parts, axis});
  return c("flatten.using_ints", {StackAlong(c, parts, axis + 1), axis, axis + 1});
}

Stack Split(const Composer& c) {
  const at::Tensor x = c["x"];
  const int64_t axis = c.Int("axis", 0);
  const int64_t count = c.Int("num_splits", 0);
  if (!c.Has("split_sizes") && (count <= 0 || count > x.size(axis) || x.size(axis) % count != 0))
    throw InputError("num_splits does not divide the axis");
  const std::vector<at::Tensor> parts = c.Has("split_sizes")
                                            ? x.split_with_sizes(c.IntList("split_sizes"), axis)
                                            : x.chunk(count, axis);
  return {parts.begin(), parts.end()};
}

at::Tensor Reshape(const Composer& c) {
  const at::Tensor x = c["x"];
  Ints shape = c.IntList("shape");
  // A size of 0 copies the input's, with both shapes aligned at their ends.
  for (int64_t axis = x.dim() - std::ssize(shape); int64_t& size : shape) {
    if (size == 0) size = axis >= 0 ? x.size(axis) : 1;
    ++axis;
  }
  return c.Reshape(x, shape);
}

at::Tensor ExpandDims(const Composer& c) {
  at::Tensor y = c["x"];
  Ints axes = c.IntList("axes");
  for (int64_t& axis : axes) axis = c10::maybe_wrap_dim(axis, y.dim() + std::ssize(axes));
  std::ranges::sort(axes);
  Expect(std::ranges::adjacent_find(axes) == axes.end(), "an axis is given twice");
  for (const int64_t axis : axes) y = y.unsqueeze(axis);
  return y;
}

at::Tensor Pad(const Composer& c) {
  at::Tensor y = c["x"];
  const Ints pad = c.IntList("pad");
  if (pad.size() % 2 != 0 || std::ranges::any_of(pad, [](int64_t amount) { return amount < 0; }))
    throw InputError("'pad' must hold pairs of amounts that are not negative");
  // MIL's pairs go from the outermost axis, and ATen's from the last.
  Ints from_last;
  for (size_t end = pad.size(); end > 0; end -= 2)
    from_last.insert(from_last.end(), {pad[end - 2], pad[end - 1]});
  const std::string mode = c.Text("mode", "constant");
  const double constant = c.Get("constant_val", 0.0);
  if (mode == "constant") return c("constant_pad_nd", {y, from_last, constant});
  if (mode != "reflect" && mode != "replicate") throw InputError(Format("'{}' is no mode", mode));

  // ATen has these modes for some ranks only, so it pads each axis's positions instead.
  for (int64_t i = 0; 2 * i < std::ssize(from_last); ++i) {
    const at::Tensor positions = at::arange(y.size(-1 - i), at::kDouble).unsqueeze(0);
    y = c("index_select",
          {y, -1 - i,
           at::pad(positions, {from_last[2 * i], from_last[2 * i + 1]}, mode)[0].to(at::kLong)});
  }
  return y;
}

// ATen's gathers take i64, and none that counts from the end.
at::Tensor Indices(const Composer& c) {
  c.Ignore({"validate_indices"});  // They are always checked.
  if (c["indices"].is_floating_point()) throw InputError("the indices are not integers");
  at::Tensor indices = c.Cast(c["indices"], at::kLong);
  if (!indices.lt(0).any().item<bool>()) return indices;
  return c("where.self", {c("lt.Scalar", {indices, 0}),
                          c("add.Scalar", {indices, c["x"].size(c.Int("axis", 0))}), indices});
}

at::Tensor Gather(const Composer& c) {
  if (c.Int("batch_dims", 0) != 0) throw UnsupportedError("the reference lacks batch_dims");
  const at::Tensor x = c["x"];
  const int64_t axis = c10::maybe_wrap_dim(c.Int("axis", 0), x.dim(), false);
  const at::Tensor indices = Indices(c);
  Ints shape = x.sizes().slice(0, axis).vec();
  for (const at::IntArrayRef part : {indices.sizes(), x.sizes().slice(axis + 1)})
    shape.insert(shape.end(), part.begin(), part.end());
  return c.Reshape(c("index_select", {x, axis, c.Reshape(indices, {-1})}), shape);
}

at::Tensor GatherAlongAxis(const Composer& c) {
  const int64_t axis = c10::maybe_wrap_dim(c.Int("axis", 0), c["x"].dim(), false);
  Ints shape = c["x"].sizes().vec();
  shape[axis] = c["indices"].size(axis);
  Expect(c["indices"].sizes() == shape, "the indices and x differ in more than that axis");
  return c("gather", {c["x"], axis, Indices(c)});
}

at::Tensor Squeeze(const Composer& c) {
  if (!c.Has("axes")) return c["x"].squeeze();
  Ints axes = c.IntList("axes");
  for (int64_t& axis : axes) axis = c10::maybe_wrap_dim(axis, c["x"].dim(), false);
  return c["x"].squeeze(axes);
}

at::Tensor Tile(const Composer& c) {
  Expect(c["reps"].numel() == c["x"].dim(), "it needs a count for each axis");
  return c("repeat", {c["x"], c.IntList("reps")});
}

at::Tensor Range1d(const Composer& c) {
  const int64_t count =
      at::arange(c["start"].item(), c["end"].item(), c["step"].item(), at::kDouble).numel();
  const at::Tensor steps = c("mul.Tensor", {at::arange(count, at::kLong), c.Widen(c["step"])});
  const std::optional<DType> dtype = c.context().declared;
  return c.Cast(c("add.Tensor", {steps, c.Widen(c["start"])}),
                dtype ? ScalarTypeOf(*dtype) : c["end"].scalar_type());
}

}  // namespace

CompositeTable MilTensors() {
  return {
      {"concat", Concat},
      {"expand_dims", ExpandDims},
      {"gather", Gather},
      {"gather_along_axis", GatherAlongAxis},
      {"pad", Pad},
      {"range_1d", Range1d},
      {"reshape", Reshape},
      {"shape",
       [](const Composer& c) { return at::tensor(c["x"].sizes(), at::kLong).to(at::kInt); }},
      {"slice_by_index", SliceByIndex},
      {"split", Split},
      {"squeeze", Squeeze},
      {"stack", [](const Composer& c) { return StackAlong(c, Values(c), c.Int("axis", 0)); }},
      {"tile", Tile},
      {"transpose", [](const Composer& c) { return c["x"].permute(c.IntList("perm")); }},
  };
}

}  // namespace difftest::reference
