#include "harness/onnx/translate.h"

#include <algorithm>
#include <set>

#include "harness/onnx/call.h"
#include "harness/text.h"

namespace difftest::harness::to_onnx {
namespace {

const std::map<std::string, Rule, std::less<>>& Rules() {
  static const auto kRules = [] {
    std::map<std::string, Rule, std::less<>> rules;
    for (const auto family :
         {LayerRules, MovementRules, PointwiseRules, QuantizationRules, WindowRules}) {
      for (const auto& [names, rule] : family()) {
        for (const std::string& name : Split(names, ' ')) rules.emplace(name, rule);
      }
    }
    return rules;
  }();
  return kRules;
}

// It renames the output of the step's last node where it can, which saves an Identity.
void Deliver(const Call& call, const Wire& value, const std::string& name, size_t first_node) {
  std::vector<Node>& nodes = call.context().graph.nodes;
  const auto is_its = [&](const Node& node) {
    return std::ranges::count(node.outputs, value.name, &Wire::name) > 0;
  };
  if (nodes.size() == first_node || !is_its(nodes.back())) call("Identity", {value});
  Wires& outputs = nodes.back().outputs;
  (is_its(nodes.back()) ? *std::ranges::find(outputs, value.name, &Wire::name) : outputs[0]).name =
      name;
}

void DropUnusedInitializers(Graph& graph) {
  std::set<std::string> used;
  for (const Node& node : graph.nodes) {
    for (const Wire& wire : node.inputs) used.insert(wire.name);
  }
  std::erase_if(graph.initializers, [&](const auto& entry) { return !used.contains(entry.first); });
}

}  // namespace

bool CanTranslate(std::string_view op_name) { return Rules().contains(op_name); }

Graph Translate(const fuzz::Case& c, const fuzz::Refs& results, std::vector<std::string> names,
                int opset) {
  Context context = {&c, std::move(names), {opset}};
  std::set<size_t> read;
  for (const fuzz::Step& step : c.steps)
    fuzz::ForEachRead(step, [&](fuzz::Ref ref) { read.insert(ref.index); });
  for (size_t i = 0; i < c.steps.size(); ++i) {
    const Call call(context, i);
    const fuzz::Step& step = c.steps[i];
    if (!CanTranslate(step.op)) call.Refuse("difftest has no translation of it to ONNX");
    const size_t first_node = context.graph.nodes.size();
    const Wires values = Rules().at(step.op)(call);
    for (size_t k = 0; const fuzz::Ref result : step.results) {
      Wire value = call.Cast(values.at(k++), c[result].dtype);
      // ONNX Runtime computes f16 in f32. It would round a result for us, and go on from the f32.
      if (value.dtype == DType::kF16 && read.contains(result.index) &&
          std::ranges::count(results, result) > 0)
        value = call("Expand", {value, call.Numbers({})});
      Deliver(call, value, context.names[result.index], first_node);
    }
  }
  const auto port = [&](size_t i) {
    return Port{{context.names[i], c.variables[i].dtype}, c.variables[i].shape};
  };
  for (size_t i = 0; i < c.variables.size(); ++i) {
    if (c.variables[i].source == fuzz::Variable::Source::kInput)
      context.graph.inputs.push_back(port(i));
  }
  for (const fuzz::Ref ref : results) context.graph.outputs.push_back(port(ref.index));
  DropUnusedInitializers(context.graph);
  return std::move(context.graph);
}

}  // namespace difftest::harness::to_onnx
