#include "harness/cli/judging_command.h"

#include "harness/cli/overwriting.h"
#include "harness/cli/summary.h"
#include "harness/runs/model.h"
#include "ir/format.h"

namespace difftest::harness {

ExitStatus JudgingCommand::JudgeAndPrint(const RunRecipe& recipe, const std::string& save) {
  const std::string& report = reports()["report"];
  Model model(recipe, host());
  RefuseToOverwrite(given(), model.files());
  // Before the work, so that a bad path wastes none. It cannot stay open across a fork.
  static_cast<void>(Store(database()));
  RunRecord run =
      model.Judge({.measures_drift = !report.empty(), .is_thorough = true, .save = save});
  for (const std::string& warning : run.warnings) Warn(warning);

  std::optional<Store> store;
  try {
    store.emplace(database()).AddRun(run);
  } catch (const InputError&) {
    Print(run, SummarizeRun(run, console().color));  // The result is not lost for that.
    throw;
  }
  Print(run, SummarizeRun(run, console().color));
  const Id id = {Id::Kind::kRun, run.id.value_or(0)};
  WriteReports(*store, id);
  PrintText(Format("\nRecorded as {} in {}. {}\n{}", id.text(), database(),
                   report.empty() ? "For every op, add --report FILE or --json."
                                  : "Every op is in " + report + ".",
                   ToText(HintsAfterRun(run, *store, hints()))));
  return run.misses_least_sqnr() ? ExitStatus::kDiverge : StatusOf(run.verdict);
}

}  // namespace difftest::harness
