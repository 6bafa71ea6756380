#include <algorithm>

#include "harness/base/text.h"
#include "harness/cli/command_table.h"
#include "harness/cli/summary.h"
#include "harness/inputs/recording.h"
#include "ir/format.h"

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

std::string DescribeNeighbours(const std::vector<Neighbour>& neighbours) {
  std::string text;
  for (const auto& [role, label] :
       {std::pair("operand", "reads"), {"region", "with"}, {"reader", "read by"}}) {
    Words items;
    for (const Neighbour& x : neighbours) {
      if (x.role != role) continue;
      items.push_back(x.line == 0 ? Format("{} ({})", x.value, x.type)
                                  : Format("%{} = {} (line {})", x.value, x.op, x.line));
    }
    if (!items.empty()) text += Format("  {:9}{}\n", label, Abridge(items, 4));
  }
  return text;
}

std::string DescribePicture(const Picture& picture) {
  constexpr size_t kMostWorst = 4;
  std::string text = Format("\n  {:22}{:>16}{:>16}{:>10}{:>10}\n", "worst elements", "subject",
                            "expected", "bound", "ratio");
  for (const WorstElement& x : picture.worst | std::views::take(kMostWorst))
    text += Format("  {:22}{:16.9g}{:16.9g}{:10.2g}{:10.3g}\n", IndexText(x.index), x.subject,
                   x.expected, x.bound, x.ratio);
  std::string strips;
  for (size_t axis = 0; axis < picture.by_axis.size(); ++axis) {
    std::string strip = picture.by_axis[axis];
    std::ranges::replace(strip, '0', '.');
    if (strip.size() > 1)
      strips +=
          Format("  {:18}{}\n", Format("axis {}, of {}", axis, picture.shape.at(axis)), strip);
  }
  return strips.empty()
             ? text
             : text + "\n  Errors along each axis, from . for none to 9 for the largest:\n" +
                   strips;
}

std::string DescribeHistory(const std::vector<Occurrence>& history) {
  if (history.empty()) return "";
  const auto when = [](const Occurrence& x) {
    return Format("{} on {}{}", x.id().text(), x.time.substr(0, 10),
                  x.git_commit.empty() ? "" : " at commit " + x.git_commit.substr(0, 7));
  };
  if (history.size() == 1) return Format("\nSeen in {}.\n", when(history[0]));
  return Format("\nSeen in {} runs and campaigns: first in {}, last in {}.\n", history.size(),
                when(history[0]), when(history.back()));
}

std::string DescribeFinding(const StoredFinding& finding, bool has_case, Store& store,
                            const Hints& hints) {
  std::string text = Format("Finding {}: {}, on {}\n{}", finding.id, finding.Title(),
                            SubjectTitle(finding.subject), CauseLines(finding.cause));
  if (const std::optional<OpResult>& row = finding.row; row && row->detail) {
    const Detail& detail = *row->detail;
    if (finding.run && row->op != "function") {
      const std::string place =
          IsRecorded(finding.subject) ? row->origin : Format("{}:{}", finding.model, row->line);
      text += Format("\n%{} = {}{}\n{}{}", row->value, row->op, place.empty() ? "" : " at " + place,
                     detail.source.empty() ? "" : Indented(detail.source),
                     DescribeNeighbours(detail.neighbours));
    }
    if (detail.picture) text += DescribePicture(*detail.picture);
  }
  std::vector<Hint> next;
  if (const std::optional<Hint> hint = hints.ForFinding(finding)) next.push_back(*hint);
  if (has_case) {
    text += Format("\nIts case has {} and {}, in {}:\n{}", Count(finding.ops, "op"),
                   Count(finding.elements, "element"), store.RestoreCase(finding.id).string(),
                   Indented(ProgramText(store.CaseOf(finding.id))));
    next.insert(next.begin(),
                {"run its case again", hints.Command({"replay", std::to_string(finding.id)})});
    if (next.size() > 1 && next[0].command == next[1].command) next.pop_back();
  }
  return Printable(text + DescribeHistory(finding.history) + ToText(next));
}

// The store is closed before this is printed.
std::string Shown(const Invocation& cli) {
  Store store = cli.ExistingStore(Access::kRead);
  const Id id = cli.GivenOrLatestId(store);
  const bool color = cli.color();
  const Hints hints = cli.hints();
  if (id.kind == Id::Kind::kGate) {
    const GateRecord gate = store.GetGate(id.number);
    return cli.is_json() ? Dump(ToJson(gate)) : SummarizeGate(gate, store, hints, color);
  }
  if (id.kind == Id::Kind::kCampaign) {
    const CampaignRecord campaign = store.GetCampaign(id.number);
    return cli.is_json() ? Dump(ToJson(campaign)) : SummarizeCampaign(campaign, hints, color);
  }
  if (id.kind == Id::Kind::kRun) {
    const RunRecord run = store.GetRun(id.number);
    return cli.is_json()
               ? Dump(ToJson(run))
               : SummarizeRun(run, color) + Printable(ToText(HintsAfterRun(run, store, hints)));
  }
  StoredFinding finding = store.GetFinding(id.number);
  const bool has_case = finding.has_current_case();
  // A finding in a model is shown where it was last seen there, and not in its reduced case.
  if (finding.run) finding.row = *store.GetRun(*finding.run).FindRow(finding.id);
  return cli.is_json() ? Dump(ToJson(finding)) : DescribeFinding(finding, has_case, store, hints);
}

}  // namespace

ExitStatus ShowCommand(Invocation& cli) {
  cli.Parse({"db", "json"});
  cli.Write(Shown(cli));
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
