// ONNX asks for each node after those that it reads. Tools that rewrite a graph do not always
// comply, and runtimes do not mind.

#include <set>
#include <unordered_map>

#include "ir/onnx/protos.h"

namespace difftest::onnx {
namespace {

// With what its branches take from around them. Names that they define themselves may hide those.
std::set<std::string> NamesRead(const proto::NodeProto& node) {
  std::set<std::string> names(node.input().begin(), node.input().end());
  for (const proto::AttributeProto& attribute : node.attribute()) {
    const proto::GraphProto& graph = attribute.g();
    std::set<std::string> inner;
    for (const proto::NodeProto& step : graph.node()) inner.merge(NamesRead(step));
    for (const proto::ValueInfoProto& output : graph.output()) inner.insert(output.name());
    for (const proto::ValueInfoProto& input : graph.input()) inner.erase(input.name());
    for (const proto::TensorProto& weight : graph.initializer()) inner.erase(weight.name());
    for (const proto::NodeProto& step : graph.node()) {
      for (const std::string& output : step.output()) inner.erase(output);
    }
    names.merge(inner);
  }
  names.erase("");
  return names;
}

}  // namespace

void SortNodes(NodeProtos& nodes) {
  std::unordered_map<std::string, int> makers;
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string& output : nodes[i].output()) makers.emplace(output, i);
    for (proto::AttributeProto& attribute : *nodes[i].mutable_attribute()) {
      if (attribute.has_g()) SortNodes(*attribute.mutable_g()->mutable_node());
    }
  }

  // A node that comes too late is moved up to its first reader. A graph can be too deep to recurse.
  NodeProtos sorted;
  std::vector<bool> is_seen(nodes.size());
  std::vector<std::pair<int, std::set<std::string>>> path;
  const auto enter = [&](int i) {
    if (!is_seen[i]) path.emplace_back(i, NamesRead(nodes[i]));
    is_seen[i] = true;
  };
  for (int first = 0; first < nodes.size(); ++first) {
    for (enter(first); !path.empty();) {
      auto& [node, names] = path.back();
      if (names.empty()) {
        *sorted.Add() = std::move(nodes[node]);
        path.pop_back();
      } else if (const auto maker = makers.find(names.extract(names.begin()).value());
                 maker != makers.end()) {
        enter(maker->second);
      }
    }
  }
  nodes = std::move(sorted);
}

}  // namespace difftest::onnx
