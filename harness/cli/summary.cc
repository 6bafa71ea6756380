#include "harness/cli/summary.h"

#include <algorithm>
#include <ranges>

#include "harness/base/text.h"
#include "harness/inputs/recording.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

using Rows = std::vector<const OpResult*>;

template <typename Row>
std::string Title(const Row& row) {
  return Format("%{} = {}", row.value, row.op);
}

// What follows an op's title, to the end of the line and on further ones.
template <typename Row>
std::string Whereabouts(const RunRecord& run, const Row& row, const std::string& source) {
  if (IsRecorded(run.subject)) {
    return Format("{}\n{}", row.origin.empty() ? "" : " in " + row.origin,
                  source.empty() ? "" : Format("    {}\n", source));
  }
  if constexpr (requires { row.token; }) {
    if (row.token && run.decoding) {
      return Format(" {}\n{}", LayerAndToken(*run.decoding, row),
                    row.origin.empty() ? "" : Format("  in {}\n", row.origin));
    }
  }
  if (PlaceOf(row).starts_with("node")) return Format(" at {}, {}\n", run.model, PlaceOf(row));
  return Format(" at {}:{}\n{}", run.model, row.line,
                row.origin.empty() ? "" : Format("  in {}\n", row.origin));
}

// Those of its region that compute something, with itself.
Words OpsJudgedWith(const RunRecord& run, const OpResult& row) {
  Words titles;
  for (const OpResult& other : run.ops) {
    const bool is_member =
        !other.region.empty() && other.region == row.value && other.function == row.function;
    if ((is_member || &other == &row) && !other.is_view && other.op != "return")
      titles.push_back(Title(other));
  }
  return titles;
}

std::string FirstFailure(const RunRecord& run, const OpResult& row) {
  if (row.verdict == Verdict::kCrash)
    return Format("The subject crashed in {}:\n  {}\n", row.function, row.cause);
  if (row.op == kConversionRow) {
    return Format("The conversion is wrong at %{}{}{}{}", row.value, Whereabouts(run, row, ""),
                  CauseLines(row.cause), WorstLine(row));
  }
  const Detail detail = row.detail.value_or(Detail());
  const Words ops = OpsJudgedWith(run, row);
  const std::string findings = CauseLines(row.cause) + WorstLine(row);
  if (ops.size() < 2) {
    const bool is_view = row.is_view && !ops.empty();
    return Format("First divergence: {}{}{}",
                  is_view ? Format("%{}, a view of {}", row.value, ops[0]) : Title(row),
                  Whereabouts(run, row, detail.source), findings);
  }
  std::string text;
  if (detail.suspects.size() == 1) {
    const Suspect& suspect = detail.suspects[0];
    text = Format("First divergence: {}{}{}  it shows in %{}, whose {} ops were judged together\n",
                  Title(suspect), Whereabouts(run, suspect, detail.source), findings, row.value,
                  ops.size());
  } else {
    text = Format("First divergence: in the {} ops that end in {}{}{}", ops.size(), Title(row),
                  Whereabouts(run, row, detail.source), findings);
    Words suspects;
    for (const Suspect& suspect : detail.suspects)
      suspects.push_back(Format("{} ({})", Title(suspect), PlaceOf(suspect)));
    text += suspects.empty()
                ? Format("  they are judged together: {}\n", Abridge(ops, 3))
                : Format("  an error in {} would explain it best\n", Join(suspects, " or "));
  }
  if (detail.next.empty()) return text;
  return text + Format("  to {}, hand over %{}\n",
                       detail.suspects.size() == 1 ? "make sure" : "narrow it down", detail.next);
}

std::string TradeLines(const RunRecord& run) {
  const std::optional<Trade> trade = run.FindTrade();
  if (!trade) return "";
  std::string profile = trade->profile;
  const auto given = std::ranges::find(run.command, "--profile");
  if (run.command.end() - given > 1) profile = given[1] + "," + profile;
  const bool is_from_python = IsRecorded(run.subject) && run.command.empty();
  const char* also = is_from_python && !run.profile.empty() ? " too" : "";
  return Format(
      "\nThis is rounding: {}.\nTo accept that{}: {}\n", trade->text, also,
      is_from_python ? Format("profile=\"{}\"", profile) : ShellCommand({"--profile", profile}));
}

