#include "harness/runs/campaign/finding.h"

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

}  // namespace difftest::harness
