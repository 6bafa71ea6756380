#pragma once

#include "harness/judge/judge.h"
#include "harness/judge/subject.h"

namespace difftest::harness {

// Hands a Judge each op of the job, and the subject's value of it if there is one. Throws what the
// reference throws, unless a divergence may have caused that.
Judgement JudgeJob(const reference::Job& job, const Observations& observations);

// The same; but where an observed value leaves an output undecided, it is also judged without it.
Judgement JudgePastDoubts(const reference::Job& job, const Observations& observations);

}  // namespace difftest::harness
