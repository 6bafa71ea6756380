#pragma once

#include <nlohmann/json_fwd.hpp>

#include "harness/campaign/campaign.h"
#include "harness/environment.h"

namespace difftest::harness {

// A campaign with all that is needed to repeat it. The store, the summary and the JSON show this.
struct CampaignRecord {
  Plan plan;
  Environment environment = {};
  CampaignResult result = {};
};

// As docs/cli.md describes it. Scripts depend on these fields: add, but never rename or remove.
nlohmann::ordered_json ToJson(const CampaignRecord& record);

}  // namespace difftest::harness
