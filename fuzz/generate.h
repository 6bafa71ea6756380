#pragma once

#include <rapidcheck/Gen.h>

#include "ir/case/case.h"
#include "ir/case/program.h"

namespace difftest::fuzz {

// All that cases are drawn from.
struct Space {
  std::vector<std::string> ops;        // Those that have no generator are left out.
  std::vector<Case> models = {};       // If there are any, every case is a mutation of one.
  std::optional<CaseKind> kind = {};   // Otherwise both single ops and graphs, if this is empty.
  std::vector<std::string> simd = {};  // What the subject's settings can be.
  std::vector<std::string> passes = {};
  std::vector<int> opsets = {};
  // If it is set, every step has to pass it, those that only prepare an operand too.
  std::function<bool(const Case&, const Step&)> admits = {};
};

// Valid cases, which shrink by Shrink(). Throws UnsupportedError if the space holds none.
rc::Gen<Case> Cases(Space space, Runner run);

// Case `index` of a campaign. It depends on nothing else, so workers and reruns share no state.
Case CaseAt(const rc::Gen<Case>& cases, uint64_t seed, uint64_t index);

}  // namespace difftest::fuzz
