#include "harness/cli/command_table.h"
#include "ir/format.h"

namespace difftest::harness {

ExitStatus ReportCommand(Invocation& cli) {
  cli.Parse({"report", "junit", "markdown", "db"});
  std::erase_if(cli.reports(), [](const auto& entry) { return entry.second.empty(); });
  if (cli.reports().empty()) cli.reports()["report"] = "report.html";
  Store store = cli.ExistingStore(Access::kRead);
  const Id id = cli.GivenOrLatestId(store);
  cli.WriteReports(store, id);
  for (const auto& [kind, path] : cli.reports())
    cli.PrintText(Format("Wrote {} from {} {}.\n", path, id.noun(), id.number));
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
