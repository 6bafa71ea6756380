#pragma once

#include "subject/kernels/kernel.h"

namespace difftest::subject {

// A dense 3×3 convolution of stride 1 by Winograd's F(2×2, 3×3): 16 multiplications for four pixels
// in place of 36. It pads and widens its input as it reads.
Kernel PlanWinograd(const Convolution& op, const Node& node, const PlanContext& context);

}  // namespace difftest::subject
