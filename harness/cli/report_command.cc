#include "harness/cli/command_table.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

class ReportCommand : public Command {
 public:
  void ListOptions(OptionList& list) override {
    ListReports(list, {"report", "junit", "markdown"});
    ListStore(list);
  }

 protected:
  ExitStatus Run() override {
    std::erase_if(reports(), [](const auto& entry) { return entry.second.empty(); });
    if (reports().empty()) reports()["report"] = "report.html";
    Store store = ExistingStore(Access::kRead);
    const Id id = GivenOrLatestId(store);
    WriteReports(store, id);
    for (const auto& [kind, path] : reports())
      PrintText(Format("Wrote {} from {} {}.\n", path, id.noun(), id.number));
    return ExitStatus::kAgree;
  }
};

}  // namespace

std::unique_ptr<Command> NewReportCommand() { return std::make_unique<ReportCommand>(); }

}  // namespace difftest::harness
