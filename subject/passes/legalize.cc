#include "subject/passes/legalize.h"

#include <algorithm>
#include <utility>

#include "subject/blocks/movement.h"
#include "subject/kernels/depthwise.h"
#include "subject/kernels/gemm.h"

namespace difftest::subject {

namespace {

// Whether the kernel can read the input as it lies.
bool ReadsInPlace(const Node& node, DType dtype) {
  const View& x = node.inputs[0];
  const int64_t depth = x.shape().back();
  const auto* convolution = std::get_if<Convolution>(&node.op);
  if (x.layout.strides.back() != 1 && (depth != 1 || convolution == nullptr)) return false;
  if (convolution != nullptr) {
    if (IsDepthwise(node) || convolution->uses_winograd) return true;
    const auto is_padded = [](Padding padding) {
      return padding.before != 0 || padding.after != 0;
    };
    if (std::ranges::any_of(convolution->padding, is_padded)) return false;
  }
  if (x.dtype == dtype) return true;
  // It widens rows that are one short run of memory.
  const Shape& filter = node.inputs[1].shape();
  return IsHalf(x.dtype) && depth >= 2 && depth <= kMaxWidenedDepth &&
         (convolution == nullptr || (filter[1] == depth && filter[2] * filter[3] == 1));
}

View DenseInput(Graph& graph, Node& node, DType dtype) {
  const View& x = node.inputs[0];
  if (auto* convolution = std::get_if<Convolution>(&node.op)) {
    const auto [rows, columns] = std::exchange(convolution->padding, {});
    const std::optional<Codes>& codes = convolution->epilogue.codes;
    return PadDense(graph, x, {{}, rows, columns, {}},
                    graph.Scalar(dtype, codes ? codes->zero_point : 0));
  }
  // What a batch repeats is copied once.
  Layout distinct = x.layout.Distinct();
  distinct.shape.back() = x.shape().back();
  return graph.Dense(x.With(distinct), dtype).BroadcastTo(x.shape());
}

}  // namespace

void Legalize(Graph& graph) {
  for (const NodeId id : graph.Schedule()) {
    if (EpilogueOf(graph.nodes[id].op) == nullptr) continue;
    Node node = std::move(graph.nodes[id]);  // Adding nodes moves the others.
    const Epilogue& epilogue = *EpilogueOf(node.op);
    View& x = node.inputs[0];
    const DType dtype = epilogue.codes ? DType::kU8 : ComputeType(x.dtype);
    if (!ReadsInPlace(node, dtype)) x = DenseInput(graph, node, dtype);
    if (!epilogue.codes) node.inputs[1] = graph.Cast(node.inputs[1], dtype);
    if (epilogue.bias)
      node.inputs[*epilogue.bias] = graph.Dense(node.inputs[*epilogue.bias], DType::kF32);
    graph.nodes[id] = std::move(node);
  }
}

}  // namespace difftest::subject
