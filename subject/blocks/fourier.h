#pragma once

#include <functional>

#include "subject/graph/graph.h"

namespace difftest::subject {

// `x` ends in an axis of one real part, or of both parts. So does the result, which has `count`
// elements along `axis`. Input j adds `weight(j) · x[j] · exp(sign · 2πi · j · k / length)` to
// output k.
View FourierTransform(Graph& graph, const View& x, size_t axis, int64_t length, int64_t count,
                      int64_t parts, double sign, const std::function<double(int64_t)>& weight);

}  // namespace difftest::subject
