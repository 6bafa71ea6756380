#include "harness/cli/command_table.h"
#include "harness/cli/summary.h"
#include "harness/results/fuzzing.h"
#include "harness/runs/campaign/plan.h"
#include "ir/format.h"

namespace difftest::harness {

ExitStatus WorkerCommand(Invocation& cli) {
  FuzzRecipe recipe;
  recipe.ListOptions(cli.options());
  recipe.models = cli.Parse().operands;
  ServeCampaign(PlanOf(recipe));
  return ExitStatus::kAgree;
}

ExitStatus FuzzCommand(Invocation& cli) {
  FuzzRecipe recipe;
  bool restarts = false;
  recipe.ListOptions(cli.options());
  cli.options().Add("restart", restarts);
  recipe.models = cli.Parse({"report", "db", "json"}).operands;

  for (const std::string& op : recipe.ops.empty() ? Words() : LackingOps(PlanOf(recipe)))
    cli.Warn(Format("the subject lacks {}, so it cannot be checked", op));
  const CampaignRecord campaign =
      Fuzz(recipe, cli.database(), restarts ? CampaignRole::kRestarted : CampaignRole::kResumed,
           cli.host());
  // The result is shown first, so that it is not lost if the store cannot be written.
  cli.Print(campaign, SummarizeCampaign(campaign, cli.hints(), cli.color()));
  Store store(cli.database());
  store.End(campaign);
  const Id id = {Id::Kind::kCampaign, campaign.id.value_or(0)};
  cli.WriteReports(store, id);
  cli.PrintText(Format("\nRecorded as {} in {}.\n", id.text(), cli.database()));
  return StatusOf(campaign.verdict.value_or(Verdict::kInconclusive));
}

}  // namespace difftest::harness
