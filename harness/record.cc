#include "harness/record.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "harness/files/profile.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;

// JSON has no numbers for NaN and infinity, and a report must tell them apart.
Json Number(double value) {
  if (std::isnan(value)) return "nan";
  return std::isfinite(value) ? Json(value) : Json(Format("{}", value));
}

Json TextOrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json ToJson(const std::optional<Drift>& drift) {
  return drift ? Json{{"subject", Number(drift->subject)}, {"reference", Number(drift->reference)}}
               : Json();
}

Json ToJson(const Frame& frame) {
  return {{"frame", frame.index},
          {"function", frame.function},
          {"verdict", Name(frame.verdict)},
          {"output", TextOrNull(frame.output)},
          {"drift", ToJson(frame.drift)}};
}

Json ToJson(const PrecisionLoss& loss) {
  return {{"value", loss.value},
          {"op", loss.op},
          {"line", loss.line},
          {"sqnr_db", loss.sqnr_db ? Json(*loss.sqnr_db) : Json()},
          {"overflowed", loss.overflowed},
          {"clipped", nullptr}};
}

Json ToJson(const OpResult& row) {
  Json json = {{"function", row.function},
               {"value", row.value},
               {"op", row.op},
               {"line", row.line},
               {"verdict", Name(row.verdict)},
               {"evidence", row.evidence ? Json(Name(*row.evidence)) : Json()},
               {"ratio", row.ratio ? Json(*row.ratio) : Json()},
               {"cause", TextOrNull(row.cause)},
               {"view", row.is_view},
               {"type", TextOrNull(row.type)},
               {"region", TextOrNull(row.region)},
               {"worst", nullptr},
               {"errors", nullptr},
               {"drift", ToJson(row.drift)}};
  if (const auto& worst = row.worst) {
    json["worst"] = {{"index", worst->index},
                     {"subject", Number(worst->subject)},
                     {"expected", Number(worst->expected)},
                     {"bound", Number(worst->bound)}};
  }
  if (const auto& errors = row.statistics) {
    json["errors"] = {{"elements", errors->elements},
                      {"outside", errors->outside},
                      {"max", Number(errors->max_error)},
                      {"rms", Number(errors->rms_error)},
                      {"rms_value", Number(errors->rms_value)}};
  }
  return json;
}

Json ToJson(const Port& port) {
  return {{"function", port.function},
          {"value", port.value},
          {"dtype", Name(port.dtype)},
          {"shape", port.shape}};
}

template <typename Item>
Json ToJson(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(ToJson(item));
  return list;
}

}  // namespace

Json ToJson(const RunRecord& record) {
  const RunResult& result = record.result;
  Json counts;
  for (size_t i = 0; i < kVerdictNames.size(); ++i) {
    counts[kVerdictNames.at(i)] =
        std::ranges::count(result.ops, static_cast<Verdict>(i), &OpResult::verdict);
  }
  Json evidence;
  for (size_t i = 0; i < kEvidenceNames.size(); ++i) {
    evidence[kEvidenceNames.at(i)] = std::ranges::count(
        result.ops, std::optional(static_cast<Evidence>(i)), &OpResult::evidence);
  }
  const Environment& environment = record.environment;
  return {{"format", kFormatVersion},
          {"verdict", Name(result.verdict)},
          {"subject", result.subject},
          {"model", record.model},
          {"model_sha256", record.model_sha256},
          {"seed", record.seed},
          {"threads", record.threads},
          {"simd", TextOrNull(record.simd)},
          {"disabled_passes", record.disabled_passes},
          {"dtype", record.dtype ? Json(Name(*record.dtype)) : Json()},
          {"profile", Declarations(record.profile)},
          {"time", environment.time},
          {"difftest_version", environment.difftest_version},
          {"libtorch_version", environment.libtorch_version},
          {"cpu", environment.cpu},
          {"git_commit", TextOrNull(environment.git_commit)},
          {"seconds", result.seconds},
          {"inputs", ToJson(result.inputs)},
          {"outputs", ToJson(result.outputs)},
          {"counts", counts},
          {"evidence", evidence},
          {"assumed", result.assumed},
          {"warnings", result.warnings},
          {"frames", ToJson(result.frames)},
          {"precision", ToJson(result.precision)},
          {"ops", ToJson(result.ops)}};
}

std::string Dump(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace difftest::harness