std::string ListRows(std::string_view heading, std::span<const OpResult* const> rows,
                     size_t most = 5) {
  if (rows.empty()) return "";
  std::string text = Format("\n{}:\n", heading);
  for (const OpResult* row : rows | std::views::take(most)) {
    const std::string place = row->layer ? Format("layer {}", *row->layer) : PlaceOf(*row);
    text += Format("  {}: {}: {}\n", place, Title(*row), Split(row->cause, ';')[0]);
  }
  if (rows.size() > most) text += Format("  and {} more\n", rows.size() - most);
  return text;
}

// Every unsupported op, once for each name and reason.
std::string ListUnsupported(const Rows& rows) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> lines;
  for (const OpResult* row : rows) {
    std::vector<std::string>& where = lines[{row->op, row->cause}];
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

std::string Sharpness(const RunRecord& run) {
  if (run.verdict == Verdict::kAgree && run.resolution) {
    int64_t unchecked = 0;
    for (const OpResult& row : run.ops) unchecked += row.statistics ? row.statistics->unchecked : 0;
    const char* which =
        CountOf(Verdict::kInconclusive, run.CountVerdicts()) > 0 ? " that agrees" : "";
    return Format(
        "  resolution {} would have shown{}\n",
        run.resolution == 0
            ? "any error"
            : Format("an error of {:.2g}% in any observed value{}", 100 * *run.resolution, which),
        unchecked == 0
            ? ""
            : Format(", but for {} where any value is right", Count(unchecked, "element")));
  }
  Words keys;
  for (const std::string& key : run.wanted) keys.push_back("%" + key);
  constexpr size_t kMostKeys = 12;
  return keys.empty() ? "" : Format("  to decide, hand over {}\n", Abridge(keys, kMostKeys));
}

// Those that are missed have a row of their own.
std::string Matches(const std::vector<ExpectedOutput>& expected) {
  Words keys;
  double of_subject = 0;
  double of_reference = 0;
  for (const ExpectedOutput& output : expected) {
    if (!output.off.empty() || !output.subject_error) continue;
    keys.push_back("%" + output.value);
    of_subject = std::max(of_subject, *output.subject_error);
    of_reference = std::max(of_reference, output.reference_error);
  }
  if (keys.empty()) return "";
  return Format("  expected  both sides match {}: the subject to {:.2g}, LibTorch to {:.2g}\n",
                Abridge(keys, 3), of_subject, of_reference);
}

std::string LastDrift(const std::vector<OpResult>& ops) {
  for (const OpResult& row : ops | std::views::reverse) {
    if (row.drift)
      return Format("  drift     at %{}, from fp64: subject {:.2g}, LibTorch {:.2g}\n", row.value,
                    row.drift->subject, row.drift->reference);
  }
  return "";
}

// A long clip shows evenly spaced frames, and its last.
std::string Frames(const std::vector<Frame>& frames) {
  constexpr size_t kMostFrames = 10;
  if (frames.empty()) return "";
  std::string text = Format("\n  {:7}{:18}{:14}drift from fp64: subject, LibTorch\n", "frame",
                            "function", "verdict");
  const size_t stride = (frames.size() + kMostFrames - 1) / kMostFrames;
  for (size_t i = 0; i < frames.size(); ++i) {
    if (i % stride != 0 && i + 1 != frames.size()) continue;
    const auto& [index, function, verdict, output, drift] = frames[i];
    text += Format(
        "  {:<7}{:18}{:14}{}\n", index, function, Name(verdict),
        drift ? Format("{:.1e}, {:.1e} at %{}", drift->subject, drift->reference, output) : "none");
  }
  return text;
}

std::string SettingsOf(const RunRecord& run) {
  constexpr size_t kMostAssumptions = 9;
  std::string text = run.profile.empty() ? "" : Format("  profile   {}\n", Join(run.profile));
  for (const reference::Tolerance& rule : run.tolerances) {
    if (std::ranges::count(run.ops, rule.reason, &OpResult::tolerance) > 0)
      text += ToleranceLine(rule);
  }
  for (size_t i = 0; i < std::min(run.assumed.size(), kMostAssumptions); ++i) {
    const bool is_cut = i + 1 == kMostAssumptions && run.assumed.size() > kMostAssumptions;
    text += Format("  {:10}{}\n", i == 0 ? "assumed" : "",
                   is_cut ? Format("and {} more", run.assumed.size() - i) : run.assumed[i]);
  }
  return text;
}

}  // namespace

