#include "harness/cli/campaign_summary.h"

#include <algorithm>
#include <ostream>

#include "harness/cli/summary.h"
#include "harness/text.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

constexpr size_t kMostFindings = 20;
constexpr size_t kMostNamedOps = 8;

// As one word of a shell command.
std::string ShellWord(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("-_./:").find(c) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, is_plain)) return text.starts_with('-') ? "./" + text : text;
  return "'" + Join(Split(text, '\''), "'\\''") + "'";
}

// A label, and items that wrap under each other.
std::string Row(std::string_view label, const std::vector<std::string>& items) {
  constexpr size_t kIndent = 16;
  constexpr size_t kWidth = 100;
  std::string text = Format("  {:{}}", label, kIndent - 2);
  for (size_t column = kIndent; const std::string& item : items) {
    if (column > kIndent && column + item.size() + 2 > kWidth) {
      text += ",\n" + std::string(column = kIndent, ' ');
    } else if (column > kIndent) {
      text += ", ";
    }
    text += item;
    column += item.size() + 2;
  }
  return items.empty() ? "" : text + "\n";
}

std::string Describe(const Finding& finding) {
  std::string text =
      Format("\nFinding {}{}: {}\n", finding.id, finding.is_new ? "" : " (known)", Title(finding));
  for (const std::string& clause : Split(finding.cause, ';'))
    text += Format("  {}\n", clause.substr(clause.starts_with(' ') ? 1 : 0));
  return text +
         Format("  seen in {}, and shrunk to {} and {}:\n  difftest run {}{}\n",
                Count(finding.count, "case"), Count(finding.ops, "op"),
                Count(finding.elements, "element"), ShellWord(finding.folder),
                finding.subject == "engine" ? "" : " --subject " + ShellWord(finding.subject));
}

std::vector<std::string> OpsWith(const CampaignResult& result, Verdict verdict) {
  constexpr size_t kMostOps = 4;
  const auto count_of = [&](const CampaignResult::OpCounts& op) {
    return op.doubts.at(static_cast<size_t>(verdict));
  };
  std::vector<CampaignResult::OpCounts> ops = result.ops;
  std::erase_if(ops, [&](const auto& op) { return count_of(op) == 0; });
  std::ranges::stable_sort(ops, std::greater(), count_of);
  std::vector<std::string> items;
  for (size_t i = 0; i < std::min(ops.size(), kMostOps); ++i)
    items.push_back(Format("{} ({})", ops[i].op, count_of(ops[i])));
  if (ops.size() > kMostOps) items.push_back(Format("and {} more", ops.size() - kMostOps));
  return items;
}

std::string Counts(const CampaignRecord& record) {
  const CampaignResult& result = record.result;
  std::vector<std::string> verdicts;
  for (size_t i = 0; i < kVerdictNames.size(); ++i) {
    if (result.verdicts.at(i) > 0)
      verdicts.push_back(Format("{} {}", result.verdicts.at(i), kVerdictNames.at(i)));
  }
  std::vector<std::string> kinds;
  for (size_t i = 0; const char* kind : {"single op", "graph", "mutation"}) {
    if (const int64_t count = result.kinds.at(i++); count > 0) kinds.push_back(Count(count, kind));
  }
  kinds.push_back(Format("in {:.1f} s from seed {}", result.seconds, record.plan.seed));
  std::vector<std::string> ops;
  for (const CampaignResult::OpCounts& op : result.ops) ops.push_back(op.op);
  if (ops.size() > kMostNamedOps) ops = {Format("{} different ones", ops.size())};
  return Row("cases", kinds) + Row("verdicts", verdicts) +
         Row("profile", Declarations(record.plan.profile)) + Row("ops", ops) +
         Row(" LibTorch off", OpsWith(result, Verdict::kReferenceWrong)) +
         Row(" inconclusive", OpsWith(result, Verdict::kInconclusive)) +
         Row(" unsupported", OpsWith(result, Verdict::kUnsupported));
}

std::string Coverage(const CampaignResult& result) {
  std::vector<std::pair<std::string, std::vector<std::string>>> groups;
  std::vector<std::string> missed;
  for (const auto& [name, cases] : result.coverage) {
    const std::string group = name.substr(0, name.find(':'));
    if (groups.empty() || groups.back().first != group) groups.emplace_back().first = group;
    if (cases > 0)
      groups.back().second.push_back(Format("{} ({})", name.substr(group.size() + 2), cases));
    if (cases == 0) missed.push_back(name);
  }
  std::string text = "\nCases that reached:\n";
  for (const auto& [group, items] : groups) text += Row(group, items);
  return text + Row("not reached", missed);
}

}  // namespace

std::string Title(const Finding& finding) {
  std::string what = finding.kind == "crash" ? "a crash" : "wrong " + finding.kind;
  if (finding.cause.starts_with("it ran for more")) what = "a hang";
  if (finding.side != "subject") what += " of LibTorch";
  return Format("{}: {} in {}{}", finding.op, what, finding.dtype,
                finding.attributes.empty() ? "" : " with " + Join(finding.attributes));
}

std::string Progress(const CampaignResult& result) {
  if (result.was_interrupted)
    return "finishing the cases that are running; Ctrl-C again leaves at once";
  if (result.cases == 0) return "starting";
  return Format(
      "{} in {:.0f} s, {:.0f} a second, coverage {}/{}, {}", Count(result.cases, "case"),
      result.seconds, static_cast<double>(result.cases) / result.seconds,
      std::ranges::count_if(result.coverage, [](const auto& entry) { return entry.second > 0; }),
      result.coverage.size(), Count(result.findings.size(), "finding"));
}

std::string Summarize(const CampaignRecord& record, bool color) {
  const CampaignResult& result = record.result;
  std::string text =
      Format(": {} against LibTorch {} on {}{}{}\n", SubjectTitle(record.plan.subject),
             record.environment.libtorch_version, Count(result.cases, "case"),
             record.plan.models.empty() ? "" : " near " + Abridge(record.plan.models, 2),
             result.was_interrupted ? ", until it was interrupted" : "");
  for (size_t i = 0; i < std::min(result.findings.size(), kMostFindings); ++i)
    text += Describe(result.findings[i]);
  if (result.findings.size() > kMostFindings)
    text +=
        Format("\nAnd {} more; --json lists them all.\n", result.findings.size() - kMostFindings);
  if (result.cases > 0) text += "\n" + Counts(record) + Coverage(result);
  return Paint(result.verdict(), color) + Printable(text);
}

void LiveLine::Show(const std::string& text) {
  const auto now = std::chrono::steady_clock::now();
  if (now - shown_ < std::chrono::milliseconds(console_->is_live ? 200 : 30'000)) return;
  shown_ = now;
  Clear();
  // A line that wrapped could not be redrawn.
  *console_->err << (console_->is_live ? "\x1b[?7l" + Printable(text) + "\x1b[?7h"
                                       : Printable(text) + "\n")
                 << std::flush;
}

void LiveLine::Say(const std::string& text) {
  Clear();
  *console_->err << Printable(text) << "\n";
}

void LiveLine::Clear() {
  if (console_->is_live) *console_->err << "\r\x1b[K" << std::flush;
}

}  // namespace difftest::harness
