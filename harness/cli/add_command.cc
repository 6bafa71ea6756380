#include <cctype>

#include "harness/base/text.h"
#include "harness/cli/command_table.h"
#include "harness/cli/recall.h"
#include "harness/engines/live.h"
#include "harness/results/gate/config.h"
#include "harness/runs/campaign/finding.h"
#include "harness/runs/model.h"
#include "ir/files/file.h"
#include "ir/format.h"
#include "ir/read.h"

namespace difftest::harness {
namespace {

namespace fs = std::filesystem;

// "conv2d-narrow-operands".
std::string FolderNameOf(const Finding& finding) {
  const std::string explanation = ExplanationOf(finding.row);
  const std::string words =
      Format("{} {}", finding.op.substr(finding.op.starts_with("aten.") ? 5 : 0),
             explanation.empty() ? Name(finding.kind) : explanation);
  std::string name;
  for (const unsigned char c : words) {
    if (std::isalnum(c) != 0) name += static_cast<char>(std::tolower(c));
    if (std::isalnum(c) == 0 && !name.empty() && !name.ends_with('-')) name += '-';
  }
  return name;
}

// Where the case goes: never over another.
fs::path PlaceFor(const CaseFiles& files, const fs::path& corpus, const std::string& name,
                  bool is_chosen) {
  if (name.find('/') != std::string::npos || name.starts_with('.'))
    throw InputError(Format("--name needs a plain name for a folder, not '{}'", name));
  for (int number = 1;; ++number) {
    const fs::path place = corpus / (number == 1 ? name : Format("{}-{}", name, number));
    if (!Exists(place) || MarkedKnown(ReadCaseFiles(place), "") == MarkedKnown(files, ""))
      return place;
    if (is_chosen) throw InputError(place.string(), "another case is there; choose another --name");
  }
}

// That of its case, or of the model's op that the case was cut from, if that is larger.
std::optional<double> SizeOfFinding(Store& store, const StoredFinding& finding) {
  if (finding.kind != Symptom::kValues || !finding.row) return std::nullopt;
  const RunRecord run = finding.run ? store.GetRun(*finding.run) : RunRecord();
  const OpResult* row = run.FindRow(finding.id);
  return std::max(ErrorSize(finding.row), row == nullptr ? 0 : ErrorSize(*row));
}

struct CaseToAdd {
  std::string name;
  CaseFiles files;
  std::string subject = {};  // That it is a finding of.
  std::optional<double> size = {};
};

// It sets `config` to the last gate's, unless that option is given.
CaseToAdd FromStore(Invocation& cli, Id id, const std::string& known, std::string& config) {
  Store store = cli.ExistingStore(Access::kRead);
  const std::optional<int64_t> number = FindingOf(store, id);
  if (!number) throw InputError(Format("nothing fails in {}", id.text()));
  const StoredFinding finding = store.GetFinding(*number);
  if (!finding.has_current_case())
    throw InputError(Format("finding {} has no case yet; make one with `{}`", *number,
                            cli.hints().Command({"reduce", std::to_string(*number)})));
  if (finding.side != Side::kSubject)
    throw InputError("this is a crash of LibTorch, so its case would judge nothing");
  if (!known.empty() && finding.op == "function")
    cli.Warn(R"(a case does not cover a model's crash; that needs [[known]] with op = "function")");
  if (!known.empty() && IsDump(finding.subject))
    throw InputError(Format(
        "the gate cannot run a dump's engine on a case; declare it as [[known]] with op = \"{}\"",
        finding.op));
  // The gate that ran last is most likely the one that found it.
  for (const Json& gate : store.List(Id::Kind::kGate, {.limit = 1})) {
    if (!cli.given().Has("config") && Exists(Text(gate["config"]))) config = Text(gate["config"]);
  }
  return {FolderNameOf(finding), store.CaseOf(*number), finding.subject,
          SizeOfFinding(store, finding)};
}

CaseToAdd FromFolder(const std::string& path, const std::string& known) {
  const CaseFolder folder = ReadCaseFolder(path);
  ReadProgram(folder.program);  // A bad one would break the gate.
  if (!known.empty() && !folder.known.empty())
    throw InputError(path, "this case is a known divergence already");
  return {fs::weakly_canonical(path).filename(), ReadCaseFiles(path)};
}

// A case that has none on record is run as the gate would run it.
std::optional<double> SizeOfCase(const std::string& folder, const std::string& subject,
                                 const std::string& config, const Host& host) {
  const CaseFailure failure = ReadCaseFolder(folder).failure;
  if (failure.size || (!failure.kind.empty() && failure.kind != "values")) return failure.size;
  RunRecipe recipe;
  recipe.model = folder;
  if (subject != "engine") recipe.subject.given_name = subject;
  recipe.subject.config = config;
  std::optional<double> size;
  for (const OpResult& row : Model(recipe, host).Judge().ops) {
    if (Fails(row.verdict)) size = std::max(size.value_or(0), ErrorSize(row));
  }
  if (!size)
    host.warn(Format("the case does not fail on {}, so it gets no size, and covers nothing gross",
                     SubjectTitle(subject)));
  return size;
}

}  // namespace

ExitStatus AddCommand(Invocation& cli) {
  std::string config = kUsualConfig;
  std::string name;
  std::string known;
  cli.options().Add("config", config);
  cli.options().Add("name", name);
  cli.options().Add("known", known);
  const GivenWords& given = cli.Parse({"db", "json"});

  const std::optional<Id> id = IdOrPath(given, "ID or case");
  CaseToAdd c = id ? FromStore(cli, *id, known, config) : FromFolder(given.operand(), known);
  const GateConfig gate = ReadGateConfig(config);
  if (gate.folders.empty()) throw InputError(config, "its 'cases' names no folder to add cases to");
  if (!known.empty()) {
    if (!id) c.size = SizeOfCase(given.operand(), gate.subject, config, cli.host());
    c.files = MarkedKnown(c.files, known, c.size);
  }
  const fs::path place =
      PlaceFor(c.files, gate.folders[0], name.empty() ? c.name : name, !name.empty());
  // If it is there already, it stays as known as it was, unless a reason is given.
  const bool is_new = !Exists(place) || !known.empty();
  if (is_new) WriteCaseFolder(place, c.files);

  Words words = {"gate", "--only", place};
  if (config != kUsualConfig) words.insert(words.end(), {"--config", config});
  if (IsDump(c.subject)) {
    cli.Warn(Format("the gate runs its cases on {}, not on the engine that made the dump",
                    SubjectTitle(gate.subject)));
  } else if (id && c.subject != gate.subject) {
    words.insert(words.end(), {"--subject", c.subject});
  }
  std::string as_known = known.empty() ? "" : " as a known divergence";
  if (!known.empty() && c.size) as_known += Format(" of size {:.3g}", *c.size);
  cli.Print(Json{{"format", 1}, {"case", place.string()}, {"config", config}},
            Printable(Format("{} {}{}. Commit that folder.\n{}",
                             is_new ? "Added" : "It is already there as", place.string(), as_known,
                             ToText({{"see the gate check it", cli.hints().Command(words)}}))));
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
