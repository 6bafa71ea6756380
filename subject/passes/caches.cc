#include "subject/passes/caches.h"

#include <algorithm>

#include "ir/error.h"

namespace difftest::subject {
namespace {

constexpr int64_t kLeastCapacity = 256;

// The input that the node extends along its last axis but one, if it does.
const Node* ExtendedBy(const Graph& graph, const Node& node) {
  if (!std::holds_alternative<Place>(node.op) || node.inputs.size() != 2) return nullptr;
  const Node& past = graph.nodes[node.inputs[0].node];
  if (!std::holds_alternative<Input>(past.op) || past.shape.size() < 2) return nullptr;
  const int64_t row = ElementCount(past.shape) / std::max<int64_t>(past.shape.end()[-2], 1);
  return row > 0 && node.size() > past.size() && node.size() % row == 0 ? &past : nullptr;
}

bool HasSizeOf(const Graph& graph, const Growth& growth) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return growth.GrowingAxes(node.shape) > 0 ||
           std::ranges::any_of(node.inputs,
                               [&](const View& x) { return growth.GrowingAxes(x.shape()) > 0; }) ||
           std::ranges::any_of(
               node.labels, [&](const Label& x) { return growth.GrowingAxes(x.layout.shape) > 0; });
  });
}

}  // namespace

std::optional<Growth> FindCaches(const Graph& graph) {
  Growth growth;
  std::set<int64_t> lengths;
  for (const View& result : graph.results) {
    const Node* past = ExtendedBy(graph, graph.nodes[result.node]);
    if (past == nullptr || result.rank() != past->shape.size()) continue;
    growth.caches.insert(std::get<Input>(past->op).index);
    growth.step = result.shape().end()[-2] - past->shape.end()[-2];
    lengths.insert(past->shape.end()[-2]);
  }
  const auto is_softmax = [](const Node& node) { return std::holds_alternative<Softmax>(node.op); };
  if (lengths.size() != 1 || growth.step <= 0 || std::ranges::none_of(graph.nodes, is_softmax))
    return std::nullopt;
  growth.capacity = std::max(2 * (*lengths.begin() + growth.step), kLeastCapacity);
  while (HasSizeOf(graph, growth)) growth.capacity += growth.step + 1;
  return growth;
}

void BindLengths(Graph& graph, const Growth& growth) {
  const auto grows = [&](const View& x) { return growth.GrowingAxes(x.shape()) > 0; };
  const auto has_all_keys = [&](const View& x) {
    return growth.GrowingAxes(x.shape()) == 1 &&
           x.shape().end()[-2] == growth.capacity + growth.step;
  };
  const View keys =
      graph.Map("add", {graph.length, graph.Scalar(DType::kI64, static_cast<double>(growth.step))});
  for (Node& node : graph.nodes) {
    if (std::ranges::none_of(node.inputs, grows) || std::holds_alternative<Pointwise>(node.op) ||
        std::holds_alternative<Place>(node.op))
      continue;
    auto* attention = std::get_if<Attention>(&node.op);
    if (attention == nullptr || grows(node.inputs[0]) || !has_all_keys(node.inputs[1]) ||
        !has_all_keys(node.inputs[2]))
      throw UnsupportedError("only attention can read along a cache");
    attention->length = node.inputs.size();
    node.inputs.push_back(keys);
  }
}

}  // namespace difftest::subject
