#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/base/supervisor.h"
#include "harness/inputs/prepare.h"
#include "harness/runs/campaign/campaign.h"
#include "harness/runs/host.h"
#include "harness/runs/recipe.h"
#include "ir/case/case.h"
#include "reference/profile.h"

namespace difftest::harness {

// What a campaign tries, and on what. Every worker has the same.
struct Plan {
  std::string subject = "engine";
  uint64_t seed = 0;
  // Each is a whole name, or its part up to a dot. Empty means all.
  std::vector<std::string> ops = {};
  std::optional<CaseKind> kind = {};
  std::vector<std::string> models = {};
  DataRecipe data = {};
  SubjectSettings settings = {};  // All but its threads hold for every case.
  reference::Profile profile = {};
  // Without what the subject declares. A case keeps only this, since any engine may run it.
  reference::Profile given_profile = {};
  Limits limits = {};
};

// These throw InputError.
Plan PlanOf(const FuzzRecipe& recipe);
CampaignOptions OptionsOf(const FuzzRecipe& recipe, const Host& host);

// What a campaign starts its workers with. It takes the options of `fuzz`, and is not for users.
inline constexpr std::string_view kWorkerCommand = "fuzz-worker";

// Those of the ops that it is to try which its subject does not have.
std::vector<std::string> LackingOps(const Plan& plan);

// The ops that the plan asks for, that have a generator, and that both sides have. Throws
// InputError for a subject or an op that does not exist.
std::vector<std::string> OpsOf(const Plan& plan);

// The models' runs, for the fuzzer to mutate. Throws InputError and UnsupportedError.
std::vector<Case> TraceModels(const Plan& plan);

// All of a worker process: it takes cases off the shared state until none is left, shrinks those
// that fail, and sends the findings. The work is done by a child, which is replaced when it dies.
void ServeCampaign(const Plan& plan);

}  // namespace difftest::harness
