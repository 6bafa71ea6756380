// The commands that take a finding to a case in the gate: reduce, replay and add.

#include <algorithm>
#include <cctype>
#include <ostream>

#include "harness/campaign/record.h"
#include "harness/cli/model.h"
#include "harness/cli/summary.h"
#include "harness/exec/trust.h"
#include "harness/gate/config.h"
#include "harness/subjects/live.h"
#include "harness/text.h"
#include "ir/files/file.h"
#include "ir/read.h"

namespace difftest::harness {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

// A file of that name wins only if it is written as a path: ./3.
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

// A case folder, with the options that were given now.
Arguments ArgumentsOfCase(const fs::path& folder, const std::string& subject,
                          const Arguments& changes) {
  std::vector<std::string_view> kept = RunRecipe();
  kept.insert(kept.end(), {"db", "report", "json"});
  Words words = changes.Words(kept);
  words.insert(words.begin(), AsOperand(folder));
  if (!changes.Has("subject")) CheckTrusted(subject);
  if (!changes.Has("subject") && subject != "engine")
    words.insert(
        words.end(),
        {"--subject", IsDump(subject) ? "dump:" + (folder / kValuesFile).string() : subject});
  return ArgumentsOf("run", words);
}

// Its model, as it last ran; or its case, if it has one and that is wanted or there is nothing
// else.
Arguments ArgumentsOfFinding(Store& store, const Json& finding, const Arguments& changes,
                             bool prefers_case) {
  if (HasCurrentCase(finding) && (finding["run"].is_null() || prefers_case))
    return ArgumentsOfCase(store.RestoreCase(finding["id"]), Text(finding["subject"]), changes);
  return ArgumentsOfRun(store, store.Get({Id::Kind::kRun, finding["run"]}), changes);
}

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
  if (row["verdict"] == "diverge" && row["ratio"].is_null())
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

// "conv2d-narrow-operands".
std::string NameOf(const Json& finding) {
  const Json& row = finding["row"];
  const bool is_explained = !row.is_null() && !row["detail"]["explanation"].is_null();
  const std::string op = Text(finding["op"]);
  const std::string words =
      Format("{} {}", op.substr(op.starts_with("aten.") ? 5 : 0),
             Text(is_explained ? row["detail"]["explanation"]["kind"] : finding["kind"]));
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

ExitStatus ReplayCommand(const Arguments& arguments, const Console& console) {
  const std::optional<Id> id = IdOrPath(arguments, "ID or case");
  if (!id && !IsCaseFolder(arguments.operand()))
    throw InputError(arguments.operand(), "this is no ID, and no folder with a case.toml");
  if (!id) return RunCommand(ArgumentsOfCase(arguments.operand(), "engine", arguments), console);
  Arguments again;
  {
    Store store(ExistingStore(arguments));  // It cannot stay open across a fork.
    const Json record = store.Get(*id);
    again = id->kind == Id::Kind::kRun ? ArgumentsOfRun(store, record, arguments)
                                       : ArgumentsOfFinding(store, record, arguments, true);
  }
  return RunCommand(again, console);
}

ExitStatus AddCommand(const Arguments& arguments, const Console& console) {
  const std::optional<Id> id = IdOrPath(arguments, "ID or case");
  const Hints hints = HintsOf(arguments, console);
  std::string config = arguments.Has("config") ? arguments.Get("config") : kUsualConfig;
  std::string subject = "engine";
  std::string name;
  CaseFiles files;
  if (id) {
    Store store(ExistingStore(arguments), Access::kRead);
    const Json number =
        id->kind == Id::Kind::kRun ? FirstFinding(store.Get(*id)) : Json(id->number);
    if (number.is_null()) throw InputError(Format("nothing fails in {}", id->text()));
    const Json finding = store.Get({Id::Kind::kFinding, number});
    files = store.CaseOf(number);
    if (!HasCurrentCase(finding))
      throw InputError(Format("finding {} has no case yet; make one with `{}`", Text(number),
                              hints.Command({"reduce", Text(number)})));
    if (finding["side"] != "subject")
      throw InputError("this is a crash of LibTorch, so its case would judge nothing");
    if (arguments.Has("known") && finding["op"] == "function")
      Warn(console,
           {R"(a case does not cover a model's crash; that needs [[known]] with op = "function")"});
    if (arguments.Has("known") && IsDump(Text(finding["subject"])))
      throw InputError(Format(
          "the gate cannot run a dump's engine on a case; declare it as [[known]] with op = \"{}\"",
          Text(finding["op"])));
    name = NameOf(finding);
    subject = Text(finding["subject"]);
    // The gate that ran last is most likely the one that found it.
    const Json gates = store.List(Id::Kind::kGate, {.limit = 1});
    if (!arguments.Has("config") && !gates.empty() && Exists(Text(gates[0]["config"])))
      config = Text(gates[0]["config"]);
  } else {
    ReadProgram(ReadCaseFolder(arguments.operand()).program);  // A bad one would break the gate.
    files = ReadCaseFiles(arguments.operand());
    name = fs::weakly_canonical(arguments.operand()).filename();
    if (arguments.Has("known") && !ReadCaseFolder(arguments.operand()).known.empty())
      throw InputError(arguments.operand(), "this case is a known divergence already");
  }
  if (arguments.Has("known")) files = MarkedKnown(files, arguments.Get("known"));

  const GateConfig gate = ReadGateConfig(config);
  if (gate.folders.empty()) throw InputError(config, "its 'cases' names no folder to add cases to");
  const fs::path place =
      PlaceFor(files, gate.folders[0], arguments.Has("name") ? arguments.Get("name") : name,
               arguments.Has("name"));
  // If it is there already, it stays as known as it was, unless a reason is given.
  const bool is_new = !Exists(place) || arguments.Has("known");
  if (is_new) WriteCaseFolder(place, files);

  Words words = {"gate", "--only", place};
  if (config != kUsualConfig) words.insert(words.end(), {"--config", config});
  if (IsDump(subject)) {
    Warn(console, {Format("the gate runs its cases on {}, not on the engine that made the dump",
                          SubjectTitle(gate.subject))});
  } else if (id && subject != gate.subject) {
    words.insert(words.end(), {"--subject", subject});
  }
  const std::string text =
      Format("{} {}{}. Commit that folder.\n{}", is_new ? "Added" : "It is already there as",
             place.string(), arguments.Has("known") ? " as a known divergence" : "",
             ToText({{"see the gate check it", hints.Command(words)}}));
  const Json json = {{"format", 1}, {"case", place.string()}, {"config", config}};
  *console.out << (arguments.json ? Dump(json) : Printable(text));
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
