#pragma once

#include "harness/cli/commands.h"

namespace difftest::harness {

struct Command {
  std::string_view name;
  std::string_view operands;
  std::string_view summary;
  std::vector<std::string_view> options;
  ExitStatus (*run)(const Arguments&, const Console&);
  std::vector<std::string_view> examples;
};

const std::vector<Command>& Commands();

// Throws InputError, with a suggestion.
const Command& FindCommand(std::string_view name);

}  // namespace difftest::harness
