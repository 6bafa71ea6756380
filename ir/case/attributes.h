#pragma once

#include <optional>
#include <string_view>

#include "ir/case/case.h"

namespace difftest {

// MIL passes attributes as small tensors. This gives such a one as the number or list that it is.
std::optional<Operand> AsMilAttribute(std::string_view name, const Tensor& x);
// The same for the inputs of ONNX's ops that hold sizes, axes and scales.
std::optional<Operand> AsOnnxAttribute(std::string_view op, std::string_view name, const Tensor& x);

}  // namespace difftest
