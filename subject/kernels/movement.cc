// The kernels that only move elements.

#include <cstring>

#include "ir/error.h"
#include "ir/format.h"
#include "subject/kernels/kernel.h"
#include "subject/kernels/strided.h"

namespace difftest::subject {
namespace {

void CheckIndices(const int64_t* indices, const RowWalk& walk, int64_t lowest, int64_t size) {
  walk.ForEach(0, walk.size(), [&](const RowWalk::Offsets& offsets, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = indices[offsets[0] + i * walk.stride(0)];
      if (index < lowest || index >= size)
        throw InputError(Format("index {} is outside an axis of size {}", index, size));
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

}  // namespace

Kernel Plan(const Place& op, const Node& node, const PlanContext& context) {
  std::vector<StridedCopy> parts;
  for (size_t i = 0; const View& x : node.inputs)
    parts.emplace_back(x.layout, x.dtype, op.destinations[i++], node.dtype, context.target);
  return {[parts](const Buffers& buffers) {
    for (size_t i = 0; i < parts.size(); ++i)
      parts[i].Run(buffers.inputs[i], buffers.output, *buffers.pool);
  }};
}

Kernel Plan(const Gather& op, const Node& node, const PlanContext& /*context*/) {
  const Layout table = node.inputs[0].layout;
  const Layout indices = node.inputs[1].layout;
  const auto gather = VisitDType(
      node.dtype, []<typename T> { return &GatherElements<std::array<std::byte, sizeof(T)>>; });
  return {[=, distinct = RowWalk({indices.Distinct()})](const Buffers& buffers) {
    CheckIndices(buffers.In<int64_t>(1), distinct, op.counts_from_end ? -table.shape[1] : 0,
                 table.shape[1]);
    gather(buffers, table, indices);
  }};
}

}  // namespace difftest::subject
