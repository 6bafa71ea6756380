#pragma once

#include <vector>

#include "harness/inputs/traced_case.h"
#include "harness/judge/judge_job.h"

namespace difftest::harness {

// All the ops that lead to a value from those that were observed, as a case of their own.
struct Cutout {
  Case c = {};
  Ref result = {};
  std::vector<std::string> keys = {};  // Of each variable, in the model.
};

// A wrong tensor, with the ops that should have made it on the operands that the subject had.
struct Example {
  Tensor observed;
  Tensor oracle;  // All NaN if the subject's tensor has another shape.
  Tensor bound;
  std::vector<double> ratios = {};
  std::vector<int64_t> wrong = {};  // Flat indices, in order.
  bool has_wrong_shape = false;
  bool is_as_libtorch = false;   // To the bit.
  double error_of_libtorch = 0;  // Its RMS.

  // The ops that were judged together, and those just before them. It has no steps if the tensor
  // is no op's result; a mutated input is then its one variable.
  Case context = {};
  std::vector<size_t> steps = {};  // Those that were judged together. The last gives the tensor,
  size_t result = 0;               // as this one of its results.
  std::vector<std::string> keys = {};  // Of each step of the context.
  // What the next few ops that write in place leave behind, by op, where that has the same shape.
  std::vector<std::pair<std::string, Tensor>> later_writes = {};

  Cutout cutout = {};

  double BoundAt(int64_t i) const { return bound.defined() ? bound.At(i) : 0; }
  // The last of `steps`, and the first tensor that it reads. Null or undefined if there is none.
  const Step* step() const { return steps.empty() ? nullptr : &context.steps[steps.back()]; }
  Tensor input() const;
};

// Whether its errors, but for a gain, are hardly larger than LibTorch's own.
bool IsMereGain(const Example& example);

// The steps of the row's op and of the others in its region, in order.
std::vector<size_t> RegionOf(const TracedCase& traced, const std::vector<OpResult>& ops,
                             const OpResult& row);

// The variables whose contents ExampleOf() needs for that row.
Refs ContextOf(const TracedCase& traced, const std::vector<OpResult>& ops, const OpResult& row);

Example ExampleOf(const TracedCase& traced, const std::vector<OpResult>& ops,
                  const Mismatch& mismatch);

}  // namespace difftest::harness
