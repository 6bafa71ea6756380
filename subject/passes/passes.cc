#include "subject/passes/passes.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "ir/format.h"
#include "subject/engine.h"
#include "subject/passes/activations.h"
#include "subject/passes/attention.h"
#include "subject/passes/block_weights.h"
#include "subject/passes/caches.h"
#include "subject/passes/duplicates.h"
#include "subject/passes/fusion.h"
#include "subject/passes/integer_products.h"
#include "subject/passes/join_in_place.h"
#include "subject/passes/legalize.h"
#include "subject/passes/norms.h"

namespace difftest::subject {
namespace {

constexpr auto kPasses = std::to_array<PassInfo>({
    {"channels-last", "keep images channels last from one convolution or pool to the next"},
    {"pool-codes", "take the maxima of 8-bit codes, and dequantize only those"},
    {"integer-products", "multiply 8-bit codes as integers, and dequantize the sums"},
    {"remove-dead-code", "drop what no result depends on"},
    {"keep-codes", "leave quantized weights in 4 or 8 bits, and widen them as they are read"},
    {"find-activations", "take a SiLU, a hardswish or a GELU that is written out as one function"},
    {"fuse-norm", "take a layer norm or an RMS norm in one kernel"},
    {"fuse-attention", "take softmax and the products around it in one kernel"},
    {"fuse-bias", "add a bias as a convolution or matrix product is stored"},
    {"fold-batch-norm", "fold constant per-channel scales and shifts into the weights"},
    {"fuse-residual", "add a second tensor as a convolution or matrix product is stored"},
    {"fuse-activation", "apply activations and quantizers while those results are in cache"},
    {"merge-duplicates", "compute once a step that several ops have in common"},
    {kWinogradPass, "convolve by 3x3 filters in 4/9 of the multiplications, and less exactly"},
    {"join-in-place", "have products write straight into their concatenation"},
    {"append-in-place", "keep a cache of keys or values, and compile once for all its lengths"},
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

bool UseWinograd(Graph& graph) {
  bool has_changed = false;
  const std::vector<bool> constant = FindConstants(graph);
  for (Node& node : graph.nodes) {
    auto* op = std::get_if<Convolution>(&node.op);
    if (op == nullptr || ComputeType(node.inputs[0].dtype) != DType::kF32) continue;
    constexpr std::array<int64_t, 2> kOnes = {1, 1};
    const Shape& filter = node.inputs[1].shape();
    // Only where the transforms, of the pixels and of the filter, cost less than they save.
    op->uses_winograd = op->groups == 1 && op->stride == kOnes && op->dilation == kOnes &&
                        filter[2] == 3 && filter[3] == 3 && constant[node.inputs[1].node] &&
                        std::min(filter[0], filter[1]) >= kWinogradChannels &&
                        std::min(node.shape[1], node.shape[2]) >= 2;
    has_changed |= op->uses_winograd;
  }
  return has_changed;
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
  constexpr auto kRewrites = std::to_array<std::pair<Pass, bool (*)(Graph&)>>({
      {Pass::kPoolCodes, PoolCodes},
      {Pass::kIntegerProducts, UseIntegerProducts},
      {Pass::kRemoveDeadCode, RemoveDeadCode},
      {Pass::kKeepCodes, KeepCodes},
      {Pass::kFindActivations, FindActivations},
      {Pass::kFuseNorm, FuseNorms},
      {Pass::kFuseAttention, FuseAttention},
      {Pass::kFuseBias, FuseBias},
      {Pass::kFoldBatchNorm, FoldBatchNorm},
      {Pass::kFuseResidual, FuseResidual},
      {Pass::kFuseActivation, FuseActivation},
      // Again, for a residual that comes after an activation.
      {Pass::kFuseResidual, FuseResidual},
      {Pass::kFuseActivation, FuseActivation},
      {Pass::kMergeDuplicates, MergeDuplicates},
      {Pass::kRemoveDeadCode, RemoveDeadCode},
      {Pass::kWinograd, UseWinograd},
      {Pass::kJoinInPlace, JoinInPlace},
  });
  std::set<std::string_view> effective;
  if (graph.keeps_channels_last) effective.insert(Name(Pass::kChannelsLast));
  for (const auto& [pass, rewrite] : kRewrites) {
    if (passes.Has(pass) && rewrite(graph)) effective.insert(Name(pass));
  }
  if (graph.growth) {
    BindLengths(graph, *graph.growth);
    effective.insert(Name(Pass::kAppendInPlace));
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
