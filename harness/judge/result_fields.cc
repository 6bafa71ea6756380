#include "harness/judge/result_fields.h"

#include <cmath>

namespace difftest::harness {

void ListFields(Fields& fields, ErrorStatistics& errors) {
  fields("elements", errors.elements);
  fields("outside", errors.outside);
  fields("unchecked", errors.unchecked);
  fields("max", errors.max_error);
  fields("rms", errors.rms_error);
  fields("rms_value", errors.rms_value);
}

void ListFields(Fields& fields, OpToKeep& op) {
  fields("value", op.value);
  fields("op", op.op);
  fields("line", op.line);
  fields.OrNull("origin", op.origin);
  fields.OrNull("module", op.module);
  fields("ops", op.ops);
  fields("share", op.share);
  fields("sqnr_db", op.sqnr_db);
}

namespace {

// A row has the ratio of its worst element itself, and a picture has one for each.
struct PictureElement : WorstElement {};

void ListFields(Fields& fields, PictureElement& element) {
  ListFields(fields, static_cast<WorstElement&>(element));
  fields("ratio", element.ratio);
}

// A failure that has no Detail, such as a crash, gets one with nothing in it.
void ListDetail(Fields& fields, OpResult& row) {
  Detail& detail = row.detail ? *row.detail : row.detail.emplace(Detail{.op = row.op});
  fields("kind", row.symptom);
  fields("op", detail.op);
  fields("dtype", detail.dtype);
  fields("attributes", detail.attributes);
  fields("explanation", detail.diagnosis.explanation);
  fields("patterns", detail.diagnosis.patterns);
  fields.OrNull("pass", detail.diagnosis.pass);
  fields.OrNull("source", detail.source);
  fields("neighbours", detail.neighbours);
  fields("picture", detail.picture);
  fields("suspects", detail.suspects);
  fields.OrNull("next", detail.next);
  fields("trade", detail.trade);
}

}  // namespace

void ListFields(Fields& fields, Picture& picture) {
  std::vector<PictureElement> worst;
  for (const WorstElement& element : picture.worst) worst.push_back({element});
  fields("shape", picture.shape);
  fields("worst", worst);
  picture.worst.assign(worst.begin(), worst.end());
  fields.Derived("least_decade", Picture::kLeastDecade);
  fields("histogram", picture.histogram);
  fields("map_axes", picture.map_axes);
  fields("map", picture.map);
  fields("by_axis", picture.by_axis);
}

void ListFields(Fields& fields, OpResult& row) {
  fields("function", row.function);
  fields("value", row.value);
  fields("op", row.op);
  fields("line", row.line);
  fields.OrNull("origin", row.origin);
  fields("layer", row.layer);
  fields("token", row.token);
  fields("verdict", row.verdict);
  fields("evidence", row.evidence);
  fields("ratio", row.ratio);
  ListResolution(fields, row.resolution);
  fields.OrNull("cause", row.cause);
  fields("view", row.is_view);
  fields.OrNull("type", row.type);
  fields.OrNull("region", row.region);
  fields("worst", row.worst);
  fields("errors", row.statistics);
  fields("drift", row.drift);
  fields.OrNull("tolerance", row.tolerance);
  fields.Group("detail", Fails(row.verdict), [&](Fields& detail) { ListDetail(detail, row); });
  fields("finding", row.finding);
}

void ListFields(Fields& fields, ExpectedOutput& output) {
  fields("value", output.value);
  fields("subject_error", output.subject_error);
  fields("reference_error", output.reference_error);
  fields("tolerance", output.tolerance);
  fields.OrNull("off", output.off);
}

void ListFields(Fields& fields, Loss& loss) {
  fields.OrNull("against", loss.against);
  fields("samples", loss.samples);
  fields("made_up", loss.is_made_up);
  fields("min_sqnr_db", loss.min_sqnr_db);
  fields("missed", loss.is_missed);
  fields("outputs", loss.outputs);
  fields("keep_in_float", loss.keep_in_float);
}

void ListFields(Fields& fields, Frame& frame) {
  fields("frame", frame.index);
  fields("function", frame.function);
  fields("verdict", frame.verdict);
  fields.OrNull("output", frame.output);
  fields("drift", frame.drift);
}

void ListFields(Fields& fields, Flip& flip) {
  fields("token", flip.token);
  fields("chosen", flip.chosen);
  fields("rival", flip.rival);
  fields("other", flip.other);
  fields("margin", flip.margin);
  fields.OrNull("cause", flip.cause);
}

void ListResolution(Fields& fields, std::optional<double>& resolution) {
  if (resolution && !std::isfinite(*resolution)) resolution.reset();
  fields("resolution", resolution);
}

}  // namespace difftest::harness
