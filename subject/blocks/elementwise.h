#pragma once

#include <string_view>
#include <vector>

#include "subject/graph/graph.h"

namespace difftest::subject {

// A function of ops/pointwise.cc on operands of `dtype`. A predicate gives bools.
View Apply(Graph& graph, std::string_view function, std::vector<View> operands, DType dtype);

View Power(Graph& graph, const View& x, double exponent, DType dtype);

// A code stands for (code − zero_point) · scale. Both broadcast to the tensor.
struct Affine {
  View scale;
  View zero_point;
};

// clamp(round(x · factor) + zero_point), with ties to even. The codes may be kept as floats.
View Quantize(Graph& graph, const View& x, const View& factor, const View& zero_point, Range range,
              DType dtype);
View Dequantize(Graph& graph, const View& codes, const Affine& affine, DType dtype);

}  // namespace difftest::subject
