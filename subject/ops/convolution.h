#pragma once

#include "subject/lowering/call.h"

namespace difftest::subject {

// The attributes of aten.conv2d, or of aten.convolution with its longer list of them.
Convolution ConvolutionOf(const Call& call);

}  // namespace difftest::subject
