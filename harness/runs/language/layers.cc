#include "harness/runs/language/layers.h"

#include <algorithm>
#include <map>

#include "harness/base/text.h"
#include "ir/scanner.h"

namespace difftest::harness {
namespace {

// A view's name goes on after a space.
std::optional<int> LayerInName(std::string_view name) {
  name = name.substr(0, name.find(' '));
  int layer = 0;
  const size_t dash = name.rfind('-');
  return dash != std::string_view::npos && ParseWhole(name.substr(dash + 1), layer)
             ? std::optional(layer)
             : std::nullopt;
}

}  // namespace

std::optional<int> LayerInPath(std::string_view path) {
  for (const std::string& part : Split(path.substr(0, path.find(' ')), '.')) {
    if (int layer = 0; ParseWhole(part, layer)) return layer;
  }
  return std::nullopt;
}

std::vector<std::optional<int>> LayersOf(const Segment& graph) {
  std::vector<std::optional<int>> layers;
  std::map<size_t, std::optional<int>> by_root;
  for (const size_t index : graph.nodes) {
    const GgmlTensor& node = graph.tensors[index];
    std::optional<int> layer = LayerInName(node.name);
    std::optional<int> inherited;
    for (const std::optional<size_t> source : node.sources) {
      if (!source) continue;
      const size_t root = graph.tensors[*source].root;
      const GgmlTensor& x = graph.tensors[root];
      if (x.is_weight && !layer) layer = LayerInPath(x.name);
      inherited = std::max(inherited, by_root[root]);
    }
    layers.push_back(by_root[node.root] = layer ? layer : inherited);
  }
  for (size_t end = layers.size(); end > 0 && !LayerInName(graph.node(end - 1).name); --end)
    layers[end - 1].reset();
  return layers;
}

}  // namespace difftest::harness
