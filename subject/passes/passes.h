#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "subject/graph/graph.h"

namespace difftest::subject {

// In the order of Passes(), which describes them.
enum class Pass : uint8_t {
  kChannelsLast,
  kPoolCodes,
  kIntegerProducts,
  kRemoveDeadCode,
  kKeepCodes,
  kFindActivations,
  kFuseNorm,
  kFuseAttention,
  kFuseBias,
  kFoldBatchNorm,
  kFuseResidual,
  kFuseActivation,
  kMergeDuplicates,
  kWinograd,
  kJoinInPlace,
  kAppendInPlace,
  kFoldConstants,
  kPackWeights,
  kReuseMemory,
};

std::string_view Name(Pass pass);

class PassSet {
 public:
  // All but these. Throws InputError for a name that no pass has.
  explicit PassSet(const std::set<std::string>& disabled);

  bool Has(Pass pass) const { return !disabled_.contains(pass); }

 private:
  std::set<Pass> disabled_;
};

// Runs the passes that rewrite the graph, and legalizes it. The others are choices in lowering and
// planning. Returns the names of those that changed something.
std::set<std::string_view> Optimize(Graph& graph, const PassSet& passes);

// For each node, whether its value is the same in every run.
std::vector<bool> FindConstants(const Graph& graph);

}  // namespace difftest::subject
