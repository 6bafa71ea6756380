// The kernels that only move elements.

#include <cstring>
#include <format>

#include "ir/error.h"
#include "subject/kernels/kernel.h"
#include "subject/kernels/strided.h"

namespace difftest::subject {

Kernel Plan(const Copy& /*op*/, const Node& node, const PlanContext& /*context*/) {
  const View& x = node.inputs[0];
  const StridedCopy copy(x.layout, x.dtype, Layout::Dense(node.shape), node.dtype);
  return {[copy](const Buffers& buffers) {
    copy.Run(buffers.inputs[0], buffers.output, *buffers.pool);
  }};
}

Kernel Plan(const Place& op, const Node& node, const PlanContext& context) {
  const Kernel base = Plan(Copy{}, node, context);
  const StridedCopy part(node.inputs[1].layout, node.dtype, op.destination, node.dtype);
  return {[base, part](const Buffers& buffers) {
    base.run(buffers);
    part.Run(buffers.inputs[1], buffers.output, *buffers.pool);
  }};
}

Kernel Plan(const Gather& /*op*/, const Node& node, const PlanContext& /*context*/) {
  const Layout table = node.inputs[0].layout;
  const Layout indices = node.inputs[1].layout;
  const size_t width = SizeOf(node.dtype);
  return {[=, count = indices.size()](const Buffers& buffers) {
    const size_t row_bytes = table.shape[1] * width;
    const std::byte* rows = buffers.inputs[0] + table.offset * width;
    const int64_t* index = reinterpret_cast<const int64_t*>(buffers.inputs[1]) + indices.offset;
    for (int64_t i = 0; i < count; ++i) {
      if (index[i] < 0 || index[i] >= table.shape[0]) {
        throw InputError(
            std::format("index {} is outside an embedding of {} rows", index[i], table.shape[0]));
      }
      std::memcpy(buffers.output + i * row_bytes, rows + index[i] * row_bytes, row_bytes);
    }
  }};
}

}  // namespace difftest::subject
