#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ir/program.h"

namespace difftest::mil {

// By each convention that was relied on: the values whose ops needed it.
using Conventions = std::map<std::string_view, std::vector<std::string>>;

// A Core ML blob holds pads, slice bounds, shapes and permutations as well as weights, and those
// cannot be made up. This fills in each of them that `weights` lacks from the declared shapes. It
// throws InputError, naming the op and the constant, for one that the shapes and the conventions
// leave open.
Conventions RecoverConstants(const Program& program, const std::vector<const Function*>& functions,
                             std::vector<Tensor>& weights);

}  // namespace difftest::mil
