#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/base/supervisor.h"
#include "harness/inputs/case_folder.h"
#include "harness/judge/result.h"
#include "harness/judge/result_fields.h"

namespace difftest::harness {

// One bug, by the smallest case that shows it.
struct Finding {
  // These six are its identity, so that a bug that is found a thousand times is one finding.
  std::string subject = {};
  Side side = Side::kSubject;  // The reference, if that crashed.
  std::string op = {};
  Symptom kind = Symptom::kValues;
  std::string dtype = {};
  // Those that shrinking could not set to their defaults.
  std::vector<std::string> attributes = {};

  std::string cause = {};
  std::optional<OpResult> row = {};  // That of its case which fails. A crash has none.
  int64_t ops = 0;
  int64_t elements = 0;
  CaseFiles files = {};  // Empty if this only repeats a finding, and was not shrunk.
  // The number of that case. Of two that are as small, the earlier is kept.
  int64_t shrunk_from = 0;

  int64_t first_case = 0;
  int64_t count = 1;
  // The largest ErrorSize() of those cases, before they were shrunk. It is not stored.
  std::optional<double> size = {};

  // Once it is in the store.
  int64_t id = 0;
  bool is_new = false;
  std::string folder = {};

  std::string Signature() const;
  bool IsSmallerThan(const Finding& other) const;
  // "aten.conv2d: wrong values in f32 with dilation, groups".
  std::string Title() const;
};

void ListFields(Fields& fields, Finding& finding);

// Those of its fields that do not depend on the campaign that saw it.
void ListSignature(Fields& fields, Finding& finding);

// The kind of a row's explanation, or nothing.
std::string ExplanationOf(const std::optional<OpResult>& row);

// Past this size an error is gross: the result is not merely inaccurate.
inline constexpr double kGrossSize = 0.1;

// The error of a row that fails, relative to the right values: that of the whole tensor, or that of
// its worst element if it is larger. Zeros have a size of 1. It is infinite for a NaN, a wrong
// index or shape, or a crash, and wherever else there is nothing to measure.
double ErrorSize(const std::optional<OpResult>& row);

}  // namespace difftest::harness
