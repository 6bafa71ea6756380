#include "subject/passes/evaluate.h"

#include <map>

#include "subject/passes/legalize.h"
#include "subject/runtime/executable.h"

namespace difftest::subject {

std::optional<Tensor> Evaluate(const Graph& graph, const View& view) {
  const auto* literal = std::get_if<Literal>(&graph.nodes[view.node].op);
  if (literal != nullptr && view.layout.IsDense() && view.shape() == literal->value.shape())
    return literal->value;

  std::map<NodeId, NodeId> needed;  // To their places in a graph of their own.
  for (std::vector<NodeId> stack = {view.node}; !stack.empty();) {
    const Node& node = graph.nodes[stack.back()];
    if (std::holds_alternative<Input>(node.op)) return std::nullopt;
    const bool is_new = needed.emplace(stack.back(), 0).second;
    stack.pop_back();
    for (size_t i = 0; is_new && i < node.inputs.size(); ++i) stack.push_back(node.inputs[i].node);
  }
  for (NodeId next = 0; auto& [id, place] : needed) place = next++;

  Graph part;
  for (const auto& [id, place] : needed) {
    for (View& input : part.nodes.emplace_back(graph.nodes[id]).inputs)
      input.node = needed.at(input.node);
  }
  part.results = {{needed.at(view.node), view.dtype, view.layout}};
  Legalize(part);
  ThreadPool pool(1);
  return Executable(std::move(part), {.target = graph.target}, pool, {}).Run({}, {}).results[0];
}

std::optional<double> EvaluateScalar(const Graph& graph, const View& view) {
  const View distinct = view.With(view.layout.Distinct());
  if (distinct.layout.size() != 1) return std::nullopt;
  const std::optional<Tensor> value = Evaluate(graph, distinct);
  return value ? std::optional(value->At(0)) : std::nullopt;
}

}  // namespace difftest::subject
