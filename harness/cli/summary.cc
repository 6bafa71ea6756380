#include "harness/cli/summary.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <span>

#include "harness/files/profile.h"
#include "harness/text.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

constexpr size_t kMostRows = 5;
constexpr size_t kMostAssumptions = 9;

using Rows = std::vector<const OpResult*>;

std::string Title(const OpResult& row) { return Format("%{} = {}", row.value, row.op); }

std::string Place(const RunRecord& record, const OpResult& row) {
  return Format("{}:{}", record.model, row.line);
}

std::string FirstFailure(const RunRecord& record, const OpResult& row) {
  if (row.verdict == Verdict::kCrash)
    return Format("The subject crashed in {}:\n  {}\n", row.function, row.cause);
  std::string text = Format("First divergence: {} at {}\n", Title(row), Place(record, row));
  for (const std::string& clause : Split(row.cause, ';'))
    text += Format("  {}\n", clause.substr(clause.starts_with(' ') ? 1 : 0));
  if (const auto& worst = row.worst) {
    std::vector<std::string> index;
    for (const int64_t i : worst->index) index.push_back(std::to_string(i));
    text +=
        Format("  worst at [{}]: {:.9g}, expected {:.9g} ± {:.2g} (ratio {:.3g})\n", Join(index),
               worst->subject, worst->expected, worst->bound, row.ratio.value_or(0));
  }
  std::vector<std::string> members;
  for (const OpResult& other : record.result.ops) {
    if (other.region == row.value && other.function == row.function)
      members.push_back(Title(other));
  }
  if (!members.empty())
    text += Format("  or the fault is in what was not observed: {}\n", Abridge(members, 3));
  return text;
}

std::string List(std::string_view heading, std::span<const OpResult* const> rows) {
  if (rows.empty()) return "";
  std::string text = Format("\n{}:\n", heading);
  for (const OpResult* row : rows.first(std::min(rows.size(), kMostRows))) {
    text += Format("  line {}: {}: {}\n", row->line, Title(*row),
                   row->cause.substr(0, row->cause.find(';')));
  }
  if (rows.size() > kMostRows) text += Format("  and {} more\n", rows.size() - kMostRows);
  return text;
}

// Every unsupported op, once for each name and reason.
std::string ListUnsupported(const Rows& rows) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> lines;
  for (const OpResult* row : rows)
    lines[{row->op, row->cause}].push_back(std::to_string(row->line));
  std::string text = rows.empty() ? "" : "\nUnsupported:\n";
  for (const auto& [kind, where] : lines) {
    text += Format("  {} (line {}): {}\n", kind.first, Abridge(where, 3), kind.second);
  }
  return text;
}

std::string Counts(const std::vector<OpResult>& ops) {
  const auto tally = [&](const auto& names, const auto& matches) {
    std::vector<std::string> parts;
    for (const std::string_view name : names) {
      const auto count =
          std::ranges::count_if(ops, [&](const OpResult& row) { return matches(row, name); });
      if (count > 0) parts.push_back(Format("{} {}", count, name));
    }
    return parts.empty() ? "none" : Join(parts);
  };
  return Format(
      "  ops       {}\n  evidence  {}\n",
      tally(kVerdictNames,
            [](const OpResult& row, std::string_view name) { return Name(row.verdict) == name; }),
      tally(kEvidenceNames, [](const OpResult& row, std::string_view name) {
        return row.evidence && Name(*row.evidence) == name;
      }));
}

std::string LastDrift(const std::vector<OpResult>& ops) {
  for (const OpResult& row : ops | std::views::reverse) {
    if (const auto& drift = row.drift) {
      return Format("  drift     at %{}, from fp64: subject {:.2g}, LibTorch {:.2g}\n", row.value,
                    drift->subject, drift->reference);
    }
  }
  return "";
}

