#include <ostream>

#include "harness/cli/commands.h"
#include "harness/text.h"
#include "harness/triage/page.h"
#include "ir/error.h"
#include "ir/files/file.h"
#include "reports/reports.h"

namespace difftest::harness {

std::map<std::string, std::string> ReportPaths(const Arguments& arguments) {
  std::map<std::string, std::string> paths;
  for (const char* option : {"report", "junit", "markdown"}) {
    if (arguments.Has(option)) paths[option] = arguments.Get(option);
  }
  return paths;
}

void WriteReports(Store& store, Id id, const Hints& hints,
                  const std::map<std::string, std::string>& paths) {
  if (paths.empty()) return;
  const std::string page = Compact(PageOf(store, id, hints));
  for (const auto& [option, path] : paths) {
    if (option == "report") WriteFile(path, reports::RenderHtml(page));
    if (option == "junit") WriteFile(path, reports::RenderJUnit(page));
    if (option == "markdown") WriteFile(path, reports::RenderMarkdown(page));
  }
}

ExitStatus ReportCommand(const Arguments& arguments, const Console& console) {
  Store store(ExistingStore(arguments), Access::kRead);
  const Id id = GivenOrLatestId(arguments, store);
  std::map<std::string, std::string> paths = ReportPaths(arguments);
  if (paths.empty()) paths["report"] = "report.html";
  WriteReports(store, id, HintsOf(arguments, console), paths);
  for (const auto& [option, path] : paths)
    *console.out << Printable(Format("Wrote {} from {} {}.\n", path, id.noun(), id.number));
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
