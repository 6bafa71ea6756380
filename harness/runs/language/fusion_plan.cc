#include "harness/runs/language/fusion_plan.h"

#include <algorithm>
#include <map>

#include "reference/traits.h"

namespace difftest::harness {

std::string FusionPlan(const Segment& graph) {
  const size_t count = graph.nodes.size();
  // A reader takes the value of the last node that wrote the root.
  std::vector<std::optional<size_t>> last_readers(count);
  std::vector<std::optional<size_t>> newest_operands(count);
  std::map<size_t, size_t> writers;
  for (size_t i = 0; i < count; ++i) {
    for (const std::optional<size_t> source : graph.node(i).sources) {
      const auto writer = source ? writers.find(graph.tensors[*source].root) : writers.end();
      if (writer == writers.end()) continue;
      last_readers[writer->second] = i;
      newest_operands[i] = std::max(newest_operands[i], std::optional(writer->second));
    }
    writers[graph.node(i).root] = i;
  }

  std::string plan(count, '-');
  for (size_t first = 0, last = 0; last < count; ++last) {
    const bool feeds_product = last + 1 < count && newest_operands[last + 1] >= first &&
                               HasTrait(OpNameOf(graph, last + 1), reference::Trait::kProduct);
    // What no node here reads goes to another backend, and its memory may be used again at once.
    if (!feeds_product && last_readers[last] && !graph.WritesPart(last)) continue;
    for (; first < last; ++first) {
      const bool is_cache = graph.tensors[graph.node(first).root].lasts;
      if (last_readers[first] > last || is_cache) plan[first] = 's';
    }
    plan[first++] = 'S';
  }
  return plan;
}

}  // namespace difftest::harness
