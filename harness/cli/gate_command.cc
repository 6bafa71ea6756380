#include <algorithm>

#include "harness/cli/command_table.h"
#include "harness/cli/summary.h"
#include "harness/results/gate/config.h"
#include "harness/results/gate/gate_run.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

ExitStatus StatusOfChecks(const std::vector<Check>& checks) {
  const auto any = [&](Check::Status status) {
    return std::ranges::count(checks, status, &Check::status) > 0;
  };
  if (any(Check::Status::kNew) || any(Check::Status::kFixed)) return ExitStatus::kDiverge;
  if (any(Check::Status::kError)) return ExitStatus::kBadInput;
  return std::ranges::all_of(checks, &Check::passes) ? ExitStatus::kAgree : ExitStatus::kUndecided;
}

class GateCommand : public Command {
 public:
  void ListOptions(OptionList& list) override {
    recipe_.ListOptions(list);
    list.Add("init", writes_starter_);
    list.Add("out", out_);
    ListReports(list, {"report", "junit", "markdown"});
    ListStore(list);
    ListJson(list);
  }

 protected:
  ExitStatus Run() override {
    if (writes_starter_) return WriteStarter();
    if (!given().operands.empty())
      throw InputError(
          "the gate takes no operand; --config names its settings, and those list its models");
    const std::filesystem::path folder =
        out_.empty() ? std::filesystem::path(database()).parent_path() / "gate"
                     : std::filesystem::path(out_);
    for (const auto& [kind, name] :
         {std::pair("report", "report.html"), {"junit", "junit.xml"}, {"markdown", "summary.md"}}) {
      if (reports()[kind].empty()) reports()[kind] = folder / name;
    }
    GateRecord gate = RunGate(recipe_, database(), host());
    Store store(database());
    store.AddGate(gate);
    Print(gate, SummarizeGate(gate, store, hints(), console().color));
    const Id id = {Id::Kind::kGate, gate.id.value_or(0)};
    WriteReports(store, id);
    PrintText(Format("\nRecorded as {} in {}.\nWrote {}, {} and {}.\n", id.text(), database(),
                     reports()["report"], reports()["junit"], reports()["markdown"]));
    return StatusOfChecks(gate.checks);
  }

 private:
  ExitStatus WriteStarter() {
    for (const auto& [option, value] : given().options) {
      if (option != "init" && option != "config" && option != "db" && option != "subject")
        throw InputError(
            Format("--init does not take --{}; set that in the file that it writes", option));
    }
    const std::string path = recipe_.config.empty() ? kUsualConfig : recipe_.config;
    WriteStarterConfig(path, recipe_.subject.empty() ? "engine" : recipe_.subject,
                       given().operands);
    OptionWriter command({"gate"});
    command.Add("config", recipe_.config);
    PrintText(
        Format("Wrote {}.\n{}", path, ToText({{"run it", hints().Command(command.words())}})));
    return ExitStatus::kAgree;
  }

  GateRecipe recipe_;
  bool writes_starter_ = false;
  std::string out_;
};

}  // namespace

std::unique_ptr<Command> NewGateCommand() { return std::make_unique<GateCommand>(); }

}  // namespace difftest::harness
