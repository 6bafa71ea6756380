#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "harness/inputs/roles.h"
#include "ir/program.h"
#include "reference/reference.h"

namespace difftest::harness {

// A tensor that suits its use: a pure function of the arguments.
Tensor MakeUp(uint64_t seed, std::string_view name, DType dtype, const Shape& shape, Use use);

// Scales the `adjustable` weights in place, in one run of the reference, so that activations
// neither die nor overflow: a network of zeros agrees with anything. Gains are powers of two, so
// that the last bits of LibTorch's results do not matter. A weight that it sets leaves the set.
void Calibrate(const reference::Job& job, const Roles& roles, std::set<size_t>& adjustable);

}  // namespace difftest::harness
