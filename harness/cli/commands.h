#pragma once

#include "harness/cli/arguments.h"
#include "harness/cli/cli.h"
#include "harness/isolation.h"
#include "harness/judge/result.h"

namespace difftest::harness {

ExitStatus RunCommand(const Arguments& given, const Console& console);
ExitStatus FuzzCommand(const Arguments& arguments, const Console& console);
ExitStatus FaultsCommand(const Arguments& arguments, const Console& console);
ExitStatus InspectCommand(const Arguments& arguments, const Console& console);
ExitStatus BenchCommand(const Arguments& arguments, const Console& console);

// What a campaign starts its workers with. It takes the options of `fuzz`, and is not for users.
inline constexpr std::string_view kWorkerCommand = "fuzz-worker";
ExitStatus WorkerCommand(const Arguments& arguments, const Console& console);

inline constexpr Limits kCaseLimits = {.seconds = 5, .megabytes = 2048};

inline Limits LimitsOf(const Arguments& arguments, Limits usual) {
  return {arguments.timeout.value_or(usual.seconds), arguments.megabytes.value_or(usual.megabytes)};
}

ExitStatus StatusOf(Verdict verdict);

// Gives the status of `work`, or prints what it throws and gives the status of that.
ExitStatus Reporting(const Console& console, const std::function<ExitStatus()>& work);

void Warn(const Console& console, const std::vector<std::string>& warnings);

}  // namespace difftest::harness