std::string Paint(std::string_view verdict, bool color) {
  const auto is_among = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::count(words, verdict) > 0;
  };
  int code = 33;
  if (is_among({"diverge", "crash", "fail", "new", "error", "part"})) code = 31;
  if (is_among({"agree", "pass", "alike"})) code = 32;
  return color ? Format("\x1b[1;{}m{}\x1b[0m", code, verdict) : std::string(verdict);
}

std::string CauseLines(const std::string& cause) {
  std::string text;
  for (const std::string& clause : Split(cause, ';'))
    text += Format("  {}\n", clause.substr(clause.starts_with(' ') ? 1 : 0));
  return text;
}

std::string IndexText(const std::vector<int64_t>& index) {
  Words numbers;
  for (const int64_t i : index) numbers.push_back(std::to_string(i));
  return Format("[{}]", Join(numbers));
}

Words NamedCounts(std::span<const std::string_view> names, std::span<const int64_t> counts) {
  Words parts;
  for (size_t i = 0; i < names.size(); ++i) {
    if (counts[i] > 0) parts.push_back(Format("{} {}", counts[i], names[i]));
  }
  return parts;
}

std::string WorstLine(const std::optional<OpResult>& row) {
  if (!row || !row->worst) return "";
  const WorstElement& worst = *row->worst;
  return Format("  worst at {}: {:.9g}, expected {:.9g} ± {:.2g} (ratio {:.3g})\n",
                IndexText(worst.index), worst.subject, worst.expected, worst.bound,
                row->ratio.value_or(NAN));
}

std::string ToleranceLine(const reference::Tolerance& rule) {
  return Format("  tolerance {} at rtol {:g} and atol {:g}: {}\n", rule.op, rule.rtol, rule.atol,
                rule.reason);
}

std::string SummarizeRun(const RunRecord& run, bool color) {
  std::map<Verdict, Rows> rows;
  Rows failures;
  for (const OpResult& row : run.ops) {
    if (Fails(row.verdict)) failures.push_back(&row);
    // A region's members are named with the value that closes it.
    if (row.region.empty()) rows[row.verdict].push_back(&row);
  }

  std::string text =
      Format(": {} against LibTorch {} on {}\n", SubjectTitle(run.subject, run.subject_version),
             run.environment.libtorch_version, run.model);
  if (!failures.empty())
    text += TradeLines(run) + "\n" + FirstFailure(run, *failures[0]) +
            ListRows("Also diverging", std::span(failures).subspan(1), 3);
  text += ListUnsupported(rows[Verdict::kUnsupported]);
  if (failures.empty()) {
    text += ListRows("LibTorch is outside the bound", rows[Verdict::kReferenceWrong]);
    text += ListRows("Inconclusive", rows[Verdict::kInconclusive]);
  }
  const auto tally = [](const Words& parts) { return parts.empty() ? "none" : Join(parts); };
  text += Format("{}{}\n  ops       {}\n  evidence  {}\n", SummarizeLoss(run),
                 run.decoding ? SummarizeDecoding(*run.decoding) : Frames(run.frames),
                 tally(NamedCounts(kVerdictNames, run.CountVerdicts())),
                 tally(NamedCounts(kEvidenceNames, run.CountEvidence())));
  text += Sharpness(run) + Matches(run.expected);
  if (run.against) {
    text += Format("  against   {}: {} of its {} values are paired\n", run.against->source,
                   run.against->paired, run.against->values);
  }
  if (run.frames.empty() || run.decoding) text += LastDrift(run.ops);
  return Paint(Name(run.verdict), color) + Printable(text + SettingsOf(run));
}

std::vector<Hint> HintsAfterRun(const RunRecord& run, Store& store, const Hints& hints) {
  if (const OpResult* row = run.FindRow()) {
    const StoredFinding finding = store.GetFinding(row->finding.value_or(0));
    const std::optional<Hint> next = hints.ForFinding(finding);
    // Whoever has just run a case needs no hint to run it again.
    if (next && !next->purpose.starts_with("run")) return {*next};
    return {{"see where its errors sit", hints.Command({"show", std::to_string(finding.id)})}};
  }
  if (run.verdict == Verdict::kUnsupported && !IsRecorded(run.subject) && !run.decoding)
    return {{"see all that the model needs", hints.Portable({"inspect", run.command.at(0)})}};
  if (run.verdict != Verdict::kInconclusive) return {};
  return {{"see what was told of each op",
           hints.Command({"report", Id{Id::Kind::kRun, run.id.value_or(0)}.text()})}};
}

}  // namespace difftest::harness
