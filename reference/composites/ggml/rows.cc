// ggml's ops that move rows, or that reduce or normalize each.

#include "reference/composites/ggml/node.h"
#include "reference/ggml_blocks.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference::ggml_ops {
namespace {

at::Tensor GetRows(const Node& n) {
  const at::Tensor table = n.Source(0);
  const at::Tensor given = n.Indices(1, table.size(2));
  Require(given.size(0) == 1 && given.size(1) == table.size(0) && given.size(2) == table.size(1),
          "it takes a list of rows for each matrix");
  Ints shape = table.sizes().vec();
  shape[2] = given.size(3);
  const at::Tensor rows = given.permute({1, 2, 3, 0});
  if (n.block_type() == nullptr) {
    const at::Tensor picked = n("gather", {table, 2, rows.expand(shape)});
    return picked.is_floating_point() ? n.Cast(picked, at::kFloat) : picked;
  }
  if (!n.IsGiven(rows)) throw UnsupportedError("the rows that it decodes are not known");
  const at::Tensor blocks = table.gather(2, rows.unsqueeze(4).expand(shape));
  return Borrow(DecodeBlocks(*n.block_type(), Export(blocks)));
}

at::Tensor SetRows(const Node& n) {
  const at::Tensor source = n.Floats(0);
  const at::Tensor target = n.Source(2);
  const at::Tensor given = n.Indices(1, target.size(2));
  Require(given.size(0) == 1 && given.size(3) == source.size(2) && target.is_floating_point() &&
              target.sizes().slice(0, 2) == source.sizes().slice(0, 2) &&
              target.size(3) == source.size(3),
          "its rows do not fit their target");
  Require(std::get<0>(given.sort(3)).diff(1, 3).ne(0).all().item<bool>(), "it sets a row twice");
  const at::Tensor rows = n.Tiled(given.permute({1, 2, 3, 0}), source.sizes());
  return n("scatter.src",
           {target, 2, rows.expand(source.sizes()), n.Cast(source, target.scalar_type())});
}

at::Tensor AddById(const Node& n) {
  const at::Tensor a = n.Floats(0);
  const at::Tensor table = n.Floats(1);
  const at::Tensor ids = n.Indices(2, table.size(2));
  Require(a.size(0) == 1 && table.numel() == table.size(2) * a.size(3) &&
              ids.sizes().vec() == Ints{1, 1, a.size(1), a.size(2)},
          "it takes an id for each row");
  const at::Tensor rows = n("index_select", {table, 2, n.Reshape(ids, {-1})});
  return n("add.Tensor", {a, n.Reshape(rows, a.sizes().vec())});
}

// A copy of what those strides pick out of the source's elements, in their order.
at::Tensor View(const Node& n) {
  const Ints size = n.Sizes(1);
  const Ints stride = n.Sizes(2);
  Require(size.size() == stride.size(), "it takes a stride for each size");
  const at::Tensor all = n.Reshape(n.Source(0), {-1});
  const int64_t offset = n.At(3).toInt();
  auto last = static_cast<double>(offset);
  for (size_t axis = 0; axis < size.size(); ++axis) {
    Require(size[axis] > 0 && stride[axis] > 0, "its sizes and strides are positive");
    last += static_cast<double>(size[axis] - 1) * static_cast<double>(stride[axis]);
  }
  Require(offset >= 0 && last < static_cast<double>(all.numel()), "it reaches past its source");
  return all.as_strided(size, stride, all.storage_offset() + offset);
}

at::Tensor Copy(const Node& n) {
  const std::optional<DType> dtype =
      n.At(1).isString() ? ggml::DTypeNamed(n.At(1).toStringRef()) : std::nullopt;
  Require(dtype.has_value(), "it takes the name of a dtype");
  return n.Cast(n.Source(0), ScalarTypeOf(dtype.value_or(DType::kF32)));
}

at::Tensor Repeat(const Node& n) {
  Ints size = n.Sizes(1);
  size.insert(size.begin(), 4 - size.size(), 1);
  return n.Tiled(n.Source(0), size).expand(size);
}

at::Tensor Concatenate(const Node& n) {
  const int64_t axis = n.Whole("ggml_axis");
  Require(axis >= 0 && axis < 4 && n.Source(0).dtype() == n.Source(1).dtype(),
          "it joins two of one dtype, along one of four axes");
  return n("cat", {std::vector{n.Source(0), n.Source(1)}, 3 - axis});
}

at::Tensor Argsort(const Node& n) {
  const at::Tensor x = n.Floats(0);
  const at::Tensor order = n.Cast(n("argsort", {x, 3, n.Whole("descending") != 0}), at::kInt);
  n.LeaveOpen(order, x.isnan().any(3, true));
  return order;
}

at::Tensor L2Norm(const Node& n) {
  const at::Tensor x = n.Floats(0);
  const at::Tensor squares = n("sum.dim_IntList", {n("mul.Tensor", {x, x}), Ints{3}, true});
  const at::Tensor length = n("clamp_min", {n("sqrt", {squares}), n.Number("eps")});
  return n("mul.Tensor", {x, n("reciprocal", {length})});
}

}  // namespace

Meanings Rows() {
  const c10::IValue none;
  return {{"add_id", AddById},
          {"argsort", Argsort},
          {"concat", Concatenate},
          {"cont", [](const Node& n) { return n.Source(0); }},
          {"cpy", Copy},
          {"get_rows", GetRows},
          {"l2_norm", L2Norm},
          {"mean", [](const Node& n) { return n("mean.dim", {n.Floats(0), Ints{3}, true}); }},
          {"norm",
           [none](const Node& n) {
             return n("layer_norm",
                      {n.Floats(0), Ints{n.Source(0).size(3)}, none, none, n.Number("eps")});
           }},
          {"repeat", Repeat},
          {"rms_norm",
           [none](const Node& n) {
             return n("rms_norm", {n.Floats(0), Ints{n.Source(0).size(3)}, none, n.Number("eps")});
           }},
          {"set_rows", SetRows},
          {"sum_rows",
           [](const Node& n) { return n("sum.dim_IntList", {n.Floats(0), Ints{3}, true}); }},
          {"view", View}};
}

}  // namespace difftest::reference::ggml_ops
