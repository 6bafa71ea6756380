#include "harness/triage/hints.h"

#include <nlohmann/json.hpp>

#include "harness/files/case_folder.h"
#include "harness/subjects/live.h"
#include "harness/text.h"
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

std::string Hints::Repeat(const std::string& verb, const Json& record) const {
  std::vector<std::string> words = Texts(record["command"]);
  words.insert(words.begin(), verb);
  return Portable(words);
}

Hint Hints::ForFinding(const Json& finding) const {
  const std::string id = Text(finding["id"]);
  const std::filesystem::path model = Text(finding["model"]);
  // A smaller model would have no expected outputs.
  if (finding["side"] != "subject" || finding["op"] == "expected output" ||
      (IsCaseFolder(model.parent_path()) && model.stem() == "case"))
    return {"run that case again", Command({"replay", id})};
  if (!model.empty() && finding["reduced_from"] != finding["run"])
    return {"shrink it to a small case", Command({"reduce", id})};
  // The gate cannot run a dump's engine on a case.
  if (IsDump(Text(finding["subject"]))) return {"run that case again", Command({"replay", id})};
  return {"keep its case in the gate", Command({"add", id})};
}

std::string ToText(const std::vector<Hint>& hints) {
  std::string text;
  for (const auto& [purpose, command] : hints) text += Format("To {}:\n  {}\n", purpose, command);
  return text;
}

bool HasCurrentCase(const Json& finding) {
  if (finding["case"].is_null()) return false;
  if (finding["run"].is_null() || finding["reduced_from"] == finding["run"] ||
      finding["row"].is_null())
    return true;
  const Json& explanation = finding["row"]["detail"]["explanation"];
  return explanation.is_null() || Text(finding["cause"]).starts_with(Text(explanation["text"]));
}

std::string TitleOf(const Json& finding) {
  std::string what = finding["kind"] == "crash" ? "a crash" : "wrong " + Text(finding["kind"]);
  if (Text(finding["cause"]).starts_with("it ran for more")) what = "a hang";
  if (finding["side"] != "subject") what += " of LibTorch";
  if (finding["op"] == "function") return what;
  const std::string dtype = Text(finding["dtype"]);
  return Format("{}: {}{}{}", Text(finding["op"]), what, dtype.empty() ? "" : " in " + dtype,
                finding["attributes"].empty() ? "" : " with " + Join(Texts(finding["attributes"])));
}

std::string SubjectTitle(const std::string& subject) {
  return subject == "engine" ? "difftest's own engine" : subject;
}

std::string SubjectOf(const Json& record) {
  const std::string version = Text(record.value("subject_version", Json()));
  return SubjectTitle(Text(record["subject"])) + (version.empty() ? "" : Format(" ({})", version));
}

}  // namespace difftest::harness
