#include "subject/passes/passes.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "ir/format.h"
#include "subject/engine.h"
#include "subject/passes/fusion.h"
#include "subject/passes/integer_products.h"
#include "subject/passes/legalize.h"

namespace difftest::subject {
namespace {

constexpr auto kPasses = std::to_array<PassInfo>({
    {"channels-last", "keep images channels last from one convolution or pool to the next"},
    {"integer-products", "multiply 8-bit codes as integers, and dequantize the sums"},
    {"remove-dead-code", "drop what no result depends on"},
    {"fuse-bias", "add a bias as a convolution or matrix product is stored"},
    {"fold-batch-norm", "fold constant per-channel scales and shifts into the weights"},
    {"fuse-residual", "add a second tensor as a convolution or matrix product is stored"},
    {"fuse-activation", "apply activations and quantizers while those results are in cache"},
    {"fold-constants", "compute once what depends on no input"},
    {"pack-weights", "lay constant weights out for the kernels once, not in every run"},
    {"reuse-memory", "let values whose lives do not overlap share the arena"},
});
static_assert(kPasses.size() == static_cast<size_t>(Pass::kReuseMemory) + 1);

bool RemoveDeadCode(Graph& graph) {
  bool has_removed = false;
  std::vector<bool> needed(graph.nodes.size());
  for (const View& output : graph.Outputs()) needed[output.node] = true;
  const std::vector<NodeId> schedule = graph.Schedule();
  for (const NodeId id : schedule | std::views::reverse) {
    Node& node = graph.nodes[id];
    // An unused literal costs a run nothing, and an observer may want it.
    if (!needed[id] && !node.inputs.empty()) {
      node = {};
      has_removed = true;
    }
    for (const View& input : node.inputs) needed[input.node] = true;
  }
  return has_removed;
}

void FoldConstants(Graph& graph) {
  const std::vector<bool> constant = FindConstants(graph);
  for (NodeId id = 0; id < constant.size(); ++id) graph.nodes[id].runs_once = constant[id];
}

}  // namespace

std::span<const PassInfo> Passes() { return kPasses; }

std::string_view Name(Pass pass) { return kPasses.at(static_cast<size_t>(pass)).name; }

PassSet::PassSet(const std::set<std::string>& disabled) {
  std::string known;
  for (size_t i = 0; i < kPasses.size(); ++i) {
    const std::string name(kPasses.at(i).name);
    if (disabled.contains(name) || disabled.contains("all")) disabled_.insert(static_cast<Pass>(i));
    known += name + ", ";
  }
  for (const std::string& name : disabled) {
    if (name != "all" && std::ranges::count(kPasses, name, &PassInfo::name) == 0) {
      throw InputError(Format("no pass is called '{}'; choose from {}all", name, known));
    }
  }
}

std::set<std::string_view> Optimize(Graph& graph, const PassSet& passes) {
  constexpr std::array<std::pair<Pass, bool (*)(Graph&)>, 6> kRewrites = {{
      {Pass::kIntegerProducts, UseIntegerProducts},
      {Pass::kRemoveDeadCode, RemoveDeadCode},
      {Pass::kFuseBias, FuseBias},
      {Pass::kFoldBatchNorm, FoldBatchNorm},
      {Pass::kFuseResidual, FuseResidual},
      {Pass::kFuseActivation, FuseActivation},
  }};
  std::set<std::string_view> effective;
  if (graph.keeps_channels_last) effective.insert(Name(Pass::kChannelsLast));
  for (const auto& [pass, rewrite] : kRewrites) {
    if (passes.Has(pass) && rewrite(graph)) effective.insert(Name(pass));
  }
  Legalize(graph);
  if (passes.Has(Pass::kFoldConstants)) FoldConstants(graph);
  return effective;
}

std::vector<bool> FindConstants(const Graph& graph) {
  std::vector<bool> constant(graph.nodes.size());
  for (const NodeId id : graph.Schedule()) {
    const Node& node = graph.nodes[id];
    constant[id] =
        !std::holds_alternative<Input>(node.op) &&
        std::ranges::all_of(node.inputs, [&](const View& input) { return constant[input.node]; });
  }
  return constant;
}

}  // namespace difftest::subject
