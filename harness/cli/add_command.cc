#include <algorithm>
#include <cctype>
#include <ostream>

#include "harness/campaign/error_size.h"
#include "harness/campaign/record.h"
#include "harness/cli/model.h"
#include "harness/cli/recall.h"
#include "harness/gate/config.h"
#include "harness/subjects/live.h"
#include "harness/text.h"
#include "ir/files/file.h"
#include "ir/read.h"

namespace difftest::harness {
namespace {

namespace fs = std::filesystem;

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

// That of its case, or of the model's op that the case was cut from, if that is larger.
std::optional<double> SizeOfFinding(Store& store, const Json& finding) {
  if (finding["kind"] != "values" || finding["row"].is_null()) return std::nullopt;
  const double size = ErrorSize(finding["row"]);
  if (finding["run"].is_null()) return size;
  const Json rows = store.Get({Id::Kind::kRun, finding["run"]})["ops"];
  const auto row =
      std::ranges::find_if(rows, [&](const Json& x) { return x["finding"] == finding["id"]; });
  return row == rows.end() ? size : std::max(size, ErrorSize(*row));
}

// A case that has none on record is run as the gate would run it.
std::optional<double> SizeOfCase(const std::string& folder, const std::string& config,
                                 const std::string& subject, const Console& console) {
  const CaseFailure failure = ReadCaseFolder(folder).failure;
  if (failure.size || (!failure.kind.empty() && failure.kind != "values")) return failure.size;
  const Json run =
      Model(ArgumentsOf("run", {AsOperand(folder), "--subject", subject, "--config", config}),
            console)
          .Judge(false);
  std::optional<double> size;
  for (const Json& row : run["ops"]) {
    if (IsFailure(row["verdict"])) size = std::max(size.value_or(0), ErrorSize(row));
  }
  if (!size) {
    Warn(console, {Format("the case does not fail on {}, so it gets no size, and covers nothing "
                          "gross",
                          SubjectTitle(subject))});
  }
  return size;
}

}  // namespace

ExitStatus AddCommand(const Arguments& arguments, const Console& console) {
  const std::optional<Id> id = IdOrPath(arguments, "ID or case");
  const Hints hints = HintsOf(arguments, console);
  std::string config = arguments.Has("config") ? arguments.Get("config") : kUsualConfig;
  std::string subject = "engine";
  std::string name;
  CaseFiles files;
  std::optional<double> size;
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
    size = SizeOfFinding(store, finding);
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

  const GateConfig gate = ReadGateConfig(config);
  if (gate.folders.empty()) throw InputError(config, "its 'cases' names no folder to add cases to");
  if (arguments.Has("known")) {
    if (!id) size = SizeOfCase(arguments.operand(), config, gate.subject, console);
    files = MarkedKnown(files, arguments.Get("known"), size);
  }
  const fs::path place =
      PlaceFor(files, gate.folders[0], arguments.Has("name") ? arguments.Get("name") : name,
               arguments.Has("name"));
  // If it is there already, it stays as known as it was, unless a reason is given.
  const bool is_new = !Exists(place) || arguments.Has("known");
  if (is_new) WriteCaseFolder(place, files);

  std::vector<std::string> words = {"gate", "--only", place};
  if (config != kUsualConfig) words.insert(words.end(), {"--config", config});
  if (IsDump(subject)) {
    Warn(console, {Format("the gate runs its cases on {}, not on the engine that made the dump",
                          SubjectTitle(gate.subject))});
  } else if (id && subject != gate.subject) {
    words.insert(words.end(), {"--subject", subject});
  }
  std::string as_known = arguments.Has("known") ? " as a known divergence" : "";
  if (arguments.Has("known") && size) as_known += Format(" of size {:.3g}", *size);
  const std::string text =
      Format("{} {}{}. Commit that folder.\n{}", is_new ? "Added" : "It is already there as",
             place.string(), as_known, ToText({{"see the gate check it", hints.Command(words)}}));
  const Json json = {{"format", 1}, {"case", place.string()}, {"config", config}};
  *console.out << (arguments.json ? Dump(json) : Printable(text));
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
