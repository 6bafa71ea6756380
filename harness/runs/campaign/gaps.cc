#include <set>

#include "harness/base/option_list.h"
#include "harness/base/text.h"
#include "harness/runs/campaign/record.h"
#include "ir/format.h"
#include "ir/op_name.h"
#include "ir/scanner.h"

namespace difftest::harness {
namespace {

// A shard has its share of them.
std::optional<int64_t> PlannedCases(const CampaignRecord& campaign) {
  const Words values = campaign.ValuesOf("--cases");
  int64_t all = 0;
  if (values.empty() || !ParseWhole(values[0], all)) return std::nullopt;
  const int64_t shards = std::max<int64_t>(campaign.shards, 1);
  return campaign.shard ? (all + shards - *campaign.shard) / shards : all;
}

std::string WhyCutShort(const CampaignRecord& campaign) {
  const std::optional<int64_t> planned = PlannedCases(campaign);
  const std::string done = planned ? Format("{} of {}", campaign.cases, Count(*planned, "case"))
                                   : Count(campaign.cases, "case");
  if (campaign.was_interrupted) return "it was interrupted after " + done;
  return planned && campaign.cases < *planned ? "it ended after " + done : "";
}

std::string WhyMostAreUnjudged(const CampaignRecord& campaign) {
  const int64_t unsupported = CountOf(Verdict::kUnsupported, campaign.verdicts);
  const int64_t inconclusive = CountOf(Verdict::kInconclusive, campaign.verdicts);
  if (campaign.cases == 0) return "no case was run";
  if (2 * (unsupported + inconclusive) <= campaign.cases) return "";
  return Format("only {} of {} could be judged: {} unsupported, {} inconclusive",
                campaign.cases - unsupported - inconclusive, Count(campaign.cases, "case"),
                unsupported, inconclusive);
}

std::string WhyUnjudged(const std::string& name, const CampaignRecord& campaign) {
  int64_t uses = 0;
  for (const OpCounts& op : campaign.ops) {
    if (!SelectsOp(name, op.op)) continue;
    if (op.conclusive > 0) return "";
    uses += op.uses;
  }
  return uses == 0 ? Format("{} was asked for, and no case had it", name)
                   : Format("{} was asked for, and none of its {} could be judged", name,
                            Count(uses, "use"));
}

}  // namespace

std::vector<Gap> GapsOf(const CampaignRecord& campaign) {
  std::vector<Gap> gaps = {{WhyCutShort(campaign)}, {WhyMostAreUnjudged(campaign)}};
  std::set<std::string> seen;
  for (const std::string& name : SplitAll(campaign.ValuesOf("--op"))) {
    if (seen.insert(name).second) gaps.push_back({WhyUnjudged(name, campaign), name});
  }
  std::erase_if(gaps, [](const Gap& gap) { return gap.text.empty(); });
  return gaps;
}

}  // namespace difftest::harness
