#include <algorithm>

#include "harness/cli/command_table.h"
#include "harness/cli/summary.h"
#include "harness/results/gate/config.h"
#include "harness/results/gate/gate.h"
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

ExitStatus WriteStarter(Invocation& cli, GateRecipe& recipe) {
  for (const auto& [option, value] : cli.given().options) {
    if (option != "init" && option != "config" && option != "db" && option != "subject")
      throw InputError(
          Format("--init does not take --{}; set that in the file that it writes", option));
  }
  const std::string path = recipe.config.empty() ? kUsualConfig : recipe.config;
  WriteStarterConfig(path, recipe.subject.empty() ? "engine" : recipe.subject,
                     cli.given().operands);
  OptionList command;
  command.Add("config", recipe.config);
  cli.PrintText(Format("Wrote {}.\n{}", path,
                       ToText({{"run it", cli.hints().Command(command.AsWords({"gate"}))}})));
  return ExitStatus::kAgree;
}

}  // namespace

ExitStatus GateCommand(Invocation& cli) {
  GateRecipe recipe;
  bool writes_starter = false;
  std::string out;
  recipe.ListOptions(cli.options());
  cli.options().Add("init", writes_starter);
  cli.options().Add("out", out);
  const GivenWords& given = cli.Parse({"report", "junit", "markdown", "db", "json"});

  if (writes_starter) return WriteStarter(cli, recipe);
  if (!given.operands.empty())
    throw InputError(
        "the gate takes no operand; --config names its settings, and those list its models");
  const std::filesystem::path folder =
      out.empty() ? std::filesystem::path(cli.database()).parent_path() / "gate"
                  : std::filesystem::path(out);
  for (const auto& [kind, name] :
       {std::pair("report", "report.html"), {"junit", "junit.xml"}, {"markdown", "summary.md"}}) {
    if (cli.reports()[kind].empty()) cli.reports()[kind] = folder / name;
  }
  GateRecord gate = RunGate(recipe, cli.database(), cli.host());
  Store store(cli.database());
  store.AddGate(gate);
  cli.Print(gate, SummarizeGate(gate, store, cli.hints(), cli.color()));
  const Id id = {Id::Kind::kGate, gate.id.value_or(0)};
  cli.WriteReports(store, id);
  cli.PrintText(Format("\nRecorded as {} in {}.\nWrote {}, {} and {}.\n", id.text(), cli.database(),
                       cli.reports()["report"], cli.reports()["junit"], cli.reports()["markdown"]));
  return StatusOfChecks(gate.checks);
}

}  // namespace difftest::harness
