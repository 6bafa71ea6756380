#pragma once

#include "harness/base/fields.h"
#include "harness/judge/result.h"
#include "reference/profile.h"

// As docs/reference/json.md describes them. Scripts depend on these fields: add, but never rename
// or remove.
namespace difftest::harness {

void ListFields(Fields& fields, Drift& drift);
void ListFields(Fields& fields, WorstElement& element);
void ListFields(Fields& fields, ErrorStatistics& errors);
void ListFields(Fields& fields, Note& note);
void ListFields(Fields& fields, Neighbour& neighbour);
void ListFields(Fields& fields, Loss::Output& output);
void ListFields(Fields& fields, OpToKeep& op);
void ListFields(Fields& fields, OpResult& row);
void ListFields(Fields& fields, Picture& picture);
void ListFields(Fields& fields, ExpectedOutput& output);
void ListFields(Fields& fields, PrecisionLoss& loss);
void ListFields(Fields& fields, Loss& loss);
void ListFields(Fields& fields, Frame& frame);
void ListFields(Fields& fields, Port& port);

// Null too where any error would have passed.
void ListResolution(Fields& fields, std::optional<double>& resolution);

}  // namespace difftest::harness

namespace difftest::reference {
void ListFields(harness::Fields& fields, Tolerance& tolerance);
}
