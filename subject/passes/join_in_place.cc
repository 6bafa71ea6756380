#include "subject/passes/join_in_place.h"

#include "subject/kernels/convert.h"
#include "subject/passes/passes.h"

namespace difftest::subject {
namespace {

// Whether the parts fill the buffer with none written over another. Other uses of Place have a
// first part that the later ones overwrite.
bool IsDisjoint(const Node& node, const Place& op) {
  int64_t size = 0;
  for (const Layout& destination : op.destinations) size += destination.size();
  return size == node.size();
}

// The part's destination as rows of the product, if its elements are taken in order.
std::optional<Layout> RowsAt(const Node& product, const Layout& part, const Layout& destination) {
  const Axes order = part.MemoryOrder();
  if (part.size() == 0 || part.size() != product.size() || !part.Permute(order).IsDense())
    return std::nullopt;
  const int64_t columns = product.shape.back();
  std::optional<Layout> rows = destination.Permute(order).Reshape({part.size() / columns, columns});
  return rows && (columns == 1 || rows->strides[1] == 1) ? rows : std::nullopt;
}

}  // namespace

bool JoinInPlace(Graph& graph) {
  bool has_joined = false;
  const std::vector<int> uses = graph.Uses();
  const std::vector<bool> constant = FindConstants(graph);
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    Node& node = graph.nodes[id];
    auto* op = std::get_if<Place>(&node.op);
    if (op == nullptr || !IsDisjoint(node, *op)) continue;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const View& part = node.inputs[i];
      Node& product = graph.nodes[part.node];
      if (EpilogueOf(product.op) == nullptr || uses[part.node] != 1 || constant[part.node] ||
          product.dtype != node.dtype || !IsActivationType(product.dtype))
        continue;
      const std::optional<Layout> rows = RowsAt(product, part.layout, op->destinations[i]);
      if (!rows) continue;
      product.home = {id, rows->offset, rows->strides[0]};
      op->in_place.insert(i);
      has_joined = true;
    }
  }
  return has_joined;
}

}  // namespace difftest::subject
