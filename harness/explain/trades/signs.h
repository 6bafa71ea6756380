#pragma once

#include <optional>
#include <set>
#include <string>

#include "harness/explain/causes/example.h"

namespace difftest::harness {

// The names of the profiles whose signs an example's errors bear.
std::set<std::string> TradesSuggestedBy(const Example& example);

}  // namespace difftest::harness
