#include <algorithm>
#include <ostream>

#include "harness/campaign/record.h"
#include "harness/cli/model.h"
#include "harness/cli/recall.h"
#include "harness/cli/summary.h"
#include "harness/text.h"
#include "ir/files/file.h"

namespace difftest::harness {
namespace {

namespace fs = std::filesystem;

// The id of the finding to reduce. A model is judged first, and may have none.
Json FindingToReduce(const Arguments& arguments, const Console& console) {
  if (const std::optional<Id> id = IdOrPath(arguments, "ID or model")) {
    return id->kind == Id::Kind::kRun ? FirstFinding(Store(ExistingStore(arguments)).Get(*id))
                                      : Json(id->number);
  }
  Json run = Model(arguments, console).Judge(false);
  Store(arguments.database).AddRun(run);
  return FirstFinding(run);
}

Quarry QuarryOf(Store& store, const Json& finding) {
  Quarry quarry = {finding["kind"] == "crash" ? "" : Text(finding["op"]), Text(finding["kind"])};
  if (finding["side"] != "subject")
    throw UnsupportedError("this is a crash of LibTorch, and as small as it could be made");
  if (finding["run"].is_null()) return quarry;
  const Json rows = store.Get({Id::Kind::kRun, finding["run"]})["ops"];
  const Json& row =
      *std::ranges::find_if(rows, [&](const Json& x) { return x["finding"] == finding["id"]; });
  if (MissesStatedValue(row))
    throw UnsupportedError(
        "this result misses only the value that its case states, and a smaller case would state "
        "none");
  quarry.value = Text(row["value"]);
  return quarry;
}

std::string DescribeCase(const Finding& finding) {
  const Json json = ToJson(finding);
  std::string text = Format("Finding {} is reduced to {} and {}: {}\n{}{}\n", finding.id,
                            Count(finding.ops, "op"), Count(finding.elements, "element"),
                            TitleOf(json), CauseLines(json["cause"]), WorstLine(json["row"]));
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

}  // namespace

ExitStatus ReduceCommand(const Arguments& arguments, const Console& console) {
  constexpr double kUsualSeconds = 60;
  const fs::path out = arguments.Get("out");
  const Json id = FindingToReduce(arguments, console);
  if (id.is_null())
    throw UnsupportedError(
        Format("nothing fails in {}, so there is nothing to reduce", arguments.operand()));
  Json old;
  Arguments source;
  Quarry quarry;
  {
    Store store(ExistingStore(arguments));  // It cannot stay open across a fork.
    old = store.Get({Id::Kind::kFinding, id});
    source = ArgumentsOfFinding(store, old, arguments, false);
    if (Exists(out) && !fs::is_empty(out) &&
        (old["case"].is_null() || ReadCaseFiles(out) != store.CaseOf(id)))
      throw InputError(out.string(),
                       "it holds something other than this finding's case, and is left as it is");
    quarry = QuarryOf(store, old);
  }
  if (source.subject != Text(old["subject"]) && arguments.Has("subject"))
    throw InputError(Format("finding {} is of {}; to reduce for another subject, give the model",
                            Text(id), Text(old["subject"])));

  std::optional<Finding> finding =
      Model(source, console)
          .Reduce(quarry, arguments.Has("seconds") ? arguments.seconds : kUsualSeconds);
  if (!finding)
    throw UnsupportedError(Format("finding {} no longer shows in {}", Text(id), source.operand()));
  finding->id = id;
  Store store(arguments.database);
  // A shorter try must not cost the smaller case that an earlier one made.
  if (!old["case"].is_null() && old["reduced_from"] == old["run"] &&
      std::pair<int64_t, int64_t>(old["ops"], old["elements"]) <
          std::pair(finding->ops, finding->elements)) {
    finding->row = Text(old["row"]);
    finding->cause = Text(old["row"].is_null() ? old["cause"] : old["row"]["cause"]);
    finding->ops = old["ops"];
    finding->elements = old["elements"];
    finding->files = store.CaseOf(id);
  }
  store.KeepReduced(*finding, old["run"].is_null() ? 0 : old["run"].get<int64_t>());
  if (!out.empty()) WriteCaseFolder(finding->folder = out, finding->files);

  const Hints hints = HintsOf(arguments, console);
  std::vector<Hint> next = {{"run it again", hints.Command({"replay", Text(id)})},
                            {"keep it in the gate", hints.Command({"add", Text(id)})}};
  if (finding->files.contains(kValuesFile)) {
    next[1] = {Format("judge your engine on it, once you have saved its '{}' as YOURS",
                      Text(ParseJson(finding->row)["value"])),
               hints.Command({"replay", Text(id), "--subject", "dump:YOURS"})};
  }
  *console.out << (arguments.json ? Dump(ToJson(*finding))
                                  : Printable(DescribeCase(*finding) + ToText(next)));
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
