#pragma once

#include "harness/cli/arguments.h"
#include "harness/cli/cli.h"
#include "harness/isolation.h"
#include "harness/judge/result.h"
#include "harness/store/store.h"
#include "harness/subjects/subject.h"
#include "harness/triage/hints.h"

namespace difftest::harness {

ExitStatus RunCommand(const Arguments& arguments, const Console& console);
ExitStatus FuzzCommand(const Arguments& arguments, const Console& console);
ExitStatus GateCommand(const Arguments& arguments, const Console& console);
ExitStatus ListCommand(const Arguments& arguments, const Console& console);
ExitStatus ShowCommand(const Arguments& arguments, const Console& console);
ExitStatus DiffCommand(const Arguments& arguments, const Console& console);
ExitStatus ReduceCommand(const Arguments& arguments, const Console& console);
ExitStatus ReplayCommand(const Arguments& arguments, const Console& console);
ExitStatus AddCommand(const Arguments& arguments, const Console& console);
ExitStatus ReportCommand(const Arguments& arguments, const Console& console);
ExitStatus PruneCommand(const Arguments& arguments, const Console& console);
ExitStatus MergeCommand(const Arguments& arguments, const Console& console);
ExitStatus CompletionCommand(const Arguments& arguments, const Console& console);
ExitStatus FaultsCommand(const Arguments& arguments, const Console& console);
ExitStatus CompareCommand(const Arguments& arguments, const Console& console);
ExitStatus InspectCommand(const Arguments& arguments, const Console& console);
ExitStatus OpsCommand(const Arguments& arguments, const Console& console);
ExitStatus ExportCommand(const Arguments& arguments, const Console& console);
ExitStatus BenchCommand(const Arguments& arguments, const Console& console);

// What a campaign starts its workers with. It takes the options of `fuzz`, and is not for users.
inline constexpr std::string_view kWorkerCommand = "fuzz-worker";
ExitStatus WorkerCommand(const Arguments& arguments, const Console& console);

inline constexpr Limits kCaseLimits = {.seconds = 5, .megabytes = 2048};

inline Limits LimitsOf(const Arguments& arguments, const Subject& subject, Limits usual) {
  return {arguments.timeout.value_or(std::max(usual.seconds, subject.least_timeout())),
          arguments.megabytes.value_or(usual.megabytes)};
}

// The options that say what a run is, and so repeat it.
const std::vector<std::string_view>& RunRecipe();

// What `difftest COMMAND WORDS...` would be given.
Arguments ArgumentsOf(std::string_view command, const std::vector<std::string>& words);

// Runs a campaign. Its findings are recorded, and its end is for the caller to record. One that
// stands alone, and is no part of a gate, can be resumed and split into shards.
Json Fuzz(const Arguments& arguments, const Console& console, bool stands_alone);
// Those of the ops that a campaign is to try which its subject does not have.
std::vector<std::string> LackingOps(const Arguments& arguments);

// The path of a store that is there, for the commands that only make sense with one.
std::string ExistingStore(const Arguments& arguments);
// Throws InputError.
Id IdOf(const std::string& text);
Id GivenOrLatestId(const Arguments& arguments, Store& store);

// Writes the reports for which `paths` has a file, by the option that names it.
void WriteReports(Store& store, Id id, const Hints& hints,
                  const std::map<std::string, std::string>& paths);
// Those that the options name.
std::map<std::string, std::string> ReportPaths(const Arguments& arguments);

inline Hints HintsOf(const Arguments& arguments, const Console& console) {
  return {console.program, arguments.Get("db")};
}

ExitStatus StatusOf(const Json& verdict);

void Warn(const Console& console, const std::vector<std::string>& warnings);

}  // namespace difftest::harness
