#pragma once

#include <vector>

#include "ir/tensor.h"

// For a result whose lines along an axis may come in any order.
namespace difftest::harness {

// For each place of `standard`, the element of `x` in the same line that belongs there. Floats go
// by their rank, and so do the integers that have no equal.
std::vector<int64_t> OrderOf(const Tensor& standard, const Tensor& x, size_t axis);

Tensor Arranged(const Tensor& x, const std::vector<int64_t>& order);

}  // namespace difftest::harness
