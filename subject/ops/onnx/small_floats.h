#pragma once

#include "ir/onnx/types.h"
#include "subject/ops/onnx/arguments.h"

namespace difftest::subject::onnx {

// A cast to a float of 8 or 4 bits, with the node's 'saturate' and 'round_mode'.
View ToSmallFloat(const Arguments& in, const View& x, difftest::onnx::Element to);

}  // namespace difftest::subject::onnx
