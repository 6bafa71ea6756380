#pragma once

#include <vector>

#include "harness/explain/regions/fit.h"

namespace difftest::harness {

// The few steps whose own errors would best explain those of the result, in order. None if no step
// stands out. `fits` are the mistakes that have been tried.
std::vector<size_t> Locate(const std::vector<Fit>& fits, Probe& probe);

// The largest share of the errors that some smooth function of one step's values accounts for.
double MostExplainedByFunctions(Probe& probe);

}  // namespace difftest::harness
