#pragma once

#include "harness/cli/commands.h"

// From what the store or a case folder keeps to the arguments that run it again. The options of
// `changes` take the place of its own.
namespace difftest::harness {

// Nothing for a path. A file named like an ID wins only if it is written as a path: ./3.
std::optional<Id> IdOrPath(const Arguments& arguments, std::string_view what);

// Its number, or null.
Json FirstFinding(const Json& run);

Arguments ArgumentsOfCase(const std::filesystem::path& folder, const std::string& subject,
                          const Arguments& changes);
Arguments ArgumentsOfRun(Store& store, const Json& run, const Arguments& changes);
// Its model, as it last ran; or its case, if it has one and that is wanted or there is nothing
// else.
Arguments ArgumentsOfFinding(Store& store, const Json& finding, const Arguments& changes,
                             bool prefers_case);

}  // namespace difftest::harness
