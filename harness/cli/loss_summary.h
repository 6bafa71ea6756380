#pragma once

#include <string>

#include "harness/json.h"

namespace difftest::harness {

// What a run at reduced precision loses, and where. Empty for any other run.
std::string SummarizeLoss(const Json& run);

}  // namespace difftest::harness
