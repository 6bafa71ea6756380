#include <algorithm>
#include <map>

#include "harness/cli/summary.h"
#include "harness/gate/gate.h"
#include "harness/text.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

constexpr int64_t kMostChecks = 12;

std::string Tally(const Json& checks, const char* kind) {
  std::map<std::string, int> counts;
  std::string note;
  for (const Json& check : checks) {
    if (check["kind"] != kind) continue;
    if (check["name"] == "fuzz" && check["status"] == "pass") {
      note = Text(check["message"]);
    } else {
      ++counts[Text(check["status"])];
    }
  }
  std::vector<std::string> parts;
  for (const auto& [status, count] : counts) parts.push_back(Format("{} {}", count, status));
  if (!note.empty()) parts.push_back(note);
  return parts.empty()
             ? ""
             : Format("  {:10}{}\n", std::string(kind) + (kind[0] == 'f' ? "" : "s"), Join(parts));
}

}  // namespace

std::string SummarizeGate(const Json& gate, Store& store, const Hints& hints, bool color) {
  const Json& checks = gate["checks"];
  const int64_t failures = std::ssize(checks) - std::ranges::count_if(checks, IsPassing);
  const std::string tally = failures > 0
                                ? Format("{} of {} failed", failures, Count(checks.size(), "check"))
                                : Format("{} passed", Count(checks.size(), "check"));
  std::string text =
      Paint(gate["verdict"], color) +
      Printable(Format(": {} on {}; {} in {:.0f} s\n", SubjectTitle(Text(gate["subject"])),
                       Text(gate["config"]), tally, NumberOf(gate["seconds"])));
  for (int64_t shown = 0; const Json& check : checks) {
    if (IsPassing(check) || ++shown > kMostChecks) continue;
    const std::optional<Hint> hint = HintFor(check, store, hints);
    text += "\n" + Paint(check["status"], color) +
            Printable(Format(
                ": {}{}{}\n{}{}", check["kind"] == "gate" ? "" : Text(check["kind"]) + " ",
                Text(check["name"]),
                check["finding"].is_null() ? "" : Format(" (finding {})", Text(check["finding"])),
                CauseLines(check["message"]), hint ? ToText({*hint}) : ""));
  }
  std::string rest = failures > kMostChecks ? Format("\nAnd {} more; the report has them all.\n",
                                                     failures - kMostChecks)
                                            : "";
  rest += "\n" + Tally(checks, "case") + Tally(checks, "model") + Tally(checks, "fuzz");
  for (const Json& check : checks) {
    const std::string line =
        Format("  known     {}: {}\n", Text(check["name"]), Text(check["reason"]));
    if (check["status"] == "known" && !rest.ends_with(line)) rest += line;
  }
  for (const Json& rule : gate["tolerances"]) rest += ToleranceLine(rule);
  return text + Printable(rest);
}

}  // namespace difftest::harness
