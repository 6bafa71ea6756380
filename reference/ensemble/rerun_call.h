#pragma once

#include <vector>

#include "reference/bounds/call.h"
#include "reference/ensemble/core_errors.h"
#include "reference/ensemble/region.h"

namespace difftest::reference {

struct RecordedCall {
  Call call;
  std::vector<bool> is_input;  // Of each tensor in turn: whether the region computes it.
  bool extends_product;        // So that an engine may fold it into that product's constants.
  at::Tensor folding;  // The deviation that folding it into an earlier sum adds. Flat, if any.
  CoreErrors of_open_sum;
  std::optional<Truncation> truncation;
};

// The call's result in each run, from those of its operands that the region computes.
Runs RerunCall(const RecordedCall& recorded, const std::vector<Runs>& inputs, Draw& draw);

// The dtype in which reruns hold such a tensor.
at::ScalarType RerunType(const at::Tensor& native);

Runs Reshaped(Runs runs, at::IntArrayRef shape);

}  // namespace difftest::reference
