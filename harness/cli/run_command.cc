#include "harness/cli/model.h"
#include "harness/cli/summary.h"
#include "harness/text.h"
#include "ir/error.h"

namespace difftest::harness {

ExitStatus RunCommand(const Arguments& arguments, const Console& console) {
  const std::map<std::string, std::string> reports = ReportPaths(arguments);
  Model model(arguments, console);
  // Before the work, so that a bad path wastes none. It cannot stay open across a fork.
  static_cast<void>(Store(arguments.database));
  Json run = model.Judge(arguments.Has("report"), true);
  Warn(console, Texts(run["warnings"]));
  const auto show = [&] {
    *console.out << (arguments.json ? Dump(run) : SummarizeRun(run, console.color)) << std::flush;
  };
  std::optional<Store> store;
  try {
    store.emplace(arguments.database).AddRun(run);
  } catch (const InputError&) {
    show();  // The result is not lost because a file cannot be written.
    throw;
  }
  show();
  const Hints hints = HintsOf(arguments, console);
  const Id id = {Id::Kind::kRun, run["id"]};
  WriteReports(*store, id, hints, reports);
  if (!arguments.json) {
    *console.out << Printable(
        Format("\nRecorded as {} in {}. {}\n{}", id.text(), arguments.database,
               arguments.Get("report").empty() ? "For every op, add --report FILE or --json."
                                               : "Every op is in " + arguments.Get("report") + ".",
               ToText(HintsAfterRun(run, *store, hints))));
  }
  return MissesLeastSqnr(run) ? ExitStatus::kDiverge : StatusOf(run["verdict"]);
}

}  // namespace difftest::harness
