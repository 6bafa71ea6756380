#include "harness/campaign/record.h"

#include <nlohmann/json.hpp>

namespace difftest::harness {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;

Json ToJson(const Finding& finding) {
  return {{"id", finding.id},
          {"new", finding.is_new},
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
          {"case", finding.folder}};
}

}  // namespace

Json ToJson(const CampaignRecord& record) {
  const auto& [plan, environment, result] = record;
  Json counts;
  for (size_t i = 0; i < kVerdictNames.size(); ++i)
    counts[kVerdictNames.at(i)] = result.verdicts.at(i);
  Json coverage = Json::object();
  for (const auto& [name, cases] : result.coverage) coverage[name] = cases;
  Json ops = Json::array();
  for (const auto& [op, cases, doubts] : result.ops) {
    ops.push_back({{"op", op}, {"uses", cases}});
    for (const Verdict verdict :
         {Verdict::kReferenceWrong, Verdict::kInconclusive, Verdict::kUnsupported})
      ops.back()[Name(verdict)] = doubts.at(static_cast<size_t>(verdict));
  }
  Json findings = Json::array();
  for (const Finding& finding : result.findings) findings.push_back(ToJson(finding));
  return {{"format", kFormatVersion},
          {"verdict", Name(result.verdict())},
          {"subject", plan.subject},
          {"seed", plan.seed},
          {"models", plan.models},
          {"profile", Declarations(plan.profile)},
          {"time", environment.time},
          {"difftest_version", environment.difftest_version},
          {"libtorch_version", environment.libtorch_version},
          {"cpu", environment.cpu},
          {"git_commit", environment.git_commit.empty() ? Json() : Json(environment.git_commit)},
          {"cases", result.cases},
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
          {"ops", ops}};
}

}  // namespace difftest::harness
