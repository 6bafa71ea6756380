#include "harness/cli/recall.h"

#include <algorithm>

#include "harness/campaign/record.h"
#include "harness/exec/trust.h"
#include "harness/files/case_folder.h"
#include "harness/subjects/live.h"
#include "harness/text.h"

namespace difftest::harness {
namespace {

std::vector<std::string> WordsForRun(const Arguments& changes) {
  std::vector<std::string_view> kept = RunRecipe();
  kept.insert(kept.end(), {"db", "report", "json"});
  return changes.Words(kept);
}

}  // namespace

std::optional<Id> IdOrPath(const Arguments& arguments, std::string_view what) {
  const std::optional<Id> id = Id::Parse(arguments.operand(what));
  if (id && id->kind != Id::Kind::kFinding && id->kind != Id::Kind::kRun) {
    throw InputError(Format("a {} is no single finding; `difftest show {}` lists its findings",
                            id->noun(), id->text()));
  }
  return id;
}

Json FirstFinding(const Json& run) {
  const Json& rows = run["ops"];
  const auto row =
      std::ranges::find_if(rows, [](const Json& x) { return !x["finding"].is_null(); });
  return row == rows.end() ? Json() : (*row)["finding"];
}

Arguments ArgumentsOfCase(const std::filesystem::path& folder, const std::string& subject,
                          const Arguments& changes) {
  std::vector<std::string> words = WordsForRun(changes);
  words.insert(words.begin(), AsOperand(folder));
  if (!changes.Has("subject")) CheckTrusted(subject);
  if (!changes.Has("subject") && subject != "engine")
    words.insert(
        words.end(),
        {"--subject", IsDump(subject) ? "dump:" + (folder / kValuesFile).string() : subject});
  return ArgumentsOf("run", words);
}

Arguments ArgumentsOfRun(Store& store, const Json& run, const Arguments& changes) {
  // A store is data, so it cannot bring an option that writes a file.
  const Arguments old = ParseArguments(Texts(run["command"]), RunRecipe());
  // Its paths are tried from here first, since a CI job's store is read in another checkout.
  std::error_code ignored;
  const std::filesystem::path base =
      std::filesystem::exists(old.operand(), ignored) ? "" : store.DirectoryOf(run["id"]);
  const auto rebased = [&](const std::string& path) {
    return std::filesystem::exists(base / path, ignored) ? (base / path).string() : path;
  };
  std::vector<std::string> words = {rebased(old.operand())};
  for (const auto& [name, value] : old.options) {
    const bool is_dumps = name == "names" || name == "channels-last";
    if (changes.Has(name) ||
        (changes.Has("subject") &&
         (is_dumps ? !IsDump(changes.subject) : name == "opset" && changes.subject != old.subject)))
      continue;
    if (name == "subject") CheckTrusted(value);
    words.push_back("--" + name);
    const size_t path = StartOfPathToRead(name, value);
    if (!value.empty())
      words.push_back(
          path == std::string::npos ? value : value.substr(0, path) + rebased(value.substr(path)));
  }
  std::ranges::copy(WordsForRun(changes), std::back_inserter(words));
  Arguments arguments = ArgumentsOf("run", words);
  if (!arguments.Has("threads"))
    arguments.engine.threads = std::clamp(run["threads"].get<int>(), 1, kMaxThreads);
  return arguments;
}

Arguments ArgumentsOfFinding(Store& store, const Json& finding, const Arguments& changes,
                             bool prefers_case) {
  if (HasCurrentCase(finding) && (finding["run"].is_null() || prefers_case))
    return ArgumentsOfCase(store.RestoreCase(finding["id"]), Text(finding["subject"]), changes);
  return ArgumentsOfRun(store, store.Get({Id::Kind::kRun, finding["run"]}), changes);
}

}  // namespace difftest::harness
