#include "harness/base/text.h"
#include "harness/cli/command_table.h"
#include "harness/cli/summary.h"
#include "harness/runs/campaign/record.h"
#include "ir/files/file.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

ExitStatus StatusOfCampaigns(const std::vector<CampaignRecord>& campaigns) {
  ExitStatus status = campaigns.empty() ? ExitStatus::kUndecided : ExitStatus::kAgree;
  for (const CampaignRecord& campaign : campaigns) {
    if (campaign.verdict && Fails(*campaign.verdict)) return ExitStatus::kDiverge;
    if (campaign.verdict != Verdict::kAgree || !GapsOf(campaign).empty() ||
        !LackingShards(campaign).empty())
      status = ExitStatus::kUndecided;
  }
  return status;
}

}  // namespace

ExitStatus MergeCommand(Invocation& cli) {
  bool checks = false;
  cli.options().Add("check", checks);
  const Words& paths = cli.Parse({"db", "json"}).operands;

  if (paths.empty()) throw InputError("give the stores to merge; see --help");
  // Before the work, so that a bad one leaves no new store behind.
  for (const std::string& path : paths) {
    if (!Exists(path))
      throw InputError(path, "there is no such store; --db names the one to merge into");
    static_cast<void>(Store(path, Access::kRead));
  }
  const auto [added, campaigns] = Store(cli.database()).Merge(paths);
  Words news;
  for (const auto& [count, kind] : {std::pair(added.runs, "run"),
                                    {added.campaigns, "campaign"},
                                    {added.gates, "gate"},
                                    {added.findings, "finding"}}) {
    if (count > 0) news.push_back(Count(count, kind));
  }
  std::string text = Printable(Format("Merged {} into {}, which adds {}.\n",
                                      Count(paths.size(), "store"), cli.database(), Abridge(news)));
  for (const CampaignRecord& campaign : campaigns) {
    if (const std::string lack = LackingShards(campaign); !lack.empty())
      cli.Warn(Format("campaign:{} is not whole: {}", campaign.id.value_or(0), lack));
    if (campaign.shards != 1 || checks)
      text += "\n" + SummarizeCampaign(campaign, cli.hints(), cli.color());
  }
  if (checks && campaigns.empty()) cli.Warn("there is no campaign to check");
  cli.Print(Json{{"format", 1}, {"added", ToJson(added)}, {"campaigns", ToJson(campaigns)}}, text);
  return checks ? StatusOfCampaigns(campaigns) : ExitStatus::kAgree;
}

}  // namespace difftest::harness
