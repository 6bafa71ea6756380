#include "harness/cli/summary.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <span>

#include "harness/cli/loss_summary.h"
#include "harness/text.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

constexpr size_t kMostRows = 5;
constexpr size_t kMostAssumptions = 9;

using Rows = std::vector<const Json*>;

std::string Title(const Json& row) {
  return Format("%{} = {}", Text(row["value"]), Text(row["op"]));
}

std::string FirstFailure(const Json& run, const Json& row) {
  if (row["verdict"] == "crash")
    return Format("The subject crashed in {}:\n  {}\n", Text(row["function"]), Text(row["cause"]));
  const bool is_node = PlaceOf(row).starts_with("node");
  std::string text =
      Format("First divergence: {} at {}{}\n{}{}{}", Title(row), Text(run["model"]),
             is_node ? ", " + PlaceOf(row) : ":" + Text(row["line"]),
             row["origin"].is_null() || is_node ? "" : Format("  in {}\n", Text(row["origin"])),
             CauseLines(row["cause"]), WorstLine(row));
  std::vector<std::string> members;
  for (const Json& other : run["ops"]) {
    if (other["region"] == row["value"] && other["function"] == row["function"])
      members.push_back(Title(other));
  }
  if (!members.empty())
    text += Format("  it is judged with what was not observed: {}\n", Abridge(members, 3));
  return text;
}

std::string List(std::string_view heading, std::span<const Json* const> rows,
                 size_t most = kMostRows) {
  if (rows.empty()) return "";
  std::string text = Format("\n{}:\n", heading);
  for (const Json* row : rows.first(std::min(rows.size(), most)))
    text +=
        Format("  {}: {}: {}\n", PlaceOf(*row), Title(*row), Split(Text((*row)["cause"]), ';')[0]);
  if (rows.size() > most) text += Format("  and {} more\n", rows.size() - most);
  return text;
}

// Every unsupported op, once for each name and reason.
std::string ListUnsupported(const Rows& rows) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> lines;
  for (const Json* row : rows) {
    std::vector<std::string>& where = lines[{Text((*row)["op"]), Text((*row)["cause"])}];
    const std::string place = PlaceOf(*row);
    const std::string bare = place.substr(place.find(' ') + 1);
    if (where.empty() || (where.back() != place && where.back() != bare))
      where.push_back(where.empty() ? place : bare);
  }
  std::string text = rows.empty() ? "" : "\nUnsupported:\n";
  for (const auto& [kind, where] : lines)
    text += Format("  {} ({}): {}\n", kind.first, Abridge(where, 3), kind.second);
  return text;
}

std::string Tally(const Json& counts) {
  std::vector<std::string> parts;
  for (const auto& [name, count] : counts.items()) {
    if (count > 0) parts.push_back(Format("{} {}", Text(count), name));
  }
  return parts.empty() ? "none" : Join(parts);
}

std::string Sharpness(const Json& run) {
  if (run["verdict"] == "agree" && !run["resolution"].is_null()) {
    const double resolution = NumberOf(run["resolution"]);
    size_t unchecked = 0;
    for (const Json& row : run["ops"])
      unchecked += row["errors"].is_null() ? 0 : row["errors"].value<size_t>("unchecked", 0);
    return Format(
        "  resolution {} would have shown{}\n",
        resolution == 0 ? "any error"
                        : Format("an error of {:.2g}% in any op{}", 100 * resolution,
                                 run["counts"].value("inconclusive", 0) > 0 ? " that agrees" : ""),
        unchecked == 0
            ? ""
            : Format(", but for {} where any value is right", Count(unchecked, "element")));
  }
  std::vector<std::string> keys;
  for (const Json& key : run["wanted"]) keys.push_back("%" + Text(key));
  constexpr size_t kMostKeys = 12;
  return keys.empty() ? "" : Format("  to decide, hand over {}\n", Abridge(keys, kMostKeys));
}

// Those that are missed have a row of their own.
std::string Matches(const Json& expected) {
  std::vector<std::string> keys;
  std::array<double, 2> errors = {};
  for (const Json& output : expected) {
    if (!output["off"].is_null() || output["subject_error"].is_null()) continue;
    keys.push_back("%" + Text(output["value"]));
    errors = {std::max(errors[0], NumberOf(output["subject_error"])),
              std::max(errors[1], NumberOf(output["reference_error"]))};
  }
  if (keys.empty()) return "";
  return Format("  expected  both sides match {}: the subject to {:.2g}, LibTorch to {:.2g}\n",
                Abridge(keys, 3), errors[0], errors[1]);
}

std::string LastDrift(const Json& ops) {
  for (const Json& row : ops | std::views::reverse) {
    if (const Json& drift = row["drift"]; !drift.is_null()) {
      return Format("  drift     at %{}, from fp64: subject {:.2g}, LibTorch {:.2g}\n",
                    Text(row["value"]), NumberOf(drift["subject"]), NumberOf(drift["reference"]));
    }
  }
  return "";
}

