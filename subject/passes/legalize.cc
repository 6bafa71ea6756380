#include "subject/passes/legalize.h"

#include <algorithm>
#include <utility>

#include "subject/blocks/movement.h"
#include "subject/kernels/depthwise.h"
#include "subject/kernels/gemm.h"
#include "subject/passes/passes.h"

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

// Whether the kernel widens half-precision weights by itself. Others are not worth packing so.
bool KeepsHalfWeights(const Node& node, bool are_constant) {
  const auto* convolution = std::get_if<Convolution>(&node.op);
  if (convolution != nullptr && (IsDepthwise(node) || convolution->uses_winograd)) return false;
  // A filter that is smaller than its image saves little memory, and would be widened many times.
  if (convolution != nullptr && node.inputs[1].layout.size() < node.size()) return false;
  const int64_t columns = node.shape.back() / (convolution != nullptr ? convolution->groups : 1);
  return IsHalf(node.inputs[1].dtype) && are_constant && columns > 1;
}

void LegalizeProduct(Graph& graph, Node& node, bool has_constant_weights) {
  const Epilogue& epilogue = *EpilogueOf(node.op);
  if (epilogue.bias)
    node.inputs[*epilogue.bias] = graph.Dense(node.inputs[*epilogue.bias], DType::kF32);
  View& x = node.inputs[0];
  const DType dtype = epilogue.codes ? DType::kU8 : ComputeType(x.dtype);
  if (std::holds_alternative<BlockMatMul>(node.op)) {
    x = graph.Dense(x, dtype);
    return;
  }
  if (!ReadsInPlace(node, dtype)) x = DenseInput(graph, node, dtype);
  const bool is_narrow = dtype == DType::kF32 && KeepsHalfWeights(node, has_constant_weights);
  if (!epilogue.codes && !is_narrow && !ReadsTransposed(node))
    node.inputs[1] = graph.Cast(node.inputs[1], dtype);
}

}  // namespace

void Legalize(Graph& graph) {
  const std::vector<bool> constant = FindConstants(graph);
  for (const NodeId id : graph.Schedule()) {
    Node node = std::move(graph.nodes[id]);  // Adding nodes moves the others.
    if (EpilogueOf(node.op) != nullptr) {
      LegalizeProduct(graph, node, constant[node.inputs[1].node]);
    } else if (std::holds_alternative<Attention>(node.op)) {
      for (View& x : std::span(node.inputs).first(3))
        x = x.layout.strides.back() == 1 ? x : graph.Dense(x);
    } else if (std::holds_alternative<Normalize>(node.op)) {
      for (View& x : std::span(node.inputs).subspan(1)) x = graph.Dense(x, DType::kF32);
    }
    graph.nodes[id] = std::move(node);
  }
}

}  // namespace difftest::subject
