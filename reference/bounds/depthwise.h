#pragma once

#include <string_view>

#include "reference/interpreter/operator.h"

namespace difftest::reference {

// In fp64, LibTorch runs a depthwise convolution as one convolution per channel, which would take
// most of the time of judging. This gives the same sums as one multiply-add of shifted images per
// tap. It returns an undefined tensor for every other op.
at::Tensor DepthwiseByTaps(std::string_view op_name, const Stack& arguments);

}  // namespace difftest::reference
