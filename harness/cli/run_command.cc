// `run` and `replay` both judge a model, record the run, and print it.

#include "harness/cli/command_table.h"
#include "harness/cli/options.h"
#include "harness/cli/recall.h"
#include "harness/cli/summary.h"
#include "harness/inputs/case_folder.h"
#include "harness/runs/model.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

ExitStatus JudgeAndPrint(Invocation& cli, const RunRecipe& recipe, const std::string& save = "") {
  const std::string& report = cli.reports()["report"];
  Model model(recipe, cli.host());
  RefuseToOverwrite(cli.given(), model.files());
  // Before the work, so that a bad path wastes none. It cannot stay open across a fork.
  static_cast<void>(Store(cli.database()));
  RunRecord run =
      model.Judge({.measures_drift = !report.empty(), .is_thorough = true, .save = save});
  for (const std::string& warning : run.warnings) cli.Warn(warning);

  std::optional<Store> store;
  try {
    store.emplace(cli.database()).AddRun(run);
  } catch (const InputError&) {
    cli.Print(run, SummarizeRun(run, cli.color()));  // The result is not lost for that.
    throw;
  }
  cli.Print(run, SummarizeRun(run, cli.color()));
  const Id id = {Id::Kind::kRun, run.id.value_or(0)};
  cli.WriteReports(*store, id);
  cli.PrintText(Format("\nRecorded as {} in {}. {}\n{}", id.text(), cli.database(),
                       report.empty() ? "For every op, add --report FILE or --json."
                                      : "Every op is in " + report + ".",
                       ToText(HintsAfterRun(run, *store, cli.hints()))));
  return run.misses_least_sqnr() ? ExitStatus::kDiverge : StatusOf(run.verdict);
}

RunRecipe Recalled(const Invocation& cli, const RunRecipe& changes) {
  const std::optional<Id> id = IdOrPath(cli.given(), "ID or case");
  if (!id && !IsCaseFolder(cli.given().operand()))
    throw InputError(cli.given().operand(), "this is no ID, and no folder with a case.toml");
  if (!id) return RecipeOfCase(cli.given().operand(), "engine", changes);
  Store store = cli.ExistingStore(Access::kWrite);
  return id->kind == Id::Kind::kRun
             ? RecipeOfRun(store, store.GetRun(id->number), changes)
             : RecipeOfFinding(store, store.GetFinding(id->number), changes, true);
}

}  // namespace

ExitStatus RunCommand(Invocation& cli) {
  RunRecipe recipe;
  std::string save;
  recipe.ListOptions(cli.options());
  cli.options().Add("save", save);
  recipe.model = cli.Parse({"report", "db", "json"}).operand();
  return JudgeAndPrint(cli, recipe, save);
}

ExitStatus ReplayCommand(Invocation& cli) {
  RunRecipe changes;
  changes.subject.ListOptions(cli.options());
  cli.options().Add("max", changes.data.limits);
  cli.options().Add("partial", changes.data.is_partial);
  cli.Parse({"report", "db", "json"});
  return JudgeAndPrint(cli, Recalled(cli, changes));
}

}  // namespace difftest::harness
