#include "harness/cli/command_table.h"
#include "harness/cli/summary.h"
#include "harness/results/fuzzing.h"
#include "harness/runs/campaign/plan.h"
#include "harness/runs/campaign/worker.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

class FuzzCommand : public Command {
 public:
  void ListOptions(OptionList& list) override {
    recipe_.ListOptions(list);
    list.Add("restart", restarts_);
    ListReports(list, {"report"});
    ListStore(list);
    ListJson(list);
  }

 protected:
  ExitStatus Run() override {
    recipe_.models = given().operands;
    for (const std::string& op : recipe_.ops.empty() ? Words() : LackingOps(PlanOf(recipe_)))
      Warn(Format("the subject lacks {}, so it cannot be checked", op));
    const CampaignRecord campaign = Fuzz(
        recipe_, database(), restarts_ ? CampaignRole::kRestarted : CampaignRole::kResumed, host());
    // The result is shown first, so that it is not lost if the store cannot be written.
    Print(campaign, SummarizeCampaign(campaign, hints(), console().color));
    Store store(database());
    store.End(campaign);
    const Id id = {Id::Kind::kCampaign, campaign.id.value_or(0)};
    WriteReports(store, id);
    PrintText(Format("\nRecorded as {} in {}.\n", id.text(), database()));
    return StatusOf(campaign.verdict.value_or(Verdict::kInconclusive));
  }

 private:
  FuzzRecipe recipe_;
  bool restarts_ = false;
};

class WorkerCommand : public Command {
 public:
  void ListOptions(OptionList& list) override { recipe_.ListOptions(list); }

 protected:
  ExitStatus Run() override {
    recipe_.models = given().operands;
    ServeCampaign(PlanOf(recipe_));
    return ExitStatus::kAgree;
  }

 private:
  FuzzRecipe recipe_;
};

}  // namespace

std::unique_ptr<Command> NewWorkerCommand() { return std::make_unique<WorkerCommand>(); }

std::unique_ptr<Command> NewFuzzCommand() { return std::make_unique<FuzzCommand>(); }

}  // namespace difftest::harness
