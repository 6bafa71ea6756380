#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/case/case.h"
#include "reference/reference.h"

namespace difftest::harness {

// A job as other engines want it: a straight line of ops on tensors of known types, none of which
// writes in place. LibTorch has taken its branches and computed its sizes.
struct FlatProgram {
  Case c;
  std::vector<std::string> keys = {};  // Of each variable. Empty if the model has no such value.
  std::vector<const Op*> ops = {};     // Of each step: where it came from.
  Refs results = {};
  std::map<size_t, Ref> mutated_inputs = {};
};

// Those of its results and mutated inputs that an op computes, each once.
Refs OutputsOf(const FlatProgram& flat);

// Throws what the reference throws, and UnsupportedError for a write that cannot be removed.
// Of the large values that it computes, only its outputs have their contents, unless all are kept.
FlatProgram Flatten(const reference::Job& job, bool keeps_all_contents = false);

// The same for LibTorch, which unlike other engines takes strides.
FlatProgram WithoutWrites(const reference::Job& job);

}  // namespace difftest::harness
