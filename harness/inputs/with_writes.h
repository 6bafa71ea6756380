#pragma once

#include <vector>

#include "harness/inputs/flatten.h"

namespace difftest::harness {

// A straight line of ops, as a flat program is, that still writes in place and through views.
struct WritingProgram {
  Case c;
  Refs outputs;  // What they hold at its end counts. An input that it writes to is among them.
  std::vector<size_t> flat_variables;  // That each output stands for.
};

// `results` are variables of `flat`, which is the same job without writes.
WritingProgram WithWrites(const reference::Job& job, const FlatProgram& flat, const Refs& results);

}  // namespace difftest::harness
