#pragma once

#include "reference/bounds/call.h"

namespace difftest::reference {

// What a GPU's fast form of the op may err by, beyond a library's. `y` is the true result.
// Undefined if the profile has no GPU, or the op no such form.
at::Tensor ErrorOfIntrinsic(const Call& call, const at::Tensor& y);

}  // namespace difftest::reference
