#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/judge/judge.h"
#include "harness/judge/result.h"
#include "harness/judge/subject.h"
#include "ir/error.h"

namespace difftest::harness {

// Hands a Judge each op of the job, and the subject's value of it if there is one. Throws what the
// reference throws, unless a divergence may have caused that.
Judgement JudgeJob(const reference::Job& job, const Observations& observations);

// The same; but where an observed value leaves an output undecided, it is also judged without it.
Judgement JudgePastDoubts(const reference::Job& job, const Observations& observations);

struct FreeRun {
  std::map<std::string, Drift> drifts;  // Of the observed values and the outputs, by key.
  Outputs native;
  Outputs exact;  // In fp64, where the program has floats.
};

// Measures drift in a run that adopts nothing.
FreeRun MeasureDrift(const reference::Job& job, const Observations& observations);

// What a case says that its results are.
struct StatedValues {
  std::vector<std::vector<double>> results = {};  // Of each: its elements, or one for all.
  double tolerance = 0;                           // Relative to each.
};

// Adds a row for each result that is not as stated. Values that are as stated settle an output
// that its bound could not.
void CheckStatedValues(const StatedValues& stated, const Function& function,
                       const Observations& observations, Judgement& judgement);

// The rows of a function that never came before the judge.

inline constexpr const char* kUnseenDraw = "it is random, and the subject does not show its value";

// Why the op cannot run; empty if its name is known to both sides.
std::string WhyUnsupported(const Op& op, bool in_subject);

// Of the op that `error` names, and of every other that a side does not know.
std::vector<OpResult> UnsupportedRows(const Program& program, const Function& entry,
                                      Subject& subject, const UnsupportedError& error);

// One row for all of a function, where no op can be named.
OpResult FunctionRow(const Function& function, Verdict verdict, const std::string& cause);

}  // namespace difftest::harness
