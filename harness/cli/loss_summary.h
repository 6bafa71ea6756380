#pragma once

#include <string>

#include "harness/runs/record.h"

namespace difftest::harness {

// What a run at reduced precision loses, and where. Empty for any other run.
std::string SummarizeLoss(const RunRecord& run);

}  // namespace difftest::harness
