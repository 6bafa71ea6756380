// The kernels that move elements.

#include <cstring>

#include "ir/error.h"
#include "ir/format.h"
#include "subject/kernels/combine.h"
#include "subject/kernels/kernel.h"
#include "subject/kernels/strided.h"

namespace difftest::subject {
namespace {

void CheckIndices(const int64_t* indices, const PatchWalk& walk, int64_t lowest, int64_t size) {
  const Steps steps = walk.steps(0);
  walk.ForEach(0, walk.patches(), [&](const PatchWalk::Offsets& at, int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; i < columns; ++i) {
        const int64_t index = indices[at[0] + row * steps.pitch + i * steps.stride];
        if (index < lowest || index >= size)
          throw InputError(Format("index {} is outside an axis of size {}", index, size));
      }
    }
  });
}

// `Element` is any type of the right width.
template <typename Element>
void GatherElements(const Buffers& buffers, const Layout& table, const Layout& indices) {
  const int64_t size = table.shape[1];
  const int64_t count = indices.shape[1];
  const int64_t inner = table.shape[2];
  buffers.pool->ParallelFor(table.shape[0] * count, inner, [&](int64_t begin, int64_t end) {
    int64_t outer = begin / count;
    int64_t position = begin % count;
    for (int64_t row = begin; row < end; ++row) {
      const Element* from = buffers.In<Element>(0) + table.offset + outer * size * inner;
      const int64_t* index = buffers.In<int64_t>(1) + indices.offset + outer * indices.strides[0] +
                             position * indices.strides[1];
      const auto start = [&](int64_t i) { return from + (i < 0 ? i + size : i) * inner; };
      Element* to = buffers.Out<Element>() + row * inner;
      if (inner > 1 && indices.strides[2] == 0) {
        std::memcpy(to, start(*index), inner * sizeof(Element));
      } else {
        for (int64_t i = 0; i < inner; ++i) to[i] = start(index[i * indices.strides[2]])[i];
      }
      if (++position == count) {
        position = 0;
        ++outer;
      }
    }
  });
}

// A thread owns whole slabs of the outer axis, so repeated indices are met in order.
template <typename Element, typename Merge>
Kernel ScatterElements(const Scatter& op, const Node& node, Merge merge) {
  const Layout indices = node.inputs[1].layout;
  const Layout values = node.inputs[2].layout;
  const int64_t size = node.shape[1];
  const int64_t inner = node.shape[2];
  const auto at = [](const Layout& x, int64_t outer, int64_t position, int64_t i) {
    return x.offset + outer * x.strides[0] + position * x.strides[1] + i * x.strides[2];
  };
  return {[=, base = node.inputs[0].layout.offset,
           distinct = PatchWalk({indices.Distinct()})](const Buffers& buffers) {
    CheckIndices(buffers.In<int64_t>(1), distinct, op.counts_from_end ? -size : 0, size);
    const int64_t cost = (size + indices.shape[1]) * inner;
    buffers.pool->ParallelFor(indices.shape[0], cost, [&](int64_t begin, int64_t end) {
      for (int64_t outer = begin; outer < end; ++outer) {
        Element* slab = buffers.Out<Element>() + outer * size * inner;
        std::copy_n(buffers.In<Element>(0) + base + outer * size * inner, size * inner, slab);
        for (int64_t position = 0; position < indices.shape[1]; ++position) {
          for (int64_t i = 0; i < inner; ++i) {
            const int64_t index = buffers.In<int64_t>(1)[at(indices, outer, position, i)];
            Element& to = slab[(index < 0 ? index + size : index) * inner + i];
            to = merge(to, buffers.In<Element>(2)[at(values, outer, position, i)]);
          }
        }
      }
    });
  }};
}

}  // namespace

Kernel Plan(const Scatter& op, const Node& node, const PlanContext& /*context*/) {
  if (const std::optional<Reduction> reduction = op.combine) {
    return VisitComputeType(node.dtype, [&]<typename T> {
      return ScatterElements<T>(op, node,
                                [how = *reduction](T a, T b) { return Combine(how, a, b); });
    });
  }
  constexpr auto kReplace = [](auto /*old*/, auto value) { return value; };
  return VisitDType(node.dtype, [&]<typename T> {
    return ScatterElements<std::array<std::byte, sizeof(T)>>(op, node, kReplace);
  });
}

Kernel Plan(const Place& op, const Node& node, const PlanContext& context) {
  std::vector<std::pair<size_t, StridedCopy>> parts;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const View& x = node.inputs[i];
    if (op.is_in_place(i)) continue;
    parts.emplace_back(
        i, StridedCopy(x.layout, x.dtype, op.destinations[i], node.dtype, context.target));
  }
  return {[parts](const Buffers& buffers) {
    for (const auto& [i, copy] : parts) copy.Run(buffers.inputs[i], buffers.output, *buffers.pool);
  }};
}

Kernel Plan(const Append& /*op*/, const Node& node, const PlanContext& context) {
  const View& x = node.inputs[0];
  const Layout first_rows = Layout::Dense(node.shape).Slice(x.rank() - 2, 0, x.shape().end()[-2]);
  return {[copy = StridedCopy(x.layout, x.dtype, first_rows, x.dtype, context.target),
           row_bytes = node.shape.back() * SizeOf(x.dtype)](const Buffers& buffers) {
    copy.Run(buffers.inputs[0], buffers.output + *buffers.In<int64_t>(1) * row_bytes,
             *buffers.pool);
  }};
}

Kernel Plan(const Gather& op, const Node& node, const PlanContext& /*context*/) {
  const Layout table = node.inputs[0].layout;
  const Layout indices = node.inputs[1].layout;
  const auto gather = VisitDType(
      node.dtype, []<typename T> { return &GatherElements<std::array<std::byte, sizeof(T)>>; });
  return {[=, distinct = PatchWalk({indices.Distinct()})](const Buffers& buffers) {
    CheckIndices(buffers.In<int64_t>(1), distinct, op.counts_from_end ? -table.shape[1] : 0,
                 table.shape[1]);
    gather(buffers, table, indices);
  }};
}

}  // namespace difftest::subject
