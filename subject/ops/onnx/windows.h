#pragma once

#include "subject/ops/convolution.h"
#include "subject/ops/onnx/arguments.h"

namespace difftest::subject::onnx {

// Of a convolution that is not transposed.
Geometry GeometryOf(const Arguments& in, const View& x, const View& filter);

View Convolved(const Arguments& in, const View& x, const View& filter, const Geometry& geometry,
               const std::optional<View>& bias = {});

}  // namespace difftest::subject::onnx
