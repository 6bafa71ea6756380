#pragma once

#include <string>
#include <vector>

#include "harness/inputs/traced_case.h"
#include "harness/judge/result.h"

namespace difftest::harness {

// Puts in the detail of a region's row the ops with those keys, and the one value that would tell
// most if the subject handed it over.
void NameSuspects(const std::vector<std::string>& keys, const TracedCase& traced,
                  const std::vector<OpResult>& ops, OpResult& row);

}  // namespace difftest::harness
