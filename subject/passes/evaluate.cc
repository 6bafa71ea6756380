#include "subject/passes/evaluate.h"

#include <algorithm>
#include <map>

#include "subject/passes/legalize.h"
#include "subject/runtime/executable.h"

namespace difftest::subject {

namespace {

// From the nodes that a view depends on to their places in a graph of their own.
std::map<NodeId, NodeId> NodesBehind(const Graph& graph, const View& view) {
  std::map<NodeId, NodeId> needed;
  for (std::vector<NodeId> stack = {view.node}; !stack.empty();) {
    const Node& node = graph.nodes[stack.back()];
    const bool is_new = needed.emplace(stack.back(), 0).second;
    stack.pop_back();
    for (size_t i = 0; is_new && i < node.inputs.size(); ++i) stack.push_back(node.inputs[i].node);
  }
  for (NodeId next = 0; auto& [id, place] : needed) place = next++;
  return needed;
}

bool HasInput(const Graph& graph, const std::map<NodeId, NodeId>& nodes) {
  return std::ranges::any_of(nodes, [&](const auto& entry) {
    return std::holds_alternative<Input>(graph.nodes[entry.first].op);
  });
}

std::vector<Tensor> Compute(const Graph& graph, const std::map<NodeId, NodeId>& needed,
                            const std::vector<View>& views, const std::vector<Tensor>& inputs) {
  Graph part;
  for (const auto& [id, place] : needed) {
    for (View& input : part.nodes.emplace_back(graph.nodes[id]).inputs)
      input.node = needed.at(input.node);
  }
  for (const View& view : views)
    part.results.push_back({needed.at(view.node), view.dtype, view.layout});
  Legalize(part);
  ThreadPool pool(1);
  return Executable(std::move(part), {.target = graph.target}, pool, {}).Run(inputs, {}).results;
}

}  // namespace

std::optional<Tensor> Evaluate(const Graph& graph, const View& view) {
  const auto* literal = std::get_if<Literal>(&graph.nodes[view.node].op);
  if (literal != nullptr && view.layout.IsDense() && view.shape() == literal->value.shape())
    return literal->value;
  const std::map<NodeId, NodeId> needed = NodesBehind(graph, view);
  if (HasInput(graph, needed)) return std::nullopt;
  return Compute(graph, needed, {view}, {})[0];
}

Tensor Settle(Graph& graph, const View& view, const std::vector<Tensor>& inputs) {
  const std::map<NodeId, NodeId> needed = NodesBehind(graph, view);
  const bool has_input = HasInput(graph, needed);
  if (graph.has_only_shapes && has_input)
    throw UnsupportedError("it needs the elements of an input");
  std::vector<View> views;
  for (const auto& [id, place] : needed) {
    const Node& node = graph.nodes[id];
    if (const auto* input = std::get_if<Input>(&node.op)) graph.settled_inputs.insert(input->index);
    graph.has_settled_floats |= has_input && IsFloat(node.dtype);
    if (!node.inputs.empty()) views.push_back({id, node.dtype, Layout::Dense(node.shape)});
  }
  views.push_back(view);
  const std::vector<Tensor> values = Compute(graph, needed, views, inputs);
  for (size_t i = 0; i + 1 < views.size(); ++i) {
    Node& node = graph.nodes[views[i].node];
    node.op = Literal{values[i]};
    node.inputs.clear();
  }
  return values.back();
}

std::optional<double> EvaluateScalar(const Graph& graph, const View& view) {
  const View distinct = view.With(view.layout.Distinct());
  if (distinct.layout.size() != 1) return std::nullopt;
  const std::optional<Tensor> value = Evaluate(graph, distinct);
  return value ? std::optional(value->At(0)) : std::nullopt;
}

}  // namespace difftest::subject
