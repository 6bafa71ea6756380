#include "harness/campaign/record.h"

#include <nlohmann/json.hpp>
#include "harness/json.h"
#include "harness/record.h"
#include "harness/subjects/live.h"

namespace difftest::harness {
namespace {

constexpr int kFormatVersion = 1;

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
  const auto& [plan, environment, result, command, subject_version] = record;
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
  for (const auto& [op, cases, doubts] : result.ops) {
    ops.push_back({{"op", op}, {"uses", cases}});
    for (const Verdict verdict :
         {Verdict::kReferenceWrong, Verdict::kInconclusive, Verdict::kUnsupported})
      ops.back()[Name(verdict)] = doubts.at(static_cast<size_t>(verdict));
  }
  Json findings = Json::array();
  for (const Finding& finding : result.findings) findings.push_back(ToJson(finding));
  Json json = {{"format", kFormatVersion},
               {"id", nullptr},
               {"verdict", Name(result.verdict())},
               {"subject", plan.subject},
               {"subject_version", TextOrNull(subject_version)},
               {"seed", plan.seed},
               {"models", plan.models},
               {"profile", Declarations(plan.profile)},
               {"tolerances", ToJson(plan.profile.tolerances)},
               {"command", command}};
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
  return json;
}

}  // namespace difftest::harness