// A long clip shows evenly spaced frames, and its last.
std::string Frames(const Json& frames) {
  constexpr size_t kMostFrames = 10;
  if (frames.empty()) return "";
  std::string text = Format("\n  {:7}{:18}{:14}drift from fp64: subject, LibTorch\n", "frame",
                            "function", "verdict");
  const size_t step = (frames.size() + kMostFrames - 1) / kMostFrames;
  for (size_t i = 0; i < frames.size(); ++i) {
    if (i % step != 0 && i + 1 != frames.size()) continue;
    const Json& frame = frames[i];
    const Json& drift = frame["drift"];
    text += Format("  {:7}{:18}{:14}{}\n", Text(frame["frame"]), Text(frame["function"]),
                   Text(frame["verdict"]),
                   drift.is_null() ? "none"
                                   : Format("{:.1e}, {:.1e} at %{}", NumberOf(drift["subject"]),
                                            NumberOf(drift["reference"]), Text(frame["output"])));
  }
  return text;
}

std::string Settings(const Json& run) {
  std::string text;
  if (!run["profile"].empty()) text += Format("  profile   {}\n", Join(Texts(run["profile"])));
  for (const Json& rule : run["tolerances"]) {
    const auto uses_it = [&](const Json& row) { return row["tolerance"] == rule["reason"]; };
    if (std::ranges::none_of(run["ops"], uses_it)) continue;
    text += ToleranceLine(rule);
  }
  const Json& assumed = run["assumed"];
  for (size_t i = 0; i < std::min(assumed.size(), kMostAssumptions); ++i) {
    const bool is_cut = i + 1 == kMostAssumptions && assumed.size() > kMostAssumptions;
    text += Format("  {:10}{}\n", i == 0 ? "assumed" : "",
                   is_cut ? Format("and {} more", assumed.size() - i) : Text(assumed[i]));
  }
  return text;
}

}  // namespace

std::string Paint(const Json& verdict, bool color) {
  if (!color) return Printable(Text(verdict));
  const bool is_bad = IsFailure(verdict) || verdict == "fail" || verdict == "new" ||
                      verdict == "error" || verdict == "part";
  const char* code = is_bad ? "31" : "33";
  return Format("\x1b[1;{}m{}\x1b[0m",
                verdict == "agree" || verdict == "pass" || verdict == "alike" ? "32" : code,
                Printable(Text(verdict)));
}

std::string CauseLines(const Json& cause, std::string_view indent) {
  std::string text;
  for (const std::string& clause : Split(Text(cause), ';'))
    text += Format("{}{}\n", indent, clause.substr(clause.starts_with(' ') ? 1 : 0));
  return text;
}

std::string WorstLine(const Json& row) {
  if (row.is_null() || row["worst"].is_null()) return "";
  const Json& worst = row["worst"];
  return Format("  worst at [{}]: {:.9g}, expected {:.9g} ± {:.2g} (ratio {:.3g})\n",
                Join(Texts(worst["index"])), NumberOf(worst["subject"]),
                NumberOf(worst["expected"]), NumberOf(worst["bound"]), NumberOf(row["ratio"]));
}

std::string ToleranceLine(const Json& rule) {
  return Format("  tolerance {} at rtol {:g} and atol {:g}: {}\n", Text(rule["op"]),
                NumberOf(rule["rtol"]), NumberOf(rule["atol"]), Text(rule["reason"]));
}

std::string SummarizeRun(const Json& run, bool color) {
  std::map<std::string, Rows> rows;
  Rows failures;
  for (const Json& row : run["ops"]) {
    // A region's members are named with the value that closes it.
    if (IsFailure(row["verdict"])) failures.push_back(&row);
    if (row["region"].is_null()) rows[Text(row["verdict"])].push_back(&row);
  }

  std::string text = Format(": {} against LibTorch {} on {}\n", SubjectOf(run),
                            Text(run["libtorch_version"]), Text(run["model"]));
  if (!failures.empty())
    text += "\n" + FirstFailure(run, *failures[0]) +
            List("Also diverging", std::span(failures).subspan(1), 3);
  text += ListUnsupported(rows["unsupported"]);
  if (failures.empty()) {
    text += List("LibTorch is outside the bound", rows["reference_wrong"]);
    text += List("Inconclusive", rows["inconclusive"]);
  }
  text += Format("{}{}\n  ops       {}\n  evidence  {}\n", SummarizeLoss(run),
                 Frames(run["frames"]), Tally(run["counts"]), Tally(run["evidence"]));
  text += Sharpness(run) + Matches(run["expected"]);
  if (run["frames"].empty()) text += LastDrift(run["ops"]);
  return Paint(run["verdict"], color) + Printable(text + Settings(run));
}

std::vector<Hint> HintsAfterRun(const Json& run, Store& store, const Hints& hints) {
  const std::string id = Id{Id::Kind::kRun, run["id"]}.text();
  for (const Json& row : run["ops"]) {
    if (row["finding"].is_null()) continue;
    const Hint next = hints.ForFinding(store.Get({Id::Kind::kFinding, row["finding"]}));
    // Whoever has just run a case needs no hint to run it again.
    if (next.purpose.starts_with("run"))
      return {{"see where its errors sit", hints.Command({"show", Text(row["finding"])})}};
    return {next};
  }
  if (run["verdict"] == "unsupported")
    return {{"see all that the model needs", hints.Portable({"inspect", Text(run["command"][0])})}};
  if (run["verdict"] == "inconclusive")
    return {{"see what was told of each op", hints.Command({"report", id})}};
  return {};
}

}  // namespace difftest::harness
