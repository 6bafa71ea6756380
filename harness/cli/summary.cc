#include "harness/cli/summary.h"

#include <algorithm>
#include <format>
#include <map>
#include <span>

#include "harness/text.h"

namespace difftest::harness {
namespace {

constexpr size_t kMostRows = 5;

using Rows = std::vector<const OpResult*>;

std::string Title(const OpResult& row) { return std::format("%{} = {}", row.value, row.op); }

std::string Place(const RunRecord& record, const OpResult& row) {
  return std::format("{}:{}", record.model, row.line);
}

std::string FirstFailure(const RunRecord& record, const OpResult& row) {
  if (row.verdict == Verdict::kCrash)
    return std::format("The subject crashed in {}:\n  {}\n", row.function, row.cause);
  std::string text = std::format("First divergence: {} at {}\n", Title(row), Place(record, row));
  for (const std::string& clause : Split(row.cause, ';'))
    text += std::format("  {}\n", clause.substr(clause.starts_with(' ') ? 1 : 0));
  if (const auto& worst = row.worst) {
    std::vector<std::string> index;
    for (const int64_t i : worst->index) index.push_back(std::to_string(i));
    text += std::format("  worst at [{}]: {:.9g}, expected {:.9g} ± {:.2g} (ratio {:.3g})\n",
                        Join(index), worst->subject, worst->expected, worst->bound,
                        row.ratio.value_or(0));
  }
  std::vector<std::string> members;
  for (const OpResult& other : record.result.ops) {
    if (other.region == row.value && other.function == row.function)
      members.push_back(Title(other));
  }
  if (!members.empty())
    text += std::format("  or the fault is in what was not observed: {}\n", Abridge(members, 3));
  return text;
}

std::string List(std::string_view heading, std::span<const OpResult* const> rows) {
  if (rows.empty()) return "";
  std::string text = std::format("\n{}:\n", heading);
  for (const OpResult* row : rows.first(std::min(rows.size(), kMostRows))) {
    text += std::format("  line {}: {}: {}\n", row->line, Title(*row),
                        row->cause.substr(0, row->cause.find(';')));
  }
  if (rows.size() > kMostRows) text += std::format("  and {} more\n", rows.size() - kMostRows);
  return text;
}

// Every unsupported op, once for each name and reason.
std::string ListUnsupported(const Rows& rows) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> lines;
  for (const OpResult* row : rows)
    lines[{row->op, row->cause}].push_back(std::to_string(row->line));
  std::string text = rows.empty() ? "" : "\nUnsupported:\n";
  for (const auto& [kind, where] : lines) {
    text += std::format("  {} (line {}): {}\n", kind.first, Abridge(where, 3), kind.second);
  }
  return text;
}

std::string Counts(const std::vector<OpResult>& ops) {
  const auto tally = [&](const auto& names, const auto& matches) {
    std::vector<std::string> parts;
    for (const std::string_view name : names) {
      const auto count =
          std::ranges::count_if(ops, [&](const OpResult& row) { return matches(row, name); });
      if (count > 0) parts.push_back(std::format("{} {}", count, name));
    }
    return parts.empty() ? "none" : Join(parts);
  };
  return std::format(
      "  ops       {}\n  evidence  {}\n",
      tally(kVerdictNames,
            [](const OpResult& row, std::string_view name) { return Name(row.verdict) == name; }),
      tally(kEvidenceNames, [](const OpResult& row, std::string_view name) {
        return row.evidence && Name(*row.evidence) == name;
      }));
}

std::string LastDrift(const std::vector<OpResult>& ops) {
  for (auto row = ops.rbegin(); row != ops.rend(); ++row) {
    if (const auto& drift = row->drift) {
      return std::format("  drift     at %{}, from fp64: subject {:.2g}, LibTorch {:.2g}\n",
                         row->value, drift->subject, drift->reference);
    }
  }
  return "";
}

std::string Paint(Verdict verdict) {
  const char* code = Fails(verdict) ? "31" : "33";
  return std::format("\x1b[1;{}m{}\x1b[0m", Passes(verdict) ? "32" : code, Name(verdict));
}

}  // namespace

std::string Summarize(const RunRecord& record, bool color) {
  const RunResult& result = record.result;
  std::map<Verdict, Rows> rows;
  Rows failures;
  for (const OpResult& row : result.ops) {
    // A region's members are named with the value that closes it.
    if (Fails(row.verdict)) failures.push_back(&row);
    if (row.region.empty()) rows[row.verdict].push_back(&row);
  }

  std::string text =
      std::format(": {} against LibTorch {} on {}\n",
                  result.subject == "engine" ? "difftest's own engine" : result.subject,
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
  text += "\n" + Counts(result.ops) + LastDrift(result.ops);
  for (size_t i = 0; i < std::min(result.assumed.size(), kMostRows); ++i) {
    const bool is_cut = i + 1 == kMostRows && result.assumed.size() > kMostRows;
    text += std::format(
        "  {:10}{}\n", i == 0 ? "assumed" : "",
        is_cut ? std::format("and {} more", result.assumed.size() - i) : result.assumed[i]);
  }
  return (color ? Paint(result.verdict) : std::string(Name(result.verdict))) + Printable(text);
}

}  // namespace difftest::harness
