#pragma once

#include "subject/ops/onnx/arguments.h"

namespace difftest::subject::onnx {

struct ScaledCodes {
  View codes;
  View scale;
  std::optional<View> zero_point;
};

// The product of what they stand for, in the dtype of the second scale.
View MultiplyScaled(const Arguments& in, const ScaledCodes& a, const ScaledCodes& b,
                    const std::optional<View>& bias);

}  // namespace difftest::subject::onnx
