#include "harness/engines/onnx/translate.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "harness/base/text.h"
#include "harness/engines/onnx/translation.h"
#include "reference/traits.h"

namespace difftest::harness::to_onnx {
namespace {

const std::map<std::string, Rule, std::less<>>& Rules() {
  static const auto kRules = [] {
    std::map<std::string, Rule, std::less<>> rules;
    for (const auto family :
         {FunctionRules, IndexingRules, LayerRules, MovementRules, PointwiseRules,
          QuantizationRules, ResizeRules, StatisticsRules, WindowRules}) {
      for (const auto& [names, rule] : family()) {
        for (const std::string& name : Split(names, ' ')) rules.emplace(name, rule);
      }
    }
    return rules;
  }();
  return kRules;
}

// It renames the output of the step's last node where it can, which saves an Identity.
void Deliver(const Translation& call, const Wire& value, const std::string& name,
             size_t first_node) {
  std::vector<Node>& nodes = call.context().graph.nodes;
  const auto is_its = [&](const Node& node) {
    return std::ranges::count(node.outputs, value.name, &Wire::name) > 0;
  };
  if (nodes.size() == first_node || !is_its(nodes.back())) call("Identity", {value});
  Wires& outputs = nodes.back().outputs;
  (is_its(nodes.back()) ? *std::ranges::find(outputs, value.name, &Wire::name) : outputs[0]).name =
      name;
}

// ONNX Runtime computes f16 in f32. It would round such a value for the judge, and itself go on
// from the f32. An Expand that changes nothing, and that is an output, makes it read what it shows.
std::set<size_t> ShownAndRead(const Case& c, const Refs& results, int opset) {
  std::set<size_t> shown;
  std::set<size_t> read;
  for (const Ref ref : results) shown.insert(ref.index);
  for (const Step& step : c.steps | std::views::reverse) {
    // An expanded weight counts as seen. Only DequantizeLinear, from opset 19, rounds it itself.
    if (step.op.starts_with("mil.constexpr_") && (opset < 19 || !step.op.ends_with("dequantize")))
      shown.insert(step.results.back().index);
    const bool shows =
        (HasTrait(step.op, reference::Trait::kView) || step.op == "mil.cast") &&
        std::ranges::any_of(step.results, [&](Ref ref) { return shown.contains(ref.index); });
    ForEachRead(step, [&](Ref ref) { (shows ? shown : read).insert(ref.index); });
    for (const Ref ref : shows ? step.results : Refs()) {
      if (read.contains(ref.index)) read.insert(step.Reads()[0].index);
    }
  }
  std::erase_if(shown, [&](size_t i) {
    return !read.contains(i) || c.variables[i].dtype != DType::kF16 || c.variables[i].is_leaf();
  });
  return shown;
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

Graph Translate(const Case& c, const Refs& results, std::vector<std::string> names, int opset) {
  Context context = {&c, std::move(names), {opset}};
  const std::set<size_t> pinned = ShownAndRead(c, results, opset);
  for (size_t i = 0; i < c.steps.size(); ++i) {
    const Translation call(context, i);
    const Step& step = c.steps[i];
    if (!CanTranslate(step.op)) call.Refuse("difftest has no translation of it to ONNX");
    const size_t first_node = context.graph.nodes.size();
    const Wires values = Rules().at(step.op)(call);
    for (size_t k = 0; const Ref result : step.results) {
      Wire value = call.Cast(values.at(k++), c[result].dtype);
      if (pinned.contains(result.index)) {
        // OpenVINO makes a vector of a scalar that is expanded to no axes.
        value = call("Expand", {value, call.Numbers({1})});
        if (c[result].shape.empty()) value = call("Squeeze", {value});
      }
      Deliver(call, value, context.names[result.index], first_node);
    }
  }
  const auto port = [&](size_t i) {
    return Port{{context.names[i], c.variables[i].dtype}, c.variables[i].shape};
  };
  for (size_t i = 0; i < c.variables.size(); ++i) {
    if (c.variables[i].source == Variable::Source::kInput) context.graph.inputs.push_back(port(i));
  }
  for (const Ref ref : results) context.graph.outputs.push_back(port(ref.index));
  for (const size_t i : pinned) {
    if (std::ranges::count(results, Ref{i}) == 0) context.graph.outputs.push_back(port(i));
  }
  DropUnusedInitializers(context.graph);
  return std::move(context.graph);
}

}  // namespace difftest::harness::to_onnx
