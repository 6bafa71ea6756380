#include <algorithm>

#include "harness/base/text.h"
#include "harness/cli/summary.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

std::string TallyOf(const std::vector<Check>& checks, const std::string& kind) {
  std::map<std::string_view, int> counts;
  std::string note;
  for (const Check& check : checks) {
    if (check.kind != kind) continue;
    if (check.name == "fuzz" && check.status == Check::Status::kPass) {
      note = check.message;
    } else {
      ++counts[Name(check.status)];
    }
  }
  Words parts;
  for (const auto& [status, count] : counts) parts.push_back(Format("{} {}", count, status));
  if (!note.empty()) parts.push_back(note);
  return parts.empty() ? ""
                       : Format("  {:10}{}\n", kind == "fuzz" ? kind : kind + "s", Join(parts));
}

}  // namespace

std::string SummarizeGate(const GateRecord& gate, Store& store, const Hints& hints, bool color) {
  constexpr int64_t kMostChecks = 12;
  const std::vector<Check>& checks = gate.checks;
  const int64_t failures = std::ssize(checks) - std::ranges::count_if(checks, &Check::passes);
  const std::string tally = failures > 0
                                ? Format("{} of {} failed", failures, Count(checks.size(), "check"))
                                : Format("{} passed", Count(checks.size(), "check"));
  std::string text = Paint(gate.verdict(), color) +
                     Printable(Format(": {} on {}; {} in {:.0f} s\n", SubjectTitle(gate.subject),
                                      gate.config, tally, gate.seconds));
  for (int64_t shown = 0; const Check& check : checks) {
    if (check.passes() || ++shown > kMostChecks) continue;
    const std::optional<Hint> hint = hints.ForCheck(check, store);
    text +=
        "\n" + Paint(Name(check.status), color) +
        Printable(Format(": {}{}{}\n{}{}", check.kind == "gate" ? "" : check.kind + " ", check.name,
                         check.finding ? Format(" (finding {})", *check.finding) : "",
                         CauseLines(check.message), hint ? ToText({*hint}) : ""));
  }

  std::string rest = failures > kMostChecks ? Format("\nAnd {} more; the report has them all.\n",
                                                     failures - kMostChecks)
                                            : "";
  rest += "\n" + TallyOf(checks, "case") + TallyOf(checks, "model") + TallyOf(checks, "fuzz");
  for (const Check& check : checks) {
    const std::string line = Format("  known     {}: {}\n", check.name, check.reason);
    if (check.status == Check::Status::kKnown && !rest.ends_with(line)) rest += line;
  }
  for (const reference::Tolerance& rule : gate.tolerances) rest += ToleranceLine(rule);
  return text + Printable(rest);
}

}  // namespace difftest::harness
