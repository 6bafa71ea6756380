#pragma once

#include "harness/cli/command.h"

namespace difftest::harness {

struct CommandEntry {
  std::string_view name;
  std::string_view operands;
  std::string_view summary;
  std::unique_ptr<Command> (*make)();
  std::vector<std::string_view> examples;

  Words OptionNames() const;
};

const std::vector<CommandEntry>& Commands();

// Throws InputError, with a suggestion.
const CommandEntry& FindCommand(std::string_view name);

// Each is in the file of its name. A campaign's worker is in that of `fuzz`.
std::unique_ptr<Command> NewAddCommand();
std::unique_ptr<Command> NewBenchCommand();
std::unique_ptr<Command> NewCompareCommand();
std::unique_ptr<Command> NewCompletionCommand();
std::unique_ptr<Command> NewDiffCommand();
std::unique_ptr<Command> NewExportCommand();
std::unique_ptr<Command> NewFaultsCommand();
std::unique_ptr<Command> NewFuzzCommand();
std::unique_ptr<Command> NewGateCommand();
std::unique_ptr<Command> NewInspectCommand();
std::unique_ptr<Command> NewListCommand();
std::unique_ptr<Command> NewMergeCommand();
std::unique_ptr<Command> NewOpsCommand();
std::unique_ptr<Command> NewPruneCommand();
std::unique_ptr<Command> NewReduceCommand();
std::unique_ptr<Command> NewReplayCommand();
std::unique_ptr<Command> NewReportCommand();
std::unique_ptr<Command> NewRunCommand();
std::unique_ptr<Command> NewShowCommand();
std::unique_ptr<Command> NewWorkerCommand();

}  // namespace difftest::harness
