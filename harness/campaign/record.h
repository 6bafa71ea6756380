#pragma once

#include "harness/campaign/campaign.h"
#include "harness/environment.h"
#include "harness/json.h"

namespace difftest::harness {

// A campaign with all that is needed to repeat it. The store, the summary and the JSON show this.
struct CampaignRecord {
  Plan plan;
  Environment environment = {};
  CampaignResult result = {};
  std::vector<std::string> command = {};  // What follows `difftest fuzz` to repeat it.
  std::string subject_version = {};
  Shard shard = {};
};

// As docs/json.md describes it. Scripts depend on these fields: add, but never rename or remove.
Json ToJson(const CampaignRecord& record);
Json ToJson(const Finding& finding);

// Sets `gaps` from its counts and its command.
void NoteGaps(Json& campaign);
// Sets that and its verdict.
void Conclude(Json& campaign);

// Whether a case has, even if the campaign was killed and so has no verdict.
bool HasFailed(const Json& campaign);

// `campaign` with the counts and the findings of other cases added: those of another shard, or
// those that it ran before it was resumed. Of a finding that both have, it keeps its own case.
Json Joined(Json campaign, const Json& part);

}  // namespace difftest::harness
