#include "subject/blocks/movement.h"

#include <algorithm>

#include "ir/format.h"

namespace difftest::subject {
namespace {

// outer, size, inner.
Shape Around(const Shape& shape, size_t axis) {
  const auto at = shape.begin() + static_cast<std::ptrdiff_t>(axis);
  return {ElementCount({shape.begin(), at}), *at, ElementCount({at + 1, shape.end()})};
}

bool FitsBeside(const View& indices, const View& x, size_t axis) {
  return indices.rank() == x.rank() &&
         indices.layout.Select(axis, 0).shape == x.layout.Select(axis, 0).shape;
}

View RepeatAxes(Graph& graph, const View& x, const std::vector<int64_t>& counts,
                bool each_element) {
  // Each axis gets a broadcast one before or after it, and the two then merge.
  Layout paired{{}, {}, x.layout.offset};
  Shape shape;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    paired.shape.push_back(x.shape()[axis]);
    paired.strides.push_back(x.layout.strides[axis]);
    paired.shape.insert(paired.shape.end() - (each_element ? 0 : 1), counts[axis]);
    paired.strides.insert(paired.strides.end() - (each_element ? 0 : 1), 0);
    shape.push_back(ElementCount({counts[axis], x.shape()[axis]}));
  }
  return graph.Reshape(x.With(paired), shape);
}

}  // namespace

View PadDense(Graph& graph, const View& x, const std::vector<Padding>& padding, const View& fill) {
  Shape shape = x.shape();
  for (size_t axis = 0; const auto [before, after] : padding) {
    Require(std::min(before, after) >= 0 && std::max(before, after) <= kMaxSize,
            "an amount of padding is out of range");
    shape[axis++] += before + after;
  }
  if (shape == x.shape()) return graph.Dense(x, fill.dtype);

  Place op;
  std::vector<View> parts;
  Layout inside = Layout::Dense(shape);
  for (size_t axis = 0; const auto [before, after] : padding) {
    for (const Layout& border :
         {inside.Slice(axis, 0, before), inside.Slice(axis, shape[axis] - after, after)}) {
      if (border.size() == 0) continue;
      op.destinations.push_back(border);
      parts.push_back(fill.BroadcastTo(border.shape));
    }
    inside = inside.Slice(axis, before, x.shape()[axis]);
    ++axis;
  }
  op.destinations.push_back(inside);
  parts.push_back(x);
  return graph.Add(std::move(op), std::move(parts), fill.dtype, shape);
}

View Pad(Graph& graph, const View& x, const std::vector<Padding>& padding, const View& fill) {
  const Axes order = x.layout.MemoryOrder();
  std::vector<Padding> in_order;
  for (const size_t axis : order) in_order.push_back(padding[axis]);
  return PadDense(graph, x.Permute(order), in_order, fill).Permute(Inverse(order));
}

View Concatenate(Graph& graph, const std::vector<View>& parts, size_t axis, DType dtype) {
  Shape shape = parts[0].shape();
  Require(axis < shape.size(), "a part lacks the axis that they are joined along");
  int64_t total = 0;
  for (const View& part : parts) {
    shape[axis] = part.rank() > axis ? part.shape()[axis] : 0;
    Require(part.shape() == shape,
            Format("{} and {} cannot be joined along axis {}", ToString(parts[0].shape()),
                   ToString(part.shape()), axis));
    total += shape[axis];
  }
  shape[axis] = total;

  const Axes order = std::ranges::max(parts, {}, [](const View& x) {
                       return x.layout.Distinct().size();
                     }).layout.MemoryOrder();
  const Layout in_memory = Layout::Dense(Layout::Dense(shape).Permute(order).shape);
  const size_t position = Inverse(order)[axis];
  Place op;
  std::vector<View> inputs;
  for (int64_t start = 0; const View& part : parts) {
    op.destinations.push_back(in_memory.Slice(position, start, part.shape()[axis]));
    inputs.push_back(part.Permute(order));
    start += part.shape()[axis];
  }
  return graph.Add(std::move(op), std::move(inputs), dtype, in_memory.shape)
      .Permute(Inverse(order));
}

View Take(Graph& graph, const View& x, size_t axis, const View& indices, Gather op) {
  Require(!IsFloat(indices.dtype), "the indices are not integers");
  Require(axis < x.rank(), "the tensor lacks the axis that is indexed");
  const Axes order = x.layout.MemoryOrder();
  const size_t position = Inverse(order)[axis];
  const View table = graph.Dense(x.Permute(order));
  const Shape flat = Around(table.shape(), position);
  const int64_t count = indices.layout.size();
  const Shape gathered = {flat[0], count, flat[2]};
  const View picks =
      graph.Reshape(graph.Cast(indices, DType::kI64), {count, 1}).BroadcastTo(gathered);
  const View y = graph.Add(op, {graph.Reshape(table, flat), picks}, x.dtype, gathered);

  Shape in_memory = table.shape();
  in_memory[position] = count;
  return ReshapeAxes(graph, graph.Reshape(y, in_memory).Permute(Inverse(order)), axis, 1,
                     indices.shape());
}

View Integers(Graph& graph, const std::vector<int64_t>& values) {
  const Tensor tensor(DType::kI64, {std::ssize(values)});
  std::ranges::copy(values, tensor.data<int64_t>());
  return graph.Constant(tensor);
}

