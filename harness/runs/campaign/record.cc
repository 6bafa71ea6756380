#include "harness/runs/campaign/record.h"

#include <algorithm>
#include <functional>

#include "harness/engines/live.h"
#include "harness/runs/campaign/bugs.h"

namespace difftest::harness {
namespace {

void AddEach(std::span<int64_t> sums, std::span<const int64_t> counts) {
  std::ranges::transform(sums, counts, sums.begin(), std::plus());
}

// Each of `others` is joined to the item with its `key`, or else appended.
template <typename Item, typename Key, typename Join>
void JoinLists(std::vector<Item>& items, const std::vector<Item>& others, const Key& key,
               const Join& join) {
  for (const Item& other : others) {
    const auto same = std::ranges::find(items, std::invoke(key, other), key);
    same == items.end() ? items.push_back(other) : join(*same, other);
  }
}

}  // namespace

void CampaignRecord::SetResult(const CampaignResult& result) {
  static_cast<CampaignResult&>(*this) = result;
  std::erase_if(coverage, [&](const auto& entry) {
    const std::string& name = entry.first;
    return !IsOurs(subject) &&
           (name.starts_with("simd:") || name.starts_with("kernel:") || name.starts_with("pass"));
  });
  std::erase_if(ops, [](const OpCounts& op) { return op.uses == 0; });
  std::ranges::sort(ops, {}, &OpCounts::op);
  Conclude();
}

void CampaignRecord::Add(const CampaignResult& part) {
  cases += part.cases;
  invalid += part.invalid;
  seconds += part.seconds;
  AddEach(verdicts, part.verdicts);
  AddEach(kinds, part.kinds);
  JoinLists(coverage, part.coverage, &std::pair<std::string, int64_t>::first,
            [](auto& entry, const auto& other) { entry.second += other.second; });
  JoinLists(ops, part.ops, &OpCounts::op, [](OpCounts& op, const OpCounts& other) {
    op.uses += other.uses;
    op.conclusive += other.conclusive;
    AddEach(op.doubts, other.doubts);
  });
  JoinLists(findings, part.findings, &Finding::id, [](Finding& finding, const Finding& other) {
    finding.count += other.count;
    finding.first_case = std::min(finding.first_case, other.first_case);
    finding.is_new |= other.is_new;
  });
  std::ranges::sort(ops, {}, &OpCounts::op);
  std::ranges::sort(findings, {}, &Finding::first_case);
  Conclude();
}

void CampaignRecord::Conclude() {
  using enum Verdict;
  const auto has = [&](Verdict some) { return CountOf(some, verdicts) > 0; };
  if (has_failed()) {
    verdict = has(kCrash) ? kCrash : kDiverge;
  } else if (has(kAgree) || has(kReferenceWrong)) {
    verdict = GapsOf(*this).empty() ? kAgree : kInconclusive;
  } else {
    verdict = has(kUnsupported) ? kUnsupported : kInconclusive;
  }
}

std::vector<std::string> CampaignRecord::ValuesOf(std::string_view option) const {
  std::vector<std::string> values;
  for (size_t i = 0; i + 1 < command.size(); ++i) {
    if (command[i] == option) values.push_back(command[++i]);
  }
  return values;
}

void ListFields(Fields& fields, OpCounts& op) {
  using enum Verdict;
  std::optional<int64_t> conclusive =
      fields.is_reading() ? std::nullopt : std::optional(op.conclusive);
  fields("op", op.op);
  fields("uses", op.uses);
  fields("conclusive", conclusive);
  for (const Verdict doubt : {kReferenceWrong, kInconclusive, kUnsupported})
    fields(Name(doubt), op.doubts.at(static_cast<size_t>(doubt)));
  // A store of version 7 has not counted them.
  op.conclusive = conclusive.value_or(op.uses - CountOf(kInconclusive, op.doubts) -
                                      CountOf(kUnsupported, op.doubts));
}

void ListFields(Fields& fields, ShardRecord& part) {
  fields("shard", part.shard);
  fields("id", part.id);
  fields("cases", part.cases);
  fields("ended", part.has_ended);
}

void ListFields(Fields& fields, CampaignRecord& campaign) {
  std::vector<std::string> gaps;
  for (const Gap& gap : GapsOf(campaign)) gaps.push_back(gap.text);
  Json coverage = Json::object();
  for (const auto& [name, cases] : campaign.coverage) coverage[name] = cases;

  fields.Derived("format", 1);
  fields("id", campaign.id);
  fields("verdict", campaign.verdict);
  fields.Derived("gaps", gaps);
  fields("subject", campaign.subject);
  fields.OrNull("subject_version", campaign.subject_version);
  fields("seed", campaign.seed);
  fields("models", campaign.models);
  fields("profile", campaign.profile);
  fields("tolerances", campaign.tolerances);
  fields("command", campaign.command);
  fields("shard", campaign.shard);
  fields("shards", campaign.shards);
  ListFields(fields, campaign.environment);
  fields("cases", campaign.cases);
  fields("seconds", campaign.seconds);
  fields("first_failure_seconds", campaign.first_failure_seconds);
  fields("interrupted", campaign.was_interrupted);
  ListCounts(fields, "kinds", kCaseKindNames, campaign.kinds);
  ListCounts(fields, "counts", kVerdictNames, campaign.verdicts);
  fields("invalid", campaign.invalid);
  fields("findings", campaign.findings);
  std::vector<std::vector<int64_t>> bugs;
  for (const std::vector<size_t>& places : GroupedByBug(campaign.findings)) {
    bugs.emplace_back();
    for (const size_t i : places) bugs.back().push_back(campaign.findings[i].id);
  }
  fields.Derived("bugs", bugs);
  fields("coverage", coverage);
  fields("ops", campaign.ops);
  if (!campaign.parts.empty()) fields("parts", campaign.parts);

  campaign.coverage.clear();
  for (const auto& [name, cases] : coverage.items()) campaign.coverage.emplace_back(name, cases);
}

}  // namespace difftest::harness
