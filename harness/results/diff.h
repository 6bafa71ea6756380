#pragma once

#include "harness/results/store/store.h"

namespace difftest::harness {

struct RowState {
  Verdict verdict = Verdict::kAgree;
  std::optional<double> ratio = {};
};

// Of a row of a model; or, if there is no model, of a finding of the fuzzer's.
struct Change {
  std::string model, function, value, op;
  int line = 0;
  std::optional<RowState> before = {};
  RowState after = {};
  std::string cause = {};
  std::optional<int64_t> finding = {};
  std::string title = {};
};

struct NotCompared {
  std::string what, why;
};

struct Difference {
  std::string before, after;
  int64_t compared = 0;
  std::vector<Change> added = {}, fixed = {}, worse = {};
  std::vector<NotCompared> not_compared = {};
};

BOOST_DESCRIBE_STRUCT(RowState, (), (verdict, ratio))
void ListFields(Fields& fields, Change& change);
BOOST_DESCRIBE_STRUCT(NotCompared, (), (what, why))
void ListFields(Fields& fields, Difference& difference);

// What is new, fixed or worse from `before` to `after`. Each is a run, a campaign, a gate or a
// commit; a bare number is a run. Throws InputError.
Difference Diff(Store& store, const std::string& before, const std::string& after);

}  // namespace difftest::harness
