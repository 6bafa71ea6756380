#pragma once

#include <string>

#include "harness/runs/campaign/record.h"

namespace difftest::harness {

// What tells one campaign from another, in the store.
struct Identity {
  std::string plan;  // The same for all of its shards, on any machine.
  // Changes with the program and with any file that the command names. Cases that ran on other
  // files say nothing of these, so a campaign is resumed only while it stays the same.
  std::string files;
};

// Of one that is about to begin.
Identity IdentityOf(const CampaignRecord& campaign, const std::string& executable);

// "host 1234".
std::string ThisProcess();
// False too for one on another machine, where that cannot be told.
bool IsRunning(const std::string& process);

}  // namespace difftest::harness
