#include <algorithm>
#include <array>
#include <ostream>
#include <ranges>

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
    if (!arguments.Has(option)) continue;
    const std::string path = arguments.Get(option);
    if (std::ranges::count(paths | std::views::values, path) > 0)
      throw InputError(path, "two reports cannot share a file");
    paths[option] = path;
    // A slip such as `--report model.mlir` must not cost the user a file.
    constexpr std::array kSources = {".mlir",        ".mil", ".onnx", ".toml",
                                     ".safetensors", ".npz", ".bin",  ".sqlite"};
    std::error_code ignored;
    const auto is_it = [&](const std::string& source) {
      return std::filesystem::weakly_canonical(path, ignored) ==
             std::filesystem::weakly_canonical(source, ignored);
    };
    if (is_it(arguments.database) || is_it(arguments.Get("config")) ||
        std::ranges::any_of(arguments.operands, is_it) ||
        std::ranges::count(kSources, std::filesystem::path(path).extension()) > 0)
      throw InputError(path, "that is a file to read, and a report will not overwrite it");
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
  const std::optional<Id> id =
      arguments.operands.empty() ? store.Latest() : IdOf(arguments.operand("ID"));
  if (!id) throw InputError(arguments.database, "the store is empty");
  std::map<std::string, std::string> paths = ReportPaths(arguments);
  if (paths.empty()) paths["report"] = "report.html";
  WriteReports(store, *id, HintsOf(arguments, console), paths);
  for (const auto& [option, path] : paths)
    *console.out << Printable(Format("Wrote {} from {} {}.\n", path, id->noun(), id->number));
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
