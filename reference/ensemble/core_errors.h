#pragma once

#include "reference/bounds/sum.h"
#include "reference/ensemble/region.h"

// The likely errors of a sum on a GPU, beyond those of adding in f32. All tensors are in fp64 and
// flat.
namespace difftest::reference {

struct CoreErrors {
  at::Tensor scatter = {};  // As in Noise. Undefined if all of it is negligible.
  at::Tensor lean = {};
  Losses losses = {};
};

// `own` is a sum of exact terms, which `truncation` says how to add.
CoreErrors ErrorsOnCore(const Call& call, const Estimate& own, const Truncation& truncation);

// Those that depend on how the region goes on with the sum, which a rerun of the call alone cannot
// tell: the core may start from what is added, and parts may be stored in the result's dtype.
CoreErrors ErrorsOfOpenSum(const Call& call, const Estimate& estimate);

}  // namespace difftest::reference
