#pragma once

#include "harness/cli/option_parser.h"
#include "harness/results/store/store.h"
#include "harness/runs/recipe.h"

// From what the store or a case folder keeps to the recipe that runs it again. The options of
// `changes` take the place of its own.
namespace difftest::harness {

// Nothing for a path. A file named like an ID wins only if it is written as a path: ./3.
std::optional<Id> IdOrPath(const GivenWords& given, std::string_view what);

// The number of that finding, or of that run's first. Nothing if the run has none.
std::optional<int64_t> FindingOf(Store& store, Id id);

RunRecipe RecipeOfCase(const std::filesystem::path& folder, const std::string& subject,
                       RunRecipe changes);
RunRecipe RecipeOfRun(Store& store, const RunRecord& run, RunRecipe changes);

// Its model, as it last ran; or its case, if it has one and that is wanted or there is nothing
// else.
RunRecipe RecipeOfFinding(Store& store, const StoredFinding& finding, const RunRecipe& changes,
                          bool prefers_case);

}  // namespace difftest::harness
