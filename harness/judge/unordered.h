#pragma once

#include "ir/tensor.h"

namespace difftest::harness {

// `x` with each line along that axis rearranged, so that what it shares with that of `standard`
// lies in the same place. The two have one shape and dtype.
Tensor InOrderOf(const Tensor& standard, const Tensor& x, size_t axis);

}  // namespace difftest::harness
