#pragma once

#include "reference/bounds/call.h"

// The scales of MX formats are written as exp2(floor(log2(x))). See ExactPowers.
namespace difftest::reference {

void NoteExactPowers(const Call& call, Estimate& estimate);

// The same call, without the errors of those.
Call WithExactPowers(const Call& call);

}  // namespace difftest::reference
