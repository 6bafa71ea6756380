#include <algorithm>
#include <ostream>

#include "harness/cli/commands.h"
#include "harness/cli/summary.h"
#include "harness/text.h"
#include "ir/error.h"

namespace difftest::harness {
namespace {

std::string Indented(const std::string& text) {
  constexpr size_t kMostLines = 30;
  constexpr size_t kWidest = 240;
  std::vector<std::string> lines = Split(text, '\n');
  if (lines.back().empty()) lines.pop_back();
  std::string indented;
  for (size_t i = 0; i < std::min(lines.size(), kMostLines); ++i)
    indented +=
        Format("  {}{}\n", lines[i].substr(0, kWidest), lines[i].size() > kWidest ? " ..." : "");
  return indented + (lines.size() > kMostLines ? "  ...\n" : "");
}

std::string Neighbours(const Json& neighbours) {
  std::string text;
  for (const auto& [role, label] :
       {std::pair("operand", "reads"), {"region", "with"}, {"reader", "read by"}}) {
    std::vector<std::string> items;
    for (const Json& x : neighbours) {
      if (x["role"] != role) continue;
      items.push_back(x["line"] == 0 ? Format("{} ({})", Text(x["value"]), Text(x["type"]))
                                     : Format("%{} = {} (line {})", Text(x["value"]), Text(x["op"]),
                                              Text(x["line"])));
    }
    if (!items.empty()) text += Format("  {:9}{}\n", label, Abridge(items, 4));
  }
  return text;
}

std::string Picture(const Json& picture) {
  constexpr size_t kMostWorst = 4;
  if (picture.is_null()) return "";
  std::string text = Format("\n  {:22}{:>16}{:>16}{:>10}{:>10}\n", "worst elements", "subject",
                            "expected", "bound", "ratio");
  for (size_t i = 0; i < std::min(picture["worst"].size(), kMostWorst); ++i) {
    const Json& x = picture["worst"][i];
    text += Format("  {:22}{:16.9g}{:16.9g}{:10.2g}{:10.3g}\n",
                   Format("[{}]", Join(Texts(x["index"]))), NumberOf(x["subject"]),
                   NumberOf(x["expected"]), NumberOf(x["bound"]), NumberOf(x["ratio"]));
  }
  std::string strips;
  for (size_t axis = 0; axis < picture["by_axis"].size(); ++axis) {
    std::string strip = Text(picture["by_axis"][axis]);
    std::ranges::replace(strip, '0', '.');
    if (strip.size() > 1)
      strips += Format("  {:18}{}\n", Format("axis {}, of {}", axis, Text(picture["shape"][axis])),
                       strip);
  }
  return strips.empty()
             ? text
             : text + "\n  Errors along each axis, from . for none to 9 for the largest:\n" +
                   strips;
}

std::string History(const Json& history) {
  if (history.empty()) return "";
  const auto when = [](const Json& sight) {
    return Format(
        "{}:{} on {}{}", sight["run"].is_null() ? "campaign" : "run",
        Text(sight[sight["run"].is_null() ? "campaign" : "run"]), Text(sight["time"]).substr(0, 10),
        sight["git_commit"].is_null() ? ""
                                      : " at commit " + Text(sight["git_commit"]).substr(0, 7));
  };
  if (history.size() == 1) return Format("\nSeen in {}.\n", when(history[0]));
  return Format("\nSeen in {} runs and campaigns: first in {}, last in {}.\n", history.size(),
                when(history[0]), when(history.back()));
}

// A finding in a model is shown where it was last seen there, and not in its reduced case.
void AddRowOfRun(Store& store, Json& finding) {
  if (finding["run"].is_null()) return;
  const Json rows = store.Get({Id::Kind::kRun, finding["run"]})["ops"];
  finding["row"] =
      *std::ranges::find_if(rows, [&](const Json& row) { return row["finding"] == finding["id"]; });
}

std::string Describe(const Json& finding, bool has_case, Store& store, const Hints& hints) {
  const Json& row = finding["row"];
  std::string text = Format("Finding {}: {}, on {}\n{}", Text(finding["id"]), TitleOf(finding),
                            SubjectTitle(Text(finding["subject"])), CauseLines(finding["cause"]));
  if (!row.is_null() && !finding["run"].is_null() && row["op"] != "function") {
    text += Format("\n%{} = {} at {}:{}\n{}{}", Text(row["value"]), Text(row["op"]),
                   Text(finding["model"]), Text(row["line"]),
                   row["detail"]["source"].is_null() ? "" : Indented(Text(row["detail"]["source"])),
                   Neighbours(row["detail"]["neighbours"]));
  }
  if (!row.is_null()) text += Picture(row["detail"]["picture"]);
  std::vector<Hint> next = {hints.ForFinding(finding)};
  if (has_case) {
    text += Format("\nIts case has {} and {}, in {}:\n{}", Count(finding["ops"], "op"),
                   Count(finding["elements"], "element"), store.RestoreCase(finding["id"]).string(),
                   Indented(ProgramText(store.CaseOf(finding["id"]))));
    next.insert(next.begin(),
                {"run its case again", hints.Command({"replay", Text(finding["id"])})});
    if (next[0].command == next[1].command) next.pop_back();
  }
  return Printable(text + History(finding["history"]) + ToText(next));
}

std::string Shown(const Arguments& arguments, const Console& console) {
  Store store(ExistingStore(arguments), Access::kRead);
  const Id id = GivenOrLatestId(arguments, store);
  Json record = store.Get(id);
  const Hints hints = HintsOf(arguments, console);
  const bool has_case = id.kind == Id::Kind::kFinding && HasCurrentCase(record);
  if (id.kind == Id::Kind::kFinding) AddRowOfRun(store, record);
  if (arguments.json) return Dump(record);
  if (id.kind == Id::Kind::kFinding) return Describe(record, has_case, store, hints);
  if (id.kind == Id::Kind::kGate) return SummarizeGate(record, store, hints, console.color);
  if (id.kind == Id::Kind::kCampaign) return SummarizeCampaign(record, hints, console.color);
  return SummarizeRun(record, console.color) +
         Printable(ToText(HintsAfterRun(record, store, hints)));
}

}  // namespace

ExitStatus ShowCommand(const Arguments& arguments, const Console& console) {
  *console.out << Shown(arguments, console);
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
