#include <algorithm>
#include <set>

#include "harness/campaign/gaps.h"
#include "harness/cli/summary.h"
#include "harness/text.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

constexpr size_t kMostFindings = 20;
constexpr size_t kMostNamedOps = 8;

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

std::string Describe(const Json& finding, const Hints& hints) {
  const std::string id = Text(finding["id"]);
  return Format("\nFinding {}{}: {}\n{}{}  seen in {}, and shrunk to {} and {} in {}:\n  {}\n", id,
                finding["new"] == true ? "" : " (seen before)", TitleOf(finding),
                CauseLines(finding["cause"]), WorstLine(finding["row"]),
                Count(finding["count"], "case"), Count(finding["ops"], "op"),
                Count(finding["elements"], "element"), Text(finding["case"]),
                hints.Command({"show", id}));
}

std::vector<std::string> OpsWith(const Json& campaign, const char* verdict) {
  constexpr size_t kMostOps = 4;
  std::vector<std::pair<int64_t, std::string>> ops;
  for (const Json& op : campaign["ops"]) {
    if (op[verdict] > 0) ops.emplace_back(-op[verdict].get<int64_t>(), Text(op["op"]));
  }
  std::ranges::sort(ops);
  std::vector<std::string> items;
  for (size_t i = 0; i < std::min(ops.size(), kMostOps); ++i)
    items.push_back(Format("{} ({})", ops[i].second, -ops[i].first));
  if (ops.size() > kMostOps) items.push_back(Format("and {} more", ops.size() - kMostOps));
  return items;
}

std::string Counts(const Json& campaign) {
  std::vector<std::string> verdicts;
  for (const auto& [name, count] : campaign["counts"].items()) {
    if (count > 0) verdicts.push_back(Format("{} {}", Text(count), name));
  }
  std::vector<std::string> kinds;
  const Json counts = campaign.value("kinds", Json::object());
  for (const auto& [kind, count] : counts.items()) {
    if (count > 0) kinds.push_back(Count(count, kind == "op" ? "single op" : kind));
  }
  kinds.push_back(
      Format("in {:.1f} s from seed {}", NumberOf(campaign["seconds"]), Text(campaign["seed"])));
  std::vector<std::string> ops;
  std::vector<std::string> unjudged;
  for (const Json& op : campaign["ops"]) {
    ops.push_back(Text(op["op"]));
    if (ConclusiveUses(op) <= 0) unjudged.push_back(Text(op["op"]));
  }
  if (!unjudged.empty()) unjudged = {Abridge(unjudged, 4)};
  if (ops.size() > kMostNamedOps) ops = {Format("{} different ones", ops.size())};
  return Row("cases", kinds) + Row("verdicts", verdicts) +
         Row("profile", Texts(campaign["profile"])) + Row("ops", ops) +
         Row(" LibTorch off", OpsWith(campaign, "reference_wrong")) +
         Row(" inconclusive", OpsWith(campaign, "inconclusive")) +
         Row(" unsupported", OpsWith(campaign, "unsupported")) + Row(" never judged", unjudged);
}

std::string Coverage(const Json& campaign) {
  std::vector<std::pair<std::string, std::vector<std::string>>> groups;
  std::vector<std::string> missed;
  for (const auto& [name, cases] : campaign["coverage"].items()) {
    const std::string group = name.substr(0, name.find(':'));
    if (groups.empty() || groups.back().first != group) groups.emplace_back().first = group;
    if (cases > 0)
      groups.back().second.push_back(Format("{} ({})", name.substr(group.size() + 2), Text(cases)));
    if (cases == 0) missed.push_back(name);
  }
  std::string text = "\nCases that reached:\n";
  for (const auto& [group, items] : groups) text += Row(group, items);
  return text + Row("not reached", missed);
}

std::string ShardsOf(const Json& campaign) {
  if (campaign["shards"] == 1) return "";
  return campaign["shard"].is_null()
             ? Format(" in {} of {} shards", campaign["parts"].size(), Text(campaign["shards"]))
             : Format(" in shard {}/{}", Text(campaign["shard"]), Text(campaign["shards"]));
}

}  // namespace

std::string LackingShards(const Json& campaign) {
  if (!campaign.contains("parts")) return "";
  std::set<int64_t> present;
  std::vector<std::string> unfinished;
  for (const Json& part : campaign["parts"]) {
    present.insert(part["shard"].get<int64_t>());
    if (part["ended"] == false) unfinished.push_back(Text(part["shard"]));
  }
  std::vector<std::string> missing;
  for (int64_t shard = 1; shard <= campaign["shards"].get<int64_t>(); ++shard) {
    if (!present.contains(shard)) missing.push_back(std::to_string(shard));
  }
  std::vector<std::string> clauses;
  if (!missing.empty()) clauses.push_back("the store lacks shard " + Abridge(missing));
  if (!unfinished.empty()) clauses.push_back(Format("shard {} did not end", Abridge(unfinished)));
  return Join(clauses, "; ");
}

std::string SummarizeCampaign(const Json& campaign, const Hints& hints, bool color) {
  const bool was_killed = campaign["verdict"].is_null();
  const Json& findings = campaign["findings"];
  std::string text =
      Format(": {} against LibTorch {} on {}{}{}\n", SubjectOf(campaign),
             Text(campaign["libtorch_version"]),
             campaign["cases"].is_null() ? "cases" : Count(campaign["cases"], "case"),
             campaign["models"].empty() ? "" : " near " + Abridge(Texts(campaign["models"]), 2),
             ShardsOf(campaign));
  if (const std::string lack = LackingShards(campaign); !lack.empty())
    text += Format("  It is not whole: {}.\n", lack);
  for (const Json& gap : campaign["gaps"]) text += Format("  {}\n", Text(gap));
  for (size_t i = 0; i < std::min(findings.size(), kMostFindings); ++i)
    text += Describe(findings[i], hints);
  if (findings.size() > kMostFindings)
    text += Format("\nAnd {} more; --json lists them all.\n", findings.size() - kMostFindings);
  if (campaign["cases"] > 0) text += "\n" + Counts(campaign) + Coverage(campaign);
  return Paint(was_killed ? "unfinished" : campaign["verdict"], color) + Printable(text);
}

}  // namespace difftest::harness
