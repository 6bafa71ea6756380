#include "harness/runs/campaign/finding.h"

#include <algorithm>
#include <cmath>

#include "harness/base/text.h"
#include "ir/format.h"

namespace difftest::harness {

std::string Finding::Signature() const {
  return Format("{} {} {} {} {} {}", subject, Name(side), op, Name(kind), dtype,
                Join(attributes, ","));
}

bool Finding::IsSmallerThan(const Finding& other) const {
  return !files.empty() && std::pair(ops, elements) < std::pair(other.ops, other.elements);
}

std::string Finding::Title() const {
  std::string what = kind == Symptom::kCrash ? "a crash" : Format("wrong {}", Name(kind));
  if (cause.starts_with("it ran for more")) what = "a hang";
  if (side != Side::kSubject) what += " of LibTorch";
  if (op == "function") return what;
  return Format("{}: {}{}{}", op, what, dtype.empty() ? "" : " in " + dtype,
                attributes.empty() ? "" : " with " + Join(attributes));
}

void ListFields(Fields& fields, Finding& finding) {
  fields("id", finding.id);
  fields("new", finding.is_new);
  ListSignature(fields, finding);
  fields("count", finding.count);
  fields("first_case", finding.first_case);
  fields("ops", finding.ops);
  fields("elements", finding.elements);
  fields("case", finding.folder);
  fields("row", finding.row);
}

void ListSignature(Fields& fields, Finding& finding) {
  fields("subject", finding.subject);
  fields("side", finding.side);
  fields("op", finding.op);
  fields("kind", finding.kind);
  fields("dtype", finding.dtype);
  fields("attributes", finding.attributes);
  fields("cause", finding.cause);
}

std::string ExplanationOf(const std::optional<OpResult>& row) {
  return row && row->detail ? row->detail->diagnosis.explanation.value_or(Note()).kind : "";
}

double ErrorSize(const std::optional<OpResult>& row) {
  if (!row || !row->statistics) return INFINITY;
  if (row->type.ends_with("i64")) return INFINITY;  // An index is no better for being near.
  const double scale = row->statistics->rms_value;
  const double error = row->statistics->rms_error;
  // The squares of the largest numbers overflow, and those of the smallest vanish.
  const bool has_scale = std::isnormal(scale) && std::isfinite(error);
  const double whole = has_scale ? error / scale : 0;
  if (!row->worst) return has_scale ? whole : INFINITY;
  const double x = row->worst->subject;
  const double y = row->worst->expected;
  if (x == y || (std::isnan(x) && std::isnan(y))) return whole;
  // An element near zero is measured by the others, as a sum that cancels has their errors.
  const double worst = std::abs(x - y) / std::max(std::abs(y), has_scale ? scale : 0);
  return std::isnan(worst) ? INFINITY : std::max(whole, worst);
}

}  // namespace difftest::harness
