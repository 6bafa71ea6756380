#pragma once

#include <string>
#include <vector>

#include "ir/program.h"

namespace difftest::harness {

// A Core ML blob holds pads, slice bounds, shapes and permutations as well as weights, and those
// cannot be made up. This fills in each of them that `weights` lacks from the declared shapes, and
// returns a sentence for each convention that it had to rely on. It throws InputError, naming the
// op and the constant, for one that the shapes and the conventions leave open.
std::vector<std::string> RecoverConstants(const Program& program,
                                          const std::vector<const Function*>& functions,
                                          std::vector<Tensor>& weights);

}  // namespace difftest::harness
