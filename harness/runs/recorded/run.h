#pragma once

#include "harness/engines/recorded.h"
#include "harness/runs/run.h"

namespace difftest::harness {

// Judges what a Python function gave against the ops that its reference called. Rows have their
// lines of Python. Throws InputError.
RunResult RunRecorded(const Program& program, RecordedSubject& subject, const RunOptions& options);

// Several runs as one, such as those of single ops.
RunResult Joined(std::vector<RunResult> runs);

}  // namespace difftest::harness
