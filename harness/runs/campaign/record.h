#pragma once

#include <string>

#include "harness/runs/campaign/campaign.h"
#include "harness/runs/record.h"

namespace difftest::harness {

inline constexpr std::array<std::string_view, 3> kCaseKindNames = {"op", "graph", "mutation"};

// One of the shards that a record is joined from.
struct ShardRecord {
  int64_t shard = 1;
  int64_t id = 0;
  int64_t cases = 0;
  bool has_ended = false;
};

// A campaign with all that is needed to repeat it. It lists only the ops that it met, by name.
// NOLINTNEXTLINE(misc-multiple-inheritance): both are plain data, and its JSON is flat too.
struct CampaignRecord : CampaignResult, Circumstances {
  std::optional<Verdict> verdict = {};  // Empty unless it has ended.
  std::string subject = {};
  std::vector<std::string> models = {};
  std::optional<int64_t> shard = 1;  // Empty if it is joined from several.
  int64_t shards = 1;
  std::vector<ShardRecord> parts = {};  // If it comes from the store, and has shards.

  // Takes the counts and the findings of the cases that have run.
  void SetResult(const CampaignResult& result);
  // Adds those of other cases: another shard's, or those that it ran before it was resumed. Of a
  // finding that both have, it keeps its own case.
  void Add(const CampaignResult& part);
  // Sets its verdict.
  void Conclude();
  // Whether a case has, even if the campaign was killed and so has no verdict.
  bool has_failed() const {
    return CountOf(Verdict::kCrash, verdicts) + CountOf(Verdict::kDiverge, verdicts) > 0;
  }
  bool has_ended() const { return verdict && !was_interrupted; }
  // Each value that its command gives that option.
  std::vector<std::string> ValuesOf(std::string_view option) const;
};

void ListFields(Fields& fields, OpCounts& op);
void ListFields(Fields& fields, ShardRecord& part);
void ListFields(Fields& fields, CampaignRecord& campaign);

// What a campaign was asked to check and did not. It is told from its record, so it holds for one
// that was resumed, or joined from shards, as a whole.

struct Gap {
  std::string text;
  std::string op = {};  // As --op spells it, if the gap is that op's.
};

// A campaign that has any does not agree.
std::vector<Gap> GapsOf(const CampaignRecord& campaign);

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
