#include "harness/results/hints.h"

#include <nlohmann/json.hpp>

#include "harness/base/text.h"
#include "harness/engines/live.h"
#include "harness/inputs/case_folder.h"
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
  command.insert(command.begin(), verb);
  return Portable(std::move(command));
}

Hint Hints::ForFinding(const StoredFinding& finding) const {
  const std::string id = std::to_string(finding.id);
  const std::filesystem::path model = finding.model;
  // A smaller model would have no expected outputs.
  if (finding.side != Side::kSubject || finding.op == "expected output" ||
      (IsCaseFolder(model.parent_path()) && model.stem() == "case"))
    return {"run that case again", Command({"replay", id})};
  if (!model.empty() && finding.reduced_from != finding.run)
    return {"shrink it to a small case", Command({"reduce", id})};
  // The gate cannot run a dump's engine on a case.
  if (IsDump(finding.subject)) return {"run that case again", Command({"replay", id})};
  return {"keep its case in the gate", Command({"add", id})};
}

std::optional<Hint> Hints::ForCheck(const Check& check, Store& store) const {
  if (check.passes() || check.status == Check::Status::kFixed) return std::nullopt;
  if (check.finding) return ForFinding(store.GetFinding(*check.finding));
  if (!check.run && !check.campaign) return std::nullopt;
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
  return (subject == "engine" ? "difftest's own engine" : subject) +
         (version.empty() ? "" : Format(" ({})", version));
}

}  // namespace difftest::harness
