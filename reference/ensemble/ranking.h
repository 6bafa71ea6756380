#pragma once

#include <optional>

#include "reference/bounds/call.h"
#include "reference/ensemble/region.h"

namespace difftest::reference {

// What the indices that the call gives were picked from, by the runs of its first operand. Empty if
// an element is a number in only some of them.
std::optional<Ranking> RankingOf(const Call& call, const Runs& operand);

}  // namespace difftest::reference
