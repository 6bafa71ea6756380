#include "reference/ensemble/region.h"

#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace difftest::reference {
namespace {

struct Visit {
  int64_t readers = 0;  // Within the region.
  bool is_read_elsewhere = false;
  Runs runs = {};
  // The quiet runs that change the node, each with what it adds.
  std::map<Quiet, at::Tensor> changes = {};
};
using Visits = std::unordered_map<const RegionNode*, Visit>;

// Each node after its inputs. A region can be too deep to recurse through.
std::vector<RegionNode*> InOrder(RegionNode* result, Visits& visits) {
  std::vector<RegionNode*> order;
  visits[result].is_read_elsewhere = true;
  for (std::vector<std::pair<RegionNode*, size_t>> path = {{result, 0}}; !path.empty();) {
    auto& [node, next] = path.back();
    if (next == node->inputs.size()) {
      order.push_back(node);
      path.pop_back();
      continue;
    }
    const std::shared_ptr<RegionNode>& input = node->inputs[next++];
    Visit& visit = visits[input.get()];
    visit.is_read_elsewhere = input.use_count() > ++visit.readers;
    if (visit.readers == 1) path.emplace_back(input.get(), 0);
  }
  return order;
}

// Few elements need many runs to tell their spread, and cost little. Many elements tell each
// other's.
size_t CountOfRuns(const std::vector<RegionNode*>& order, size_t further) {
  constexpr int64_t kSmallRegion = 1 << 17;
  constexpr int64_t kLargeResult = 1 << 16;
  constexpr int64_t kHugeTensor = 1 << 22;
  int64_t total = 0;
  int64_t largest = 0;
  for (const RegionNode* node : order) {
    total += node->elements;
    largest = std::max(largest, node->elements);
  }
  // Each near tie has to tip in some run.
  const bool ranks = std::ranges::any_of(order, &RegionNode::is_index);
  size_t count = 16;
  if (total <= kSmallRegion) count = 32;
  if (largest > kHugeTensor || (order.back()->elements >= kLargeResult && !ranks))
    count = kFewestRuns;
  count += further;
  for (const RegionNode* node : order) {
    if (node->kept.varies()) count = std::min(count, node->kept.size());
  }
  return count;
}

// The first runs, and the last if that is a further one.
Runs Fewer(Runs runs, const Draw& draw) {
  if (runs.size() <= draw.runs) return runs;
  if (draw.has_truncating_run) runs[draw.runs - 1] = runs.back();
  runs.resize(draw.runs);
  return runs;
}

std::map<Quiet, at::Tensor> ChangesOf(const Draw& draw) {
  std::map<Quiet, at::Tensor> changes;
  if (draw.losses.truncated.defined()) changes[Quiet::kTruncatedSums] = draw.losses.truncated;
  if (draw.losses.fast.defined()) changes[Quiet::kFastSums] = draw.losses.fast;
  if (draw.tips_codes) changes[Quiet::kSkippedCasts] = at::Tensor();
  return changes;
}

void RunQuietly(const std::vector<RegionNode*>& order, Visits& visits, Quiet kind) {
  const auto is_changed = [&](const RegionNode* node) {
    return visits.at(node).changes.contains(kind) || node->kept_quiet.contains(kind);
  };
  if (std::ranges::none_of(order, is_changed)) return;
  Visits quiet;
  for (const RegionNode* node : order) {
    for (const auto& input : node->inputs) ++quiet[input.get()].readers;
  }
  for (RegionNode* node : order) {
    std::vector<Runs> inputs;
    for (const auto& input : node->inputs) {
      Visit& visit = quiet.at(input.get());
      inputs.push_back(--visit.readers == 0 ? std::move(visit.runs) : visit.runs);
    }
    Draw draw = {.runs = 1,
                 .random = Random(0, ""),
                 .quiet = kind,
                 .quiet_loss = visits.at(node).changes[kind]};
    const auto earlier = [&] {
      return node->kept_quiet.contains(kind) ? node->kept_quiet.at(kind) : node->kept[0];
    };
    const at::Tensor value = node->compute ? node->compute(inputs, draw)[0] : earlier();
    quiet[node].runs = {value};
    if (visits.at(node).is_read_elsewhere) node->kept_quiet[kind] = value;
  }
}

}  // namespace

RegionNode::RegionNode(std::vector<std::shared_ptr<RegionNode>> sources, int64_t count, Compute how)
    : inputs(std::move(sources)), elements(count), compute(std::move(how)) {
  for (const auto& input : inputs) depth = std::max(depth, input->depth + 1);
}

RegionNode::~RegionNode() {
  while (!inputs.empty()) {
    const std::shared_ptr<RegionNode> last = std::move(inputs.back());
    inputs.pop_back();
    if (last.use_count() == 1)
      std::ranges::move(std::exchange(last->inputs, {}), std::back_inserter(inputs));
  }
}

Runs Rerun(const std::shared_ptr<RegionNode>& result, const Profile& profile) {
  const c10::InferenceMode no_autograd;
  Visits visits;
  const std::vector<RegionNode*> order = InOrder(result.get(), visits);
  const bool truncates = profile.truncates_inputs();
  const size_t count = CountOfRuns(order, truncates ? 1 : 0);
  for (uint64_t place = 0; RegionNode* node : order) {
    Draw draw = {count, Random(node->depth << 32 | place++, "ensemble"), truncates,
                 node->is_read_as_bits};
    std::vector<Runs> inputs;
    for (const auto& input : node->inputs) {
      Visit& visit = visits.at(input.get());
      const bool is_last = --visit.readers == 0 && !visit.is_read_elsewhere;
      inputs.push_back(is_last ? std::move(visit.runs) : visit.runs);
    }
    if (inputs.size() == 1) draw.inherited = node->inputs[0]->ranking;
    visits.at(node).runs = node->compute ? node->compute(inputs, draw) : Fewer(node->kept, draw);
    visits.at(node).changes = ChangesOf(draw);
    if (draw.ranking) node->ranking = std::move(draw.ranking);
    node->is_unsettled |=
        draw.is_unsettled || std::ranges::any_of(node->inputs, &RegionNode::is_unsettled);
  }
  for (const Quiet kind : {Quiet::kTruncatedSums, Quiet::kFastSums, Quiet::kSkippedCasts})
    RunQuietly(order, visits, kind);
  // Otherwise each of a decoder's caches would have all the layers before it rerun.
  for (RegionNode* node : order) {
    Visit& visit = visits.at(node);
    if (!visit.is_read_elsewhere || !node->compute) continue;
    node->kept = std::move(visit.runs);
    node->compute = nullptr;
    node->inputs.clear();
  }
  return result->kept;
}

}  // namespace difftest::reference
