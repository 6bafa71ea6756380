#pragma once

#include "harness/inputs/traced_case.h"
#include "harness/judge/result.h"
#include "harness/judge/subject.h"
#include "harness/runs/campaign/plan.h"
#include "ir/case/program.h"

// One case on both sides: the property that the fuzzer is handed.
namespace difftest::harness {

struct Failure {
  Symptom symptom = Symptom::kValues;
  Side side = Side::kSubject;
  std::optional<size_t> step = {};  // A crash does not say where it was.
  std::string op = {};
  std::string cause = {};
  bool is_over_limit = false;
  std::optional<OpResult> row = {};  // A crash has none.
  // The first op of its region, if another engine is wrong only where it may fuse them.
  std::string fused_with = {};

  // Whether shrinking has kept to the same bug.
  bool IsLike(const Failure& other) const;
};

// A case with the way in which it fails.
struct FailingCase {
  Case c;
  Failure failure;

  // A crash does not say where it was. Once the case is shrunk, it is in the last step.
  const Step& step() const { return c.steps[failure.step.value_or(c.steps.size() - 1)]; }
};

struct Outcome {
  Verdict verdict = Verdict::kInconclusive;
  std::optional<Failure> failure = {};
  bool is_invalid = false;  // The reference refused the case.
  std::set<std::string_view> reached = {};
  // The ops that are inconclusive or reference_wrong.
  std::vector<std::pair<std::string, Verdict>> doubts = {};
  std::set<size_t> conclusive = {};  // The steps whose results were shown to be right or wrong.
};

// With `explains`, a failure is diagnosed, which takes many runs.
Outcome Try(const Case& c, const Plan& plan, bool explains = false);

// All that Try() has the reference do, as far as that goes with no subject.
void TryReferenceAlone(const Case& c);

// The plan's subject, with the case's settings.
std::unique_ptr<Subject> SubjectFor(const Case& c, const Plan& plan);

}  // namespace difftest::harness
