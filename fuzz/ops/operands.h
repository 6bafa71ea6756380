#pragma once

#include "fuzz/builder.h"

// Operands that the ops of several formats draw alike.
namespace difftest::fuzz {

// Two tensors of one dtype that broadcast, in either order.
Generator TwoTensors(DTypes dtypes);

// `count` distinct axes of `rank`, in any order and spelling.
Ints DrawAxes(Builder& b, int64_t rank, int64_t count);

}  // namespace difftest::fuzz
