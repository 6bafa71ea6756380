#pragma once

#include <map>
#include <string>
#include <vector>

#include "fuzz/case.h"
#include "reference/reference.h"

namespace difftest::harness {

// A job as other engines want it: a straight line of ops on tensors of known types, none of which
// writes in place. LibTorch has taken its branches and computed its sizes.
struct FlatProgram {
  fuzz::Case c;
  std::vector<std::string> keys = {};  // Of each variable. Empty if the model has no such value.
  std::vector<const Op*> ops = {};     // Of each step: where it came from.
  fuzz::Refs results = {};
  std::map<size_t, fuzz::Ref> mutated_inputs = {};
};

// Throws what the reference throws, and UnsupportedError for a write that cannot be removed.
FlatProgram Flatten(const reference::Job& job);

}  // namespace difftest::harness
