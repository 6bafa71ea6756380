#include "harness/base/text.h"
#include "harness/cli/command_table.h"
#include "harness/cli/summary.h"
#include "harness/runs/campaign/gaps.h"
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

class MergeCommand : public Command {
 public:
  void ListOptions(OptionList& list) override {
    list.Add("check", checks_);
    ListStore(list);
    ListJson(list);
  }

 protected:
  ExitStatus Run() override {
    const Words& paths = given().operands;
    if (paths.empty()) throw InputError("give the stores to merge; see --help");
    // Before the work, so that a bad one leaves no new store behind.
    for (const std::string& path : paths) {
      if (!Exists(path))
        throw InputError(path, "there is no such store; --db names the one to merge into");
      static_cast<void>(Store(path, Access::kRead));
    }
    const auto [added, campaigns] = Store(database()).Merge(paths);
    Words news;
    for (const auto& [count, kind] : {std::pair(added.runs, "run"),
                                      {added.campaigns, "campaign"},
                                      {added.gates, "gate"},
                                      {added.findings, "finding"}}) {
      if (count > 0) news.push_back(Count(count, kind));
    }
    std::string text = Printable(Format("Merged {} into {}, which adds {}.\n",
                                        Count(paths.size(), "store"), database(), Abridge(news)));
    for (const CampaignRecord& campaign : campaigns) {
      if (const std::string lack = LackingShards(campaign); !lack.empty())
        Warn(Format("campaign:{} is not whole: {}", campaign.id.value_or(0), lack));
      if (campaign.shards != 1 || checks_)
        text += "\n" + SummarizeCampaign(campaign, hints(), console().color);
    }
    if (checks_ && campaigns.empty()) Warn("there is no campaign to check");
    Print(Json{{"format", 1}, {"added", ToJson(added)}, {"campaigns", ToJson(campaigns)}}, text);
    return checks_ ? StatusOfCampaigns(campaigns) : ExitStatus::kAgree;
  }

 private:
  bool checks_ = false;
};

}  // namespace

std::unique_ptr<Command> NewMergeCommand() { return std::make_unique<MergeCommand>(); }

}  // namespace difftest::harness
