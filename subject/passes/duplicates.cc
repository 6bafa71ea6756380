#include "subject/passes/duplicates.h"

#include <map>
#include <numeric>
#include <string>

#include "subject/passes/pattern.h"

namespace difftest::subject {
namespace {

constexpr int64_t kLargestLiteral = 256;

using Identity = std::pair<std::string, std::vector<int64_t>>;

// All that decides the node's value. Empty if it is of a kind that is not merged.
std::optional<Identity> IdentityOf(const Node& node) {
  Identity identity = {"",
                       {static_cast<int64_t>(node.op.index()), static_cast<int64_t>(node.dtype)}};
  auto& [text, numbers] = identity;
  if (const auto* literal = std::get_if<Literal>(&node.op)) {
    if (node.is_weight || node.size() > kLargestLiteral) return std::nullopt;
    const std::span bytes = literal->value.bytes();
    text.assign(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  } else if (const auto* pointwise = std::get_if<Pointwise>(&node.op)) {
    text = pointwise->function;
    numbers.push_back(static_cast<int64_t>(pointwise->compute));
  } else if (const auto* gather = std::get_if<Gather>(&node.op)) {
    numbers.push_back(gather->counts_from_end ? 1 : 0);
  } else if (!IsCopy(node)) {
    return std::nullopt;
  }
  const auto add = [&](const std::vector<int64_t>& list) {
    identity.second.push_back(std::ssize(list));
    identity.second.insert(identity.second.end(), list.begin(), list.end());
  };
  add(node.shape);
  for (const View& x : node.inputs) {
    add({static_cast<int64_t>(x.node), x.layout.offset});
    add(x.shape());
    add(x.layout.strides);
  }
  return identity;
}

}  // namespace

bool MergeDuplicates(Graph& graph) {
  bool has_merged = false;
  std::vector<NodeId> first(graph.nodes.size());
  std::iota(first.begin(), first.end(), 0);
  std::map<Identity, NodeId> seen;
  for (const NodeId id : graph.Schedule()) {
    Node& node = graph.nodes[id];
    for (View& x : node.inputs) x.node = first[x.node];
    const std::optional<Identity> identity = node.labels.empty() ? IdentityOf(node) : std::nullopt;
    if (identity) first[id] = seen.emplace(*identity, id).first->second;
    has_merged |= first[id] != id && !node.inputs.empty();
  }
  return has_merged;
}

}  // namespace difftest::subject
