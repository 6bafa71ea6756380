#pragma once

#include <optional>
#include <set>
#include <string>

#include "harness/explain/causes/example.h"

namespace difftest::harness {

// The names of the profiles whose signs an example's errors bear.
std::set<std::string> TradesSuggestedBy(const Example& example);

// Only those of tensor cores, whose losses on terms of one sign look much like a gain or an offset.
std::set<std::string> TruncationsSuggestedBy(const Example& example);

}  // namespace difftest::harness