View Counting(Graph& graph, int64_t count, int64_t step) {
  return Integers(graph, Offsets({{count}, {step}}));
}

View Take(Graph& graph, const View& x, size_t axis, const std::vector<int64_t>& indices) {
  return Take(graph, x, axis, Integers(graph, indices));
}

View TakeAlong(Graph& graph, const View& x, size_t axis, const View& indices, Gather op) {
  Require(!IsFloat(indices.dtype), "the indices are not integers");
  Require(FitsBeside(indices, x, axis), Format("indices of shape {} do not fit {}",
                                               ToString(indices.shape()), ToString(x.shape())));
  const View picks = graph.Reshape(graph.Cast(indices, DType::kI64), Around(indices.shape(), axis));
  const View table = graph.Reshape(graph.Dense(x), Around(x.shape(), axis));
  return graph.Reshape(graph.Add(op, {table, picks}, x.dtype, picks.shape()), indices.shape());
}

View PutAlong(Graph& graph, const View& x, size_t axis, const View& indices, const View& values,
              const Scatter& op) {
  Require(!IsFloat(indices.dtype), "the indices are not integers");
  Require(FitsBeside(indices, x, axis), Format("indices of shape {} do not fit {}",
                                               ToString(indices.shape()), ToString(x.shape())));
  if (op.combine && x.dtype == DType::kU64) throw UnsupportedError("the engine reduces no u64");
  const DType dtype = op.combine ? ComputeType(x.dtype) : x.dtype;
  const View base = graph.Reshape(graph.Dense(x, dtype), Around(x.shape(), axis));
  const auto flat = [&](const View& y, DType as) {
    return graph.Reshape(graph.Cast(y, as).BroadcastTo(indices.shape()),
                         Around(indices.shape(), axis));
  };
  const View picks = flat(indices, DType::kI64);
  return graph.Reshape(graph.Add(op, {base, picks, flat(values, dtype)}, dtype, base.shape()),
                       x.shape());
}

View Put(Graph& graph, const View& x, size_t axis, const View& indices, const View& values,
         const Scatter& op) {
  Shape shape = x.shape();
  shape[axis] = indices.layout.size();
  return PutAlong(graph, x, axis, AlongAxis(graph, indices, axis, x.rank()).BroadcastTo(shape),
                  values, op);
}

View Reverse(Graph& graph, const View& x, size_t axis) {
  const int64_t size = x.shape()[axis];
  return size < 2 ? x : Take(graph, x, axis, Offsets({{size}, {-1}, size - 1}));
}

View MergeAxes(Graph& graph, const View& x, size_t first, size_t count) {
  const auto begin = x.shape().begin() + static_cast<std::ptrdiff_t>(first);
  return ReshapeAxes(graph, x, first, count,
                     {ElementCount({begin, begin + static_cast<std::ptrdiff_t>(count)})});
}

View ReshapeAxes(Graph& graph, const View& x, size_t first, size_t count, const Shape& sizes) {
  Shape shape = x.shape();
  const auto begin = shape.begin() + static_cast<std::ptrdiff_t>(first);
  shape.insert(shape.erase(begin, begin + static_cast<std::ptrdiff_t>(count)), sizes.begin(),
               sizes.end());
  return graph.Reshape(x, shape);
}

View SwapAxes(const View& x, int64_t a, int64_t b) {
  Axes order = IdentityOrder(x.rank());
  std::swap(order[WrapAxis(a, x.rank())], order[WrapAxis(b, x.rank())]);
  return x.Permute(order);
}

View Repeat(Graph& graph, const View& x, const std::vector<int64_t>& counts) {
  Require(counts.size() == x.rank(), "it needs a count for each axis");
  return RepeatAxes(graph, x, counts, false);
}

View Stretch(Graph& graph, const View& x, const Shape& shape) {
  std::vector<int64_t> counts;
  for (size_t axis = 0; axis < std::min(x.rank(), shape.size()); ++axis) {
    const int64_t size = x.shape()[axis];
    if (size == 1 || size == shape[axis]) {
      counts.push_back(1);
    } else if (size > 0 && shape[axis] % size == 0) {
      counts.push_back(shape[axis] / size);
    }
  }
  Require(counts.size() == x.rank() && x.rank() == shape.size(),
          Format("{} does not divide {} into blocks", ToString(x.shape()), ToString(shape)));
  return RepeatAxes(graph, x, counts, true);
}

View AlongAxis(Graph& graph, const View& x, size_t axis, size_t rank) {
  Shape shape(rank - axis, 1);
  shape[0] = x.layout.size();
  return graph.Reshape(x, shape);
}

Shape ResolveOpenSize(Shape shape, int64_t count) {
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    Require(ElementCount(shape) > 0, "a size of -1 is ambiguous beside a size of 0");
    *open = count / ElementCount(shape);
  }
  return shape;
}

Axes ToPermutation(const std::vector<int64_t>& axes, size_t rank) {
  Axes order;
  for (const int64_t axis : axes) order.push_back(WrapAxis(axis, rank));
  Require(std::ranges::is_permutation(order, IdentityOrder(rank)), "the axes are no permutation");
  return order;
}

}  // namespace difftest::subject
