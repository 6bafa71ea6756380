#include "subject/passes/pattern.h"

#include <algorithm>

#include "subject/passes/evaluate.h"
#include "subject/passes/passes.h"

namespace difftest::subject {

bool Pattern::Rewrite(Graph& graph, const std::function<std::optional<Node>(Pattern&)>& match) {
  bool has_changed = false;
  std::vector<int> uses = graph.Uses();
  const std::vector<bool> constant = FindConstants(graph);
  for (const NodeId id : graph.Schedule()) {
    if (graph.nodes[id].inputs.empty() || graph.nodes[id].size() == 0) continue;
    Pattern pattern(graph, id, uses, constant);
    std::optional<Node> node = match(pattern);
    const auto is_inside = [&](NodeId taken) { return pattern.HasAllReadersOf(taken); };
    const auto is_taken = [&](const View& x) { return pattern.taken_.contains(x.node); };
    if (!node || !std::ranges::all_of(pattern.taken_, is_inside) ||
        std::ranges::any_of(node->inputs, is_taken))
      continue;
    node->labels = std::move(graph.nodes[id].labels);
    pattern.taken_.insert(id);
    for (const NodeId gone : pattern.taken_) {
      for (const View& input : graph.nodes[gone].inputs) --uses[input.node];
      graph.nodes[gone] = {};
    }
    uses.resize(graph.nodes.size());
    for (const View& input : node->inputs) ++uses[input.node];
    graph.nodes[id] = *std::move(node);
    has_changed = true;
  }
  return has_changed;
}

const Node* Pattern::Take(const Node* node) {
  if (node != nullptr) taken_.insert(node - graph_->nodes.data());
  return node;
}

const Node* Pattern::Take(const View& x, std::string_view function) {
  return FunctionOf(NodeOf(x)) == function ? Take(Whole<Pointwise>(x)) : nullptr;
}

bool Pattern::HasAllReadersOf(NodeId id) const {
  int64_t reads = std::ranges::count(root().inputs, id, &View::node);
  for (const NodeId reader : taken_)
    reads += std::ranges::count(graph_->nodes[reader].inputs, id, &View::node);
  return reads == (*uses_)[id];
}

std::optional<View> Pattern::SourceOf(const View& x) const {
  const Node* node = Whole<Place>(x);
  return node != nullptr && IsCopy(*node) ? std::optional(node->inputs[0]) : std::nullopt;
}

std::optional<double> Pattern::NumberIn(const View& x) const {
  return (*constant_)[x.node] ? EvaluateScalar(*graph_, x) : std::nullopt;
}

std::string_view FunctionOf(const Node& node) {
  const auto* op = std::get_if<Pointwise>(&node.op);
  return op != nullptr && op->compute == DType::kF32 ? op->function : "";
}

bool IsCopy(const Node& node) {
  const auto* op = std::get_if<Place>(&node.op);
  return op != nullptr && op->destinations.size() == 1 && op->destinations[0].IsDense() &&
         op->destinations[0].size() == node.size();
}

bool AreSame(const View& a, const View& b) {
  return a.node == b.node && a.layout.IsDense() && b.layout.IsDense() &&
         a.layout.offset == b.layout.offset && a.layout.size() == b.layout.size();
}

bool HasStrides(const View& x, int64_t columns, int64_t row_stride, int64_t column_stride) {
  const int64_t rows = x.layout.size() / columns;
  if (rows * columns != x.layout.size()) return false;
  const std::optional<Layout> matrix = x.layout.Reshape({rows, columns});
  return matrix && (rows == 1 || matrix->strides[0] == row_stride) &&
         (columns == 1 || matrix->strides[1] == column_stride);
}

}  // namespace difftest::subject