std::string Precision(const RunRecord& record) {
  const std::vector<PrecisionLoss>& losses = record.result.precision;
  if (!record.dtype || losses.empty()) return "";
  const auto first = std::ranges::find_if(losses, &PrecisionLoss::overflowed);
  if (first != losses.end()) {
    return Format(
        "\nFirst overflow in {}: %{} = {} at {}:{}\n  {} infinite or NaN where the model's own "
        "precision is not\n",
        Name(*record.dtype), first->value, first->op, record.model, first->line,
        Count(std::ranges::count_if(losses, &PrecisionLoss::overflowed), "value") + " turned");
  }
  const std::optional<double>& sqnr = losses.back().sqnr_db;
  return Format(
      "\nNo value overflows in {}.{}\n", Name(*record.dtype),
      sqnr ? Format(" The last, %{}, keeps an SQNR of {:.1f} dB.", losses.back().value, *sqnr)
           : "");
}

// A long clip shows evenly spaced frames, and its last.
std::string Frames(const std::vector<Frame>& frames) {
  constexpr size_t kMostFrames = 10;
  if (frames.empty()) return "";
  std::string text = Format("\n  {:7}{:18}{:14}drift from fp64: subject, LibTorch\n", "frame",
                            "function", "verdict");
  const size_t step = (frames.size() + kMostFrames - 1) / kMostFrames;
  for (size_t i = 0; i < frames.size(); ++i) {
    if (i % step != 0 && i + 1 != frames.size()) continue;
    const auto& [index, function, verdict, output, drift] = frames[i];
    text += Format(
        "  {:<7}{:18}{:14}{}\n", index, function, Name(verdict),
        drift ? Format("{:.1e}, {:.1e} at %{}", drift->subject, drift->reference, output) : "none");
  }
  return text;
}

}  // namespace

std::string Paint(Verdict verdict, bool color) {
  const char* code = Fails(verdict) ? "31" : "33";
  return color ? Format("\x1b[1;{}m{}\x1b[0m", Passes(verdict) ? "32" : code, Name(verdict))
               : std::string(Name(verdict));
}

std::string SubjectTitle(const std::string& subject) {
  return subject == "engine" ? "difftest's own engine" : subject;
}

std::string Summarize(const RunRecord& record, bool color) {
  const RunResult& result = record.result;
  std::map<Verdict, Rows> rows;
  Rows failures;
  for (const OpResult& row : result.ops) {
    // A region's members are named with the value that closes it.
    if (Fails(row.verdict)) failures.push_back(&row);
    if (row.region.empty()) rows[row.verdict].push_back(&row);
  }

  std::string text = Format(": {} against LibTorch {} on {}\n", SubjectTitle(result.subject),
                            record.environment.libtorch_version, record.model);
  if (!failures.empty()) {
    text += "\n" + FirstFailure(record, *failures[0]) +
            List("Also diverging", std::span(failures).subspan(1));
  }
  text += ListUnsupported(rows[Verdict::kUnsupported]);
  if (failures.empty()) {
    text += List("LibTorch is outside the bound", rows[Verdict::kReferenceWrong]);
    text += List("Inconclusive", rows[Verdict::kInconclusive]);
  }
  text += Precision(record) + Frames(result.frames) + "\n" + Counts(result.ops);
  if (record.profile != Profile())
    text += Format("  profile   {}\n", Join(Declarations(record.profile)));
  if (result.frames.empty()) text += LastDrift(result.ops);
  for (size_t i = 0; i < std::min(result.assumed.size(), kMostAssumptions); ++i) {
    const bool is_cut = i + 1 == kMostAssumptions && result.assumed.size() > kMostAssumptions;
    text += Format("  {:10}{}\n", i == 0 ? "assumed" : "",
                   is_cut ? Format("and {} more", result.assumed.size() - i) : result.assumed[i]);
  }
  return Paint(result.verdict, color) + Printable(text);
}

}  // namespace difftest::harness
