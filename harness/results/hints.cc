#include "harness/results/hints.h"

#include <nlohmann/json.hpp>

#include "harness/base/text.h"
#include "harness/engines/live.h"
#include "harness/inputs/case_folder.h"
#include "harness/inputs/recording.h"
#include "ir/format.h"

namespace difftest::harness {

std::string Hints::Command(std::vector<std::string> words) const {
  if (!database_.empty()) words.insert(words.end(), {"--db", database_});
  return Portable(std::move(words));
}

std::string Hints::Portable(std::vector<std::string> words) const {
  words.insert(words.begin(), program_);
  return ShellCommand(words);
}

std::string Hints::Repeat(const std::string& verb, std::vector<std::string> command) const {
  if (verb == "run" && command.empty()) return "";
  command.insert(command.begin(), verb);
  return Portable(std::move(command));
}

std::optional<Hint> Hints::ForFinding(const StoredFinding& finding) const {
  const std::string id = std::to_string(finding.id);
  const std::filesystem::path model = finding.model;
  if (IsRecorded(finding.subject) && !IsCaseFolder(model.parent_path())) {
    if (!finding.has_current_case()) return std::nullopt;
    return Hint{"judge its case again", Command({"replay", id})};
  }
  // A smaller model would have no expected outputs, and no source.
  if (finding.side != Side::kSubject || finding.op == "expected output" ||
      finding.op == kConversionRow || (IsCaseFolder(model.parent_path()) && model.stem() == "case"))
    return Hint{"run that case again", Command({"replay", id})};
  if (!model.empty() && finding.reduced_from != finding.run)
    return Hint{"shrink it to a small case", Command({"reduce", id})};
  // The gate cannot run a dump's engine on a case.
  if (IsDump(finding.subject)) return Hint{"run that case again", Command({"replay", id})};
  return Hint{"keep its case in the gate", Command({"add", id})};
}

std::optional<Hint> Hints::ForCheck(const Check& check, Store& store) const {
  if (check.passes() || check.status == Check::Status::kFixed) return std::nullopt;
  if (check.finding) return ForFinding(store.GetFinding(*check.finding));
  if ((!check.run && !check.campaign) || check.kind == "test") return std::nullopt;
  const Id id =
      check.run ? Id{Id::Kind::kRun, *check.run} : Id{Id::Kind::kCampaign, *check.campaign};
  return Hint{Format("see the {}", id.noun()), Command({"show", id.text()})};
}

std::string ToText(const std::vector<Hint>& hints) {
  std::string text;
  for (const auto& [purpose, command] : hints) text += Format("To {}:\n  {}\n", purpose, command);
  return text;
}

std::string SubjectTitle(const std::string& subject, const std::string& version) {
  const std::string name = subject.substr(IsRecorded(subject) ? kPythonPrefix.size() : 0);
  return (subject == "engine" ? "difftest's own engine" : name) +
         (version.empty() ? "" : Format(" ({})", version));
}

}  // namespace difftest::harness
