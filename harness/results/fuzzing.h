#pragma once

#include "harness/results/store/store.h"
#include "harness/runs/host.h"
#include "harness/runs/recipe.h"

namespace difftest::harness {

enum class CampaignRole : uint8_t {
  kResumed,     // It stands alone, and goes on where the same one was cut short.
  kRestarted,   // It stands alone, and begins anew.
  kPartOfGate,  // It is never resumed, so its findings' sizes are whole.
};

// Runs a campaign, and records it as it goes. Its end is for the caller to record.
CampaignRecord Fuzz(const FuzzRecipe& recipe, const std::string& database, CampaignRole role,
                    const Host& host);

}  // namespace difftest::harness
