#pragma once

#include "reference/bounds/call.h"

namespace difftest::reference {

// The bound of an f16 or bf16 result is that of the value before it is stored, since the judge
// rounds the ends of the interval. If the value is never observed, it may have been rounded on its
// way to the next op, or not. This gives the call operands whose errors allow for both.
// A product's factor may have been rounded at another scale, as attention's weights are before they
// are divided by their sum.
Call WithStorageRounding(const Call& call);

}  // namespace difftest::reference
