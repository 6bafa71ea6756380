#pragma once

#include "harness/cli/command.h"

namespace difftest::harness {

struct CommandEntry {
  std::string_view name;
  std::string_view operands;
  std::string_view summary;
  ExitStatus (*run)(Invocation&);
  std::vector<std::string_view> examples;

  OptionHelp Options() const;
};

const std::vector<CommandEntry>& Commands();

// Throws InputError, with a suggestion.
const CommandEntry& FindCommand(std::string_view name);

// Each is in the file of its name, but `replay` is with `run`, and a campaign's worker with `fuzz`.
ExitStatus AddCommand(Invocation& cli);
ExitStatus BenchCommand(Invocation& cli);
ExitStatus CompareCommand(Invocation& cli);
ExitStatus CompletionCommand(Invocation& cli);
ExitStatus DiffCommand(Invocation& cli);
ExitStatus ExportCommand(Invocation& cli);
ExitStatus FaultsCommand(Invocation& cli);
ExitStatus FuzzCommand(Invocation& cli);
ExitStatus GateCommand(Invocation& cli);
ExitStatus InspectCommand(Invocation& cli);
ExitStatus ListCommand(Invocation& cli);
ExitStatus MergeCommand(Invocation& cli);
ExitStatus OpsCommand(Invocation& cli);
ExitStatus PruneCommand(Invocation& cli);
ExitStatus PythonCommand(Invocation& cli);
ExitStatus ReduceCommand(Invocation& cli);
ExitStatus ReplayCommand(Invocation& cli);
ExitStatus ReportCommand(Invocation& cli);
ExitStatus RunCommand(Invocation& cli);
ExitStatus ShowCommand(Invocation& cli);
ExitStatus WorkerCommand(Invocation& cli);

}  // namespace difftest::harness
