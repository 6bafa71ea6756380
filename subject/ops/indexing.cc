// Ops that read elements by indices or by a mask.

#include "subject/ops/indexing.h"

#include <algorithm>

#include "subject/blocks/movement.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

// The row-major places of the elements that are not 0.
std::vector<int64_t> SetPlaces(const Call& call, const View& mask) {
  const Tensor bits = call.ElementsOf(call.graph().Cast(mask, DType::kBool));
  std::vector<int64_t> places;
  for (int64_t i = 0; i < bits.size(); ++i) {
    if (bits.At(i) != 0) places.push_back(i);
  }
  return places;
}

Traced Index(const Call& call) {
  const Subscript at = SubscriptOf(call);
  return TracedTensor(Take(call.graph(), at.table, at.axis, at.indices));
}

// (self, axis, indices)
Traced SelectMany(const Call& call) {
  Require(call.Read(2).rank() <= 1, "the indices are not a vector");
  const View x = WithAnAxis(call.Read(0));
  const View y = Take(call.graph(), x, call.Axis(1, x.rank()), WithAnAxis(call.Read(2)));
  return TracedTensor(call.Self().rank() == 0 ? call.graph().Reshape(y, {}) : y);
}

// (self, axis, indices)
Traced GatherAlong(const Call& call) {
  const View x = WithAnAxis(call.Read(0));
  const View indices = WithAnAxis(call.Read(2));
  if (indices.layout.size() == 0)
    return TracedTensor(call.graph().Constant(Tensor(x.dtype, indices.shape())));
  const size_t axis = call.Axis(1, x.rank());
  const View y = TakeAlong(call.graph(), Beside(x, axis, indices), axis, indices);
  return TracedTensor(call.graph().Reshape(y, call.Read(2).shape()));
}

Traced SelectByMask(const Call& call) {
  const Shape shape = BroadcastShapes(call.Self().shape(), call.Read(1).shape());
  const std::vector<int64_t> places = SetPlaces(call, call.Read(1).BroadcastTo(shape));
  const View x = MergeAxes(call.graph(), call.Read(0).BroadcastTo(shape), 0, shape.size());
  return TracedTensor(Take(call.graph(), x, 0, places));
}

Traced Nonzero(const Call& call) {
  const Shape& shape = call.Self().shape();
  const Layout dense = Layout::Dense(shape);
  const std::vector<int64_t> places = SetPlaces(call, call.Read(0));
  std::vector<int64_t> indices;
  for (const int64_t place : places) {
    for (size_t axis = 0; axis < shape.size(); ++axis)
      indices.push_back(place / dense.strides[axis] % shape[axis]);
  }
  return TracedTensor(call.graph().Reshape(Integers(call.graph(), indices),
                                           {std::ssize(places), std::ssize(shape)}));
}

// (table, indices, offsets, _, mode, _, factors, include_last_offset, padding_idx). The last three
// results serve only PyTorch's backward pass, and are left empty.
Traced EmbeddingBag(const Call& call) {
  Graph& graph = call.graph();
  const View table = call.Read(0);
  const Tensor indices = call.ElementsOf(call.Read(1));
  const Tensor offsets = call.ElementsOf(call.Read(2));
  const int64_t count = offsets.size() - (call.Flag(7) ? 1 : 0);
  Require(table.rank() == 2 && count > 0, "the table is no matrix, or there is no bag");
  std::vector<int64_t> places;
  std::vector<int64_t> bags;
  std::vector<double> sizes(count);
  for (int64_t bag = 0; bag < count; ++bag) {
    const auto end =
        bag + 1 < offsets.size() ? static_cast<int64_t>(offsets.At(bag + 1)) : indices.size();
    Require(offsets.At(bag) >= 0 && end <= indices.size(), "an offset is out of range");
    for (auto i = static_cast<int64_t>(offsets.At(bag)); i < end; ++i) {
      if (indices.At(i) == call.Real(8, -1)) continue;
      places.push_back(i);
      bags.push_back(bag);
      ++sizes[bag];
    }
  }
  const DType dtype = call.FloatType();
  Formula rows(graph, Take(graph, table, 0, Take(graph, call.Read(1), 0, places)));
  if (call.Has(6)) rows = rows * Take(graph, call.Read(6), 0, places).Unsqueeze(1);
  const auto onto = [&](const View& base, const Scatter& op) {
    return rows.With(Put(graph, base, 0, Integers(graph, bags), rows, op));
  };
  const View zeros = graph.Scalar(dtype, 0).BroadcastTo({count, table.shape()[1]});
  const int64_t mode = call.Int(4, 0);
  Formula y = mode == 2 ? onto(onto(zeros, {}), {Reduction::kMax}) : onto(zeros, {Reduction::kSum});
  if (mode == 1)
    y = y / y.With(graph.Constant(Tensor::Of(DType::kF32, {count, 1}, sizes)))("maximum", 1);
  const View none = Integers(graph, {});
  return Results({y.As(dtype), none, none, none});
}

}  // namespace

Subscript SubscriptOf(const Call& call) {
  Graph& graph = call.graph();
  const View x = call.Read(0);
  Axes indexed;
  std::optional<Formula> flat;
  size_t next = 0;
  for (const Traced& item : *call[1].As<TracedList>()) {
    if (!item.Is<TracedTensor>()) {
      ++next;
      continue;
    }
    View index = item.As<TracedTensor>().Read(graph);
    const bool is_mask = index.dtype == DType::kBool || index.dtype == DType::kU8;
    const size_t spanned = is_mask ? index.rank() : 1;
    Require(next + spanned <= x.rank(), "it has more indices than the tensor has axes");
    Shape sizes;
    for (; sizes.size() < spanned; sizes.push_back(x.shape()[next++])) indexed.push_back(next);
    Require(!is_mask || index.shape() == sizes, "a mask does not fit its axes");
    // Looking an index up checks its range, and counts a negative one from the end.
    const int64_t size = ElementCount(sizes);
    index = is_mask ? Integers(graph, SetPlaces(call, index))
                    : Take(graph, Counting(graph, size), 0, index, {.counts_from_end = true});
    flat = flat ? *flat * static_cast<double>(size) + index : Formula(graph, index);
  }
  if (!flat || indexed.empty()) throw UnsupportedError("the engine needs an index with an axis");

  const bool are_adjacent = indexed.back() - indexed.front() + 1 == indexed.size();
  Axes order = IdentityOrder(x.rank());
  if (!are_adjacent)
    std::ranges::stable_partition(
        order, [&](size_t axis) { return std::ranges::count(indexed, axis) > 0; });
  const size_t axis = are_adjacent ? indexed.front() : 0;
  return {order, MergeAxes(graph, x.Permute(order), axis, indexed.size()), axis, *flat};
}

View Beside(const View& x, size_t axis, const View& indices) {
  Require(indices.rank() == x.rank(), "the indices have another rank than the tensor");
  View part = x;
  for (size_t other = 0; other < x.rank(); ++other) {
    if (other == axis) continue;
    Require(indices.shape()[other] <= x.shape()[other], "the indices are larger than the tensor");
    part = part.Slice(other, 0, indices.shape()[other]);
  }
  return part;
}

OpTable IndexingOps() {
  return {
      {"_embedding_bag", EmbeddingBag},
      {"_unsafe_index.Tensor", Index},
      {"embedding_bag", EmbeddingBag},
      {"embedding_bag.padding_idx", EmbeddingBag},
      {"gather", GatherAlong},
      {"index.Tensor", Index},
      {"index_select", SelectMany},
      {"masked_select", SelectByMask},
      {"nonzero", Nonzero},
  };
}

}  // namespace difftest::subject
