#pragma once

#include <string>
#include <vector>

#include "harness/base/json.h"
#include "harness/runs/bench.h"

namespace difftest::harness {

Json BenchJson(const std::vector<Race>& races);

// Where our engine's time goes, with each race's `steps` slowest, and then the table of times.
std::string BenchSummary(const std::vector<Race>& races, size_t steps);

}  // namespace difftest::harness
