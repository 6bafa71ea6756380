#include "harness/record.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "harness/files/profile.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

constexpr int kFormatVersion = 1;

Json ToJson(const std::optional<Drift>& drift) {
  return drift ? Json{{"subject", Number(drift->subject)}, {"reference", Number(drift->reference)}}
               : Json();
}

// Null too where any error would have passed.
Json ToJson(const std::optional<double>& resolution) {
  return resolution && std::isfinite(*resolution) ? Json(*resolution) : Json();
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
          {"clipped", loss.clipped ? Json(*loss.clipped) : Json()},
          {"cosine", loss.cosine ? Json(*loss.cosine) : Json()},
          {"underflowed", loss.underflowed}};
}

Json ToJson(const Loss::Output& output) {
  return {{"value", output.value},
          {"sqnr_db", Number(output.sqnr_db)},
          {"cosine", Number(output.cosine)}};
}

Json ToJson(const OpToKeep& op) {
  return {{"value", op.value}, {"op", op.op},
          {"line", op.line},   {"origin", TextOrNull(op.origin)},
          {"share", op.share}, {"sqnr_db", Number(op.sqnr_db)}};
}

Json ToJson(const ExpectedOutput& output) {
  return {{"value", output.value},
          {"subject_error", output.subject_error ? Number(*output.subject_error) : Json()},
          {"reference_error", Number(output.reference_error)},
          {"tolerance", Number(output.tolerance)},
          {"off", TextOrNull(output.off)}};
}

Json ToJson(const WorstElement& element) {
  return {{"index", element.index},
          {"subject", Number(element.subject)},
          {"expected", Number(element.expected)},
          {"bound", Number(element.bound)}};
}

Json ToJson(const Note& note) { return {{"kind", note.kind}, {"text", note.text}}; }

Json ToJson(const Neighbour& neighbour) {
  return {{"role", neighbour.role},
          {"value", neighbour.value},
          {"op", neighbour.op},
          {"line", neighbour.line},
          {"type", neighbour.type}};
}

Json ToJson(const Port& port) {
  return {{"function", port.function},
          {"value", port.value},
          {"dtype", Name(port.dtype)},
          {"shape", port.shape}};
}

template <typename Item>
Json ListOf(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(ToJson(item));
  return list;
}

Json ToJson(const Loss& loss) {
  return {{"against", TextOrNull(loss.against)},
          {"samples", loss.samples},
          {"made_up", loss.is_made_up},
          {"min_sqnr_db", loss.min_sqnr_db ? Json(*loss.min_sqnr_db) : Json()},
          {"missed", loss.is_missed},
          {"outputs", ListOf(loss.outputs)},
          {"keep_in_float", ListOf(loss.keep_in_float)}};
}

// A failure that has no Detail, such as a crash, gets one with nothing in it.
Json DetailOf(const OpResult& row) {
  const Detail detail = row.detail.value_or(Detail{.op = row.op});
  const Diagnosis& diagnosis = detail.diagnosis;
  return {{"kind", Name(row.symptom)},
          {"op", detail.op},
          {"dtype", detail.dtype},
          {"attributes", detail.attributes},
          {"explanation", diagnosis.explanation ? ToJson(*diagnosis.explanation) : Json()},
          {"patterns", ListOf(diagnosis.patterns)},
          {"pass", TextOrNull(diagnosis.pass)},
          {"source", TextOrNull(detail.source)},
          {"neighbours", ListOf(detail.neighbours)},
          {"picture", detail.picture ? harness::ToJson(*detail.picture) : Json()}};
}

}  // namespace

Json ToJson(const Picture& picture) {
  Json worst = Json::array();
  for (const WorstElement& element : picture.worst) {
    worst.push_back(ToJson(element));
    worst.back()["ratio"] = element.ratio;
  }
  return {{"shape", picture.shape},
          {"worst", worst},
          {"least_decade", Picture::kLeastDecade},
          {"histogram", picture.histogram},
          {"map_axes", picture.map_axes},
          {"map", picture.map},
          {"by_axis", picture.by_axis}};
}

Json ToJson(const OpResult& row) {
  Json json = {{"function", row.function},
               {"value", row.value},
               {"op", row.op},
               {"line", row.line},
               {"origin", TextOrNull(row.origin)},
               {"verdict", Name(row.verdict)},
               {"evidence", row.evidence ? Json(Name(*row.evidence)) : Json()},
               {"ratio", row.ratio ? Json(*row.ratio) : Json()},
               {"resolution", ToJson(row.resolution)},
               {"cause", TextOrNull(row.cause)},
               {"view", row.is_view},
               {"type", TextOrNull(row.type)},
               {"region", TextOrNull(row.region)},
               {"worst", row.worst ? ToJson(*row.worst) : Json()},
               {"errors", nullptr},
               {"drift", ToJson(row.drift)},
               {"tolerance", TextOrNull(row.tolerance)},
               {"detail", Fails(row.verdict) ? DetailOf(row) : Json()},
               {"finding", nullptr}};
  if (const auto& errors = row.statistics) {
    json["errors"] = {{"elements", errors->elements},     {"outside", errors->outside},
                      {"unchecked", errors->unchecked},   {"max", Number(errors->max_error)},
                      {"rms", Number(errors->rms_error)}, {"rms_value", Number(errors->rms_value)}};
  }
  return json;
}

Json ToJson(const std::vector<reference::Tolerance>& tolerances) {
  Json list = Json::array();
  for (const auto& [op, rtol, atol, reason] : tolerances)
    list.push_back({{"op", op}, {"rtol", rtol}, {"atol", atol}, {"reason", reason}});
  return list;
}

Json ToJson(const Environment& environment) {
  return {{"time", environment.time},
          {"difftest_version", environment.difftest_version},
          {"libtorch_version", environment.libtorch_version},
          {"cpu", environment.cpu},
          {"git_commit", TextOrNull(environment.git_commit)}};
}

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
  Json ops = Json::array();
  for (const OpResult& row : result.ops) ops.push_back(ToJson(row));
  Json json = {{"format", kFormatVersion},
               {"id", nullptr},
               {"verdict", Name(result.verdict)},
               {"resolution", ToJson(result.resolution)},
               {"wanted", result.wanted},
               {"subject", result.subject},
               {"subject_version", TextOrNull(record.subject_version)},
               {"model", record.model},
               {"model_sha256", record.model_sha256},
               {"seed", record.seed},
               {"threads", record.threads},
               {"simd", TextOrNull(record.simd)},
               {"disabled_passes", record.disabled_passes},
               {"dtype", record.dtype ? Json(Name(*record.dtype)) : Json()},
               {"profile", Declarations(record.profile)},
               {"tolerances", ToJson(record.profile.tolerances)},
               {"command", record.command}};
  json.update(ToJson(record.environment));
  json.update({{"seconds", result.seconds},
               {"inputs", ListOf(result.inputs)},
               {"outputs", ListOf(result.outputs)},
               {"counts", counts},
               {"evidence", evidence},
               {"assumed", result.assumed},
               {"warnings", result.warnings},
               {"expected", ListOf(result.expected)},
               {"loss", result.loss ? ToJson(*result.loss) : Json()},
               {"frames", ListOf(result.frames)},
               {"precision", ListOf(result.precision)}});
  json["ops"] = std::move(ops);
  return json;
}

}  // namespace difftest::harness
