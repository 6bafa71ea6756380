#pragma once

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

}  // namespace difftest::harness
