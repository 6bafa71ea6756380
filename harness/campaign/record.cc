#include "harness/campaign/record.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "harness/campaign/gaps.h"
#include "harness/json.h"
#include "harness/record.h"
#include "harness/subjects/live.h"

namespace difftest::harness {
namespace {

constexpr int kFormatVersion = 1;

std::string_view VerdictOf(const Json& counts) {
  const auto has = [&](Verdict verdict) { return counts.value<int64_t>(Name(verdict), 0) > 0; };
  if (has(Verdict::kCrash)) return Name(Verdict::kCrash);
  if (has(Verdict::kDiverge)) return Name(Verdict::kDiverge);
  if (has(Verdict::kAgree) || has(Verdict::kReferenceWrong)) return Name(Verdict::kAgree);
  return Name(has(Verdict::kUnsupported) ? Verdict::kUnsupported : Verdict::kInconclusive);
}

// Adds each whole number of one object to its namesake in the other.
void AddCounts(Json& sums, const Json& counts) {
  for (const auto& [name, count] : counts.items()) {
    if (count.is_number_integer()) sums[name] = sums.value<int64_t>(name, 0) + count.get<int64_t>();
  }
}

// Joins two lists of objects by `key`, and sorts them by `order`.
void JoinLists(Json& list, const Json& others, const char* key, const char* order,
               void (*join)(Json&, const Json&)) {
  std::map<Json, Json> items;
  for (const Json& item : list) items[item[key]] = item;
  for (const Json& item : others) {
    if (const auto [place, is_new] = items.try_emplace(item[key], item); !is_new)
      join(place->second, item);
  }
  list = Json::array();
  for (auto& [name, item] : items) list.push_back(std::move(item));
  std::ranges::stable_sort(list.get_ref<Json::array_t&>(), {},
                           [&](const Json& item) -> const Json& { return item[order]; });
}

void JoinSightings(Json& finding, const Json& other) {
  finding["count"] = finding["count"].get<int64_t>() + other["count"].get<int64_t>();
  finding["first_case"] =
      std::min(finding["first_case"].get<int64_t>(), other["first_case"].get<int64_t>());
  finding["new"] = finding["new"] == true || other["new"] == true;
}

}  // namespace

Json ToJson(const Finding& finding) {
  return {{"id", finding.id},
          {"new", finding.is_new},
          {"subject", finding.subject},
          {"side", finding.side},
          {"op", finding.op},
          {"kind", finding.kind},
          {"dtype", finding.dtype},
          {"attributes", finding.attributes},
          {"cause", finding.cause},
          {"count", finding.count},
          {"first_case", finding.first_case},
          {"ops", finding.ops},
          {"elements", finding.elements},
          {"case", finding.folder},
          {"row", finding.row.empty() ? Json() : ParseJson(finding.row)}};
}

Json ToJson(const CampaignRecord& record) {
  const auto& [plan, environment, result, command, subject_version, shard] = record;
  Json counts;
  for (size_t i = 0; i < kVerdictNames.size(); ++i)
    counts[kVerdictNames.at(i)] = result.verdicts.at(i);
  Json coverage = Json::object();
  for (const auto& [name, cases] : result.coverage) {
    const bool is_our_engines =
        name.starts_with("simd:") || name.starts_with("kernel:") || name.starts_with("pass");
    if (IsOurs(plan.subject) || !is_our_engines) coverage[name] = cases;
  }
  Json ops = Json::array();
  for (const auto& [op, cases, conclusive, doubts] : result.ops) {
    if (cases == 0) continue;
    ops.push_back({{"op", op}, {"uses", cases}, {"conclusive", conclusive}});
    for (const Verdict verdict :
         {Verdict::kReferenceWrong, Verdict::kInconclusive, Verdict::kUnsupported})
      ops.back()[Name(verdict)] = doubts.at(static_cast<size_t>(verdict));
  }
  std::ranges::sort(ops.get_ref<Json::array_t&>(), {},
                    [](const Json& x) -> const Json& { return x["op"]; });
  Json findings = Json::array();
  for (const Finding& finding : result.findings) findings.push_back(ToJson(finding));
  Json json = {{"format", kFormatVersion},
               {"id", nullptr},
               {"verdict", nullptr},
               {"gaps", nullptr},
               {"subject", plan.subject},
               {"subject_version", TextOrNull(subject_version)},
               {"seed", plan.seed},
               {"models", plan.models},
               {"profile", Declarations(plan.profile)},
               {"tolerances", ToJson(plan.profile.tolerances)},
               {"command", command},
               {"shard", shard.index},
               {"shards", shard.count}};
  json.update(ToJson(environment));
  json.update(
      {{"cases", result.cases},
       {"seconds", result.seconds},
       {"first_failure_seconds",
        result.first_failure_seconds ? Json(*result.first_failure_seconds) : Json()},
       {"interrupted", result.was_interrupted},
       {"kinds",
        {{"op", result.kinds[0]}, {"graph", result.kinds[1]}, {"mutation", result.kinds[2]}}},
       {"counts", counts},
       {"invalid", result.invalid},
       {"findings", findings},
       {"coverage", coverage},
       {"ops", ops}});
  Conclude(json);
  return json;
}

void NoteGaps(Json& campaign) {
  Json texts = Json::array();
  for (const Gap& gap : GapsOf(campaign)) texts.push_back(gap.text);
  campaign["gaps"] = texts;
}

void Conclude(Json& campaign) {
  NoteGaps(campaign);
  const std::string_view verdict = VerdictOf(campaign["counts"]);
  const bool falls_short = verdict == Name(Verdict::kAgree) && !campaign["gaps"].empty();
  campaign["verdict"] = falls_short ? Name(Verdict::kInconclusive) : verdict;
}

bool HasFailed(const Json& campaign) {
  return campaign["counts"].is_object() && IsFailure(VerdictOf(campaign["counts"]));
}

Json Joined(Json campaign, const Json& part) {
  if (part.is_null() || part["cases"].is_null()) return campaign;
  for (const char* name : {"cases", "invalid"})
    campaign[name] = campaign[name].get<int64_t>() + part[name].get<int64_t>();
  campaign["seconds"] = NumberOf(campaign["seconds"]) + NumberOf(part["seconds"]);
  for (const char* name : {"counts", "kinds", "coverage"}) AddCounts(campaign[name], part[name]);
  JoinLists(campaign["ops"], part["ops"], "op", "op", AddCounts);
  JoinLists(campaign["findings"], part["findings"], "id", "first_case", JoinSightings);
  Conclude(campaign);
  return campaign;
}

}  // namespace difftest::harness
