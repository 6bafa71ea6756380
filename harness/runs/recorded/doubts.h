#pragma once

#include "harness/engines/recorded.h"
#include "harness/runs/run.h"

namespace difftest::harness {

// A recording has only the ATen calls of the reference. This takes a verdict back where it may rest
// on what is missing: on memory that was written behind PyTorch's back, or on what Python made of a
// rounded number.
void RaiseDoubts(const reference::Job& job, RecordedSubject& subject, RunResult& result);

}  // namespace difftest::harness
