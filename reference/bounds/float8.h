#pragma once

#include "reference/bounds/call.h"

namespace difftest::reference {

// Whether the call rounds its result to float8, and does not just move codes.
bool MakesCodes(const Call& call);

// The estimate of such a call, from that of its result before it is rounded. A code is exact,
// unless a tie lies within the error.
Estimate AsCodes(const Call& call, const Estimate& unrounded);

}  // namespace difftest::reference
