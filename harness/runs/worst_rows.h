#pragma once

#include <vector>

#include "harness/judge/result.h"

// Over several samples each op keeps one row: that of the sample on which it does worst.
namespace difftest::harness {

void KeepWorst(const std::vector<OpResult>& next, std::vector<OpResult>& rows);
void KeepWorst(const std::vector<ExpectedOutput>& next, std::vector<ExpectedOutput>& outputs);

}  // namespace difftest::harness
