#pragma once

#include "subject/kernels/kernel.h"

namespace difftest::subject {

// A convolution with one input and one output channel in each group. Lanes run across channels.
Kernel PlanDepthwise(const Convolution& op, const Node& node, const PlanContext& context);

}  // namespace difftest::subject
