#pragma once

#include <vector>

#include "harness/judge/result.h"

namespace difftest::harness {

// Over several samples each op keeps one row: that of the sample on which it does worst.
void KeepWorstRows(const std::vector<OpResult>& next, std::vector<OpResult>& rows);

}  // namespace difftest::harness
