#include "harness/cli/recall.h"

#include <algorithm>

#include "harness/cli/options.h"
#include "harness/engines/live.h"
#include "harness/inputs/recording.h"
#include "ir/files/file.h"
#include "ir/format.h"

namespace difftest::harness {

std::optional<Id> IdOrPath(const GivenWords& given, std::string_view what) {
  const std::optional<Id> id = Id::Parse(given.operand(what));
  if (id && id->kind != Id::Kind::kFinding && id->kind != Id::Kind::kRun) {
    throw InputError(Format("a {} is no single finding; `difftest show {}` lists its findings",
                            id->noun(), id->text()));
  }
  return id;
}

std::optional<int64_t> FindingOf(Store& store, Id id) {
  if (id.kind != Id::Kind::kRun) return id.number;
  const RunRecord run = store.GetRun(id.number);
  return run.FindRow() == nullptr ? std::nullopt : run.FindRow()->finding;
}

RunRecipe RecipeOfCase(const std::filesystem::path& folder, const std::string& subject,
                       RunRecipe changes) {
  changes.model = folder;
  if (!changes.subject.given_name.empty() || subject == "engine" ||
      (IsRecorded(subject) && IsRecordedCase(folder)))
    return changes;
  CheckTrusted(subject);
  changes.subject.given_name =
      IsDump(subject) || IsRecorded(subject) ? "dump:" + (folder / kValuesFile).string() : subject;
  return changes;
}

RunRecipe RecipeOfRun(Store& store, const RunRecord& run, RunRecipe changes) {
  if (run.command.empty())
    throw UnsupportedError(
        "this run was made from Python, and only a finding keeps its case; `result.save` writes "
        "any");
  // A store is data, and a recipe has no option that writes a file.
  RunRecipe recipe;
  OptionList options;
  recipe.ListOptions(options);
  GivenWords old = ParseOptions(options, run.command);
  // Its paths are tried from here first, since a CI job's store is read in another checkout.
  const std::filesystem::path base =
      Exists(old.operand()) ? "" : store.DirectoryOf(run.id.value_or(0));
  const auto rebased = [&](const std::string& path) {
    return Exists(base / path) ? (base / path).string() : path;
  };
  recipe.model = rebased(old.operand());
  for (auto& [name, value] : old.options) {
    if (const size_t path = StartOfPathToRead(name, value); path != std::string::npos)
      value = value.substr(0, path) + rebased(value.substr(path));
  }
  ParseOptions(options, old.AsWords());

  const std::string& subject = changes.subject.given_name;
  if (subject.empty()) CheckTrusted(recipe.subject.name());
  if (!subject.empty() && subject != recipe.subject.name()) recipe.subject.opset.reset();
  if (!subject.empty() && IsOurs(subject) != IsOurs(recipe.subject.name())) {
    recipe.subject.simd.clear();
    recipe.subject.disabled_passes.clear();
  }
  if (!subject.empty() && !IsDump(subject))
    std::tie(recipe.names, recipe.is_channels_last) = std::pair("", false);
  OptionList changed;
  changes.ListOptions(changed);
  ParseOptions(options, changed.AsWords());
  if (!recipe.subject.threads) recipe.subject.threads = std::clamp(run.threads, 1, kMaxThreads);
  return recipe;
}

RunRecipe RecipeOfFinding(Store& store, const StoredFinding& finding, const RunRecipe& changes,
                          bool prefers_case) {
  if (finding.has_current_case() && (!finding.run || prefers_case || IsRecorded(finding.subject)))
    return RecipeOfCase(store.RestoreCase(finding.id), finding.subject, changes);
  return RecipeOfRun(store, store.GetRun(finding.run.value_or(0)), changes);
}

}  // namespace difftest::harness
