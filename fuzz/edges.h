#pragma once

#include <string>
#include <vector>

#include "ir/case/case.h"

// The corners where engines go wrong. They are read off a case, not reported by its generator, so
// that they count for mutations too.
namespace difftest::fuzz {

// As "group: name", such as "window: ceil mode".
const std::vector<std::string>& EdgeNames();

// The places in EdgeNames() of those that the case reaches.
std::vector<size_t> EdgesOf(const Case& c);

}  // namespace difftest::fuzz
