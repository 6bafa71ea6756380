#include "harness/base/text.h"
#include "harness/cli/command_table.h"
#include "harness/cli/recall.h"
#include "harness/cli/summary.h"
#include "harness/runs/model.h"
#include "ir/files/file.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

WantedFailure WantedFailureOf(Store& store, const StoredFinding& finding) {
  if (finding.side != Side::kSubject)
    throw UnsupportedError("this is a crash of LibTorch, and as small as it could be made");
  WantedFailure wanted = {finding.kind == Symptom::kCrash ? "" : finding.op, finding.kind};
  if (!finding.run) return wanted;
  const OpResult row = *store.GetRun(*finding.run).FindRow(finding.id);
  if (MissesStatedValue(row))
    throw UnsupportedError(
        "this result misses only the value that its case states, and a smaller case would state "
        "none");
  wanted.value = row.value;
  return wanted;
}

std::string DescribeCase(const Finding& finding) {
  std::string text = Format("Finding {} is reduced to {} and {}: {}\n{}{}\n", finding.id,
                            Count(finding.ops, "op"), Count(finding.elements, "element"),
                            finding.Title(), CauseLines(finding.cause), WorstLine(finding.row));
  const bool is_onnx = finding.op.starts_with("onnx.");
  const std::map<std::string, std::string> purposes = {
      {"case.toml", "its settings"},
      {"inputs.safetensors", "its inputs"},
      {kScriptFile,
       Format("the same in {} alone, for a bug report", is_onnx ? "ONNX Runtime" : "PyTorch")},
      {kValuesFile, "what the dump held"},
      {kOnnxFile,
       is_onnx ? "the program as an ONNX file" : "the program as ONNX Runtime was given it"}};
  text += finding.folder + "/\n";
  for (const auto& [name, contents] : finding.files)
    text +=
        Format("  {:20}{}\n", name, purposes.contains(name) ? purposes.at(name) : "the program");
  return text + "\n";
}

// A model is judged first, and may have none.
std::optional<int64_t> FindingToReduce(Invocation& cli, RunRecipe& recipe) {
  if (const std::optional<Id> id = IdOrPath(cli.given(), "ID or model")) {
    Store store = cli.ExistingStore(Access::kWrite);
    return FindingOf(store, *id);
  }
  recipe.model = cli.given().operand();
  RunRecord run = Model(recipe, cli.host()).Judge();
  Store(cli.database()).AddRun(run);
  return run.FindRow() == nullptr ? std::nullopt : run.FindRow()->finding;
}

void KeepCase(Finding& finding, const StoredFinding& old, const std::string& database) {
  finding.id = old.id;
  // A shorter try must not cost the smaller case that an earlier one made.
  if (old.reduced_from == old.run && old.IsSmallerThan(finding)) {
    std::tie(finding.row, finding.ops, finding.elements, finding.files) =
        std::tie(old.row, old.ops, old.elements, old.files);
    finding.cause = old.row ? old.row->cause : old.cause;
  }
  Store(database).KeepReduced(finding, old.run.value_or(0));
}

std::vector<Hint> NextSteps(const Finding& finding, const Hints& hints) {
  const std::string id = std::to_string(finding.id);
  std::vector<Hint> next = {{"run it again", hints.Command({"replay", id})},
                            {"keep it in the gate", hints.Command({"add", id})}};
  if (finding.files.contains(kValuesFile) && finding.row) {
    next[1] = {Format("judge your engine on it, once you have saved its '{}' as YOURS",
                      finding.row->value),
               hints.Command({"replay", id, "--subject", "dump:YOURS"})};
  }
  return next;
}

}  // namespace

ExitStatus ReduceCommand(Invocation& cli) {
  RunRecipe recipe;
  std::optional<double> seconds;
  std::string out;
  recipe.ListOptions(cli.options());
  cli.options().Add("seconds", seconds, 0, kMostSeconds);
  cli.options().Add("out", out);
  const GivenWords& given = cli.Parse({"db", "json"});

  constexpr double kUsualSeconds = 60;
  const std::optional<int64_t> id = FindingToReduce(cli, recipe);
  if (!id)
    throw UnsupportedError(
        Format("nothing fails in {}, so there is nothing to reduce", given.operand()));
  StoredFinding old;
  RunRecipe source;
  WantedFailure wanted;
  {
    Store store = cli.ExistingStore(Access::kWrite);  // It cannot stay open across a fork.
    old = store.GetFinding(*id);
    old.files = store.CaseOf(*id);
    source = RecipeOfFinding(store, old, recipe, false);
    wanted = WantedFailureOf(store, old);
  }
  if (Exists(out) && !std::filesystem::is_empty(out) &&
      (old.files.empty() || ReadCaseFiles(out) != old.files))
    throw InputError(out,
                     "it holds something other than this finding's case, and is left as it is");
  if (given.Has("subject") && source.subject.name() != old.subject)
    throw InputError(Format("finding {} is of {}; to reduce for another subject, give the model",
                            *id, old.subject));
  std::optional<Finding> finding =
      Model(source, cli.host()).Reduce(wanted, seconds.value_or(kUsualSeconds));
  if (!finding)
    throw UnsupportedError(Format("finding {} no longer shows in {}", *id, source.model));
  KeepCase(*finding, old, cli.database());
  if (!out.empty()) WriteCaseFolder(finding->folder = out, finding->files);
  cli.Print(*finding, Printable(DescribeCase(*finding) + ToText(NextSteps(*finding, cli.hints()))));
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
