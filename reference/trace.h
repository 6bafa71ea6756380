#pragma once

#include <variant>
#include <vector>

#include "reference/reference.h"

// A run as a straight line of operators, with no calls, branches, casts or computed sizes left.
namespace difftest::reference {

struct TracedTensor {
  size_t id;  // Each result has a new one, even if it was written in place.
  DType dtype;
  Shape shape;
  Tensor contents;  // Only if it is small.
  bool is_argument = false;
};

using TracedOperand =
    std::variant<Constant, std::vector<int64_t>, TracedTensor, std::vector<TracedTensor>>;

struct TracedOp {
  const Op* op;
  std::vector<TracedOperand> operands;  // With ATen's defaults.
  std::vector<TracedTensor> results;
};

// The operators that give tensors, in the order they ran.
std::vector<TracedOp> Trace(const Job& job);

}  // namespace difftest::reference
