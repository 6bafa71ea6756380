#pragma once

#include "subject/lowering/call.h"

namespace difftest::subject {

// The attributes of a plain convolution of a batch of 2-D images. Throws UnsupportedError for
// others.
Convolution ConvolutionOf(const Call& call);

}  // namespace difftest::subject
