#pragma once

#include "harness/runs/campaign/record.h"

// What a campaign was asked to check and did not. It is told from its record, so it holds for one
// that was resumed, or joined from shards, as a whole.
namespace difftest::harness {

struct Gap {
  std::string text;
  std::string op = {};  // As --op spells it, if the gap is that op's.
};

// A campaign that has any does not agree.
std::vector<Gap> GapsOf(const CampaignRecord& campaign);

}  // namespace difftest::harness
