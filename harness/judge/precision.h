#pragma once

#include <vector>

#include "harness/judge/result.h"
#include "harness/subjects/subject.h"

namespace difftest::harness {

struct PrecisionRun {
  std::vector<PrecisionLoss> losses;  // In the order they ran.
  Outputs original;
};

// Compares what the subject computed for `narrowed` with the fp64 values of the `original` model.
// For a value that it did not hand over, LibTorch says whether that overflows.
PrecisionRun MeasurePrecision(const reference::Job& original, const reference::Job& narrowed,
                              const Observations& observations);

}  // namespace difftest::harness
