#pragma once

#include "harness/cli/arguments.h"
#include "harness/cli/cli.h"

namespace difftest::harness {

ExitStatus RunCommand(const Arguments& arguments, const Console& console);
ExitStatus InspectCommand(const Arguments& arguments, const Console& console);
ExitStatus BenchCommand(const Arguments& arguments, const Console& console);

void Warn(const Console& console, const std::vector<std::string>& warnings);

}  // namespace difftest::harness
