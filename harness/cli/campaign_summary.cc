#include <algorithm>
#include <ranges>

#include "harness/base/text.h"
#include "harness/cli/summary.h"
#include "harness/runs/campaign/bugs.h"
#include "harness/runs/campaign/record.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// A label, and items that wrap under each other.
std::string Wrapped(std::string_view label, const std::vector<std::string>& items) {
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

std::string BugLines(const std::vector<Finding>& findings, const std::vector<size_t>& bug,
                     const Hints& hints) {
  const Finding& first = findings[bug[0]];
  int64_t cases = 0;
  bool is_new = false;
  Words others;
  for (const size_t i : bug) {
    cases += findings[i].count;
    is_new |= findings[i].is_new;
    if (i != bug[0])
      others.push_back(Format("{} in {} ({})", findings[i].op, findings[i].dtype, findings[i].id));
  }
  return Format("\nFinding {}{}: {}\n{}{}{}  seen in {}, and shrunk to {} and {} in {}:\n  {}\n",
                first.id, is_new ? "" : " (seen before)", first.Title(), CauseLines(first.cause),
                WorstLine(first.row),
                others.empty() ? "" : Format("  it also shows as {}\n", Abridge(others, 3)),
                Count(cases, "case"), Count(first.ops, "op"), Count(first.elements, "element"),
                first.folder, hints.Command({"show", std::to_string(first.id)}));
}

Words OpsWith(const CampaignRecord& campaign, Verdict verdict) {
  constexpr size_t kMostOps = 4;
  std::vector<std::pair<int64_t, std::string>> ops;
  for (const OpCounts& op : campaign.ops) {
    if (CountOf(verdict, op.doubts) > 0) ops.emplace_back(-CountOf(verdict, op.doubts), op.op);
  }
  std::ranges::sort(ops);
  Words items;
  for (const auto& [count, op] : ops | std::views::take(kMostOps))
    items.push_back(Format("{} ({})", op, -count));
  if (ops.size() > kMostOps) items.push_back(Format("and {} more", ops.size() - kMostOps));
  return items;
}

std::string CountLines(const CampaignRecord& campaign) {
  constexpr size_t kMostNamedOps = 8;
  Words kinds;
  for (size_t i = 0; i < kCaseKindNames.size(); ++i) {
    if (campaign.kinds.at(i) > 0)
      kinds.push_back(Count(campaign.kinds.at(i), i == 0 ? "single op" : kCaseKindNames.at(i)));
  }
  kinds.push_back(Format("in {:.1f} s from seed {}", campaign.seconds, campaign.seed));
  Words ops;
  Words unjudged;
  for (const OpCounts& op : campaign.ops) {
    ops.push_back(op.op);
    if (op.conclusive <= 0) unjudged.push_back(op.op);
  }
  if (!unjudged.empty()) unjudged = {Abridge(unjudged, 4)};
  if (ops.size() > kMostNamedOps) ops = {Format("{} different ones", ops.size())};
  return Wrapped("cases", kinds) +
         Wrapped("verdicts", NamedCounts(kVerdictNames, campaign.verdicts)) +
         Wrapped("profile", campaign.profile) + Wrapped("ops", ops) +
         Wrapped(" LibTorch off", OpsWith(campaign, Verdict::kReferenceWrong)) +
         Wrapped(" inconclusive", OpsWith(campaign, Verdict::kInconclusive)) +
         Wrapped(" unsupported", OpsWith(campaign, Verdict::kUnsupported)) +
         Wrapped(" never judged", unjudged);
}

std::string Coverage(const CampaignRecord& campaign) {
  std::vector<std::pair<std::string, std::vector<std::string>>> groups;
  std::vector<std::string> missed;
  for (const auto& [name, cases] : campaign.coverage) {
    const std::string group = name.substr(0, name.find(':'));
    if (groups.empty() || groups.back().first != group) groups.emplace_back().first = group;
    if (cases > 0)
      groups.back().second.push_back(Format("{} ({})", name.substr(group.size() + 2), cases));
    if (cases == 0) missed.push_back(name);
  }
  std::string text = "\nCases that reached:\n";
  for (const auto& [group, items] : groups) text += Wrapped(group, items);
  return text + Wrapped("not reached", missed);
}

std::string ShardsOf(const CampaignRecord& campaign) {
  if (campaign.shards == 1) return "";
  return campaign.shard ? Format(" in shard {}/{}", *campaign.shard, campaign.shards)
                        : Format(" in {} of {} shards", campaign.parts.size(), campaign.shards);
}

}  // namespace

std::string LackingShards(const CampaignRecord& campaign) {
  Words missing;
  Words unfinished;
  for (int64_t shard = 1; shard <= campaign.shards && !campaign.parts.empty(); ++shard) {
    const auto part = std::ranges::lower_bound(campaign.parts, shard, {}, &ShardRecord::shard);
    const bool is_there = part != campaign.parts.end() && part->shard == shard;
    if (!is_there || !part->has_ended)
      (is_there ? unfinished : missing).push_back(std::to_string(shard));
  }
  Words clauses;
  if (!missing.empty()) clauses.push_back("the store lacks shard " + Abridge(missing));
  if (!unfinished.empty()) clauses.push_back(Format("shard {} did not end", Abridge(unfinished)));
  return Join(clauses, "; ");
}

std::string SummarizeCampaign(const CampaignRecord& campaign, const Hints& hints, bool color) {
  constexpr size_t kMostFindings = 20;
  const std::vector<std::vector<size_t>> bugs = GroupedByBug(campaign.findings);
  std::string text = Format(": {} against LibTorch {} on {}{}{}\n",
                            SubjectTitle(campaign.subject, campaign.subject_version),
                            campaign.environment.libtorch_version, Count(campaign.cases, "case"),
                            campaign.models.empty() ? "" : " near " + Abridge(campaign.models, 2),
                            ShardsOf(campaign));
  if (const std::string lack = LackingShards(campaign); !lack.empty())
    text += Format("  It is not whole: {}.\n", lack);
  for (const Gap& gap : GapsOf(campaign)) text += Format("  {}\n", gap.text);
  for (const std::vector<size_t>& bug : bugs | std::views::take(kMostFindings))
    text += BugLines(campaign.findings, bug, hints);
  if (bugs.size() > kMostFindings)
    text += Format("\nAnd {} more; --json lists them all.\n", bugs.size() - kMostFindings);
  if (campaign.cases > 0) text += "\n" + CountLines(campaign) + Coverage(campaign);
  return Paint(campaign.verdict ? Name(*campaign.verdict) : "unfinished", color) + Printable(text);
}

}  // namespace difftest::harness
