#pragma once

#include <span>
#include <string>
#include <vector>

#include "harness/runs/campaign/finding.h"

namespace difftest::harness {

// A bug that is reached through several ops, dtypes or attributes has as many signatures. This
// gives the places of the findings of each bug, the one that tells most first. Bugs come in the
// order of their first findings.
std::vector<std::vector<size_t>> GroupedByBug(std::span<const Finding> findings);

// A crash's message, without the names, numbers and shapes in it.
std::string GistOf(const std::string& message);

}  // namespace difftest::harness
