#pragma once

#include <functional>

#include "harness/flat/flatten.h"
#include "harness/subjects/subject.h"

// To see a value, the harness makes it one more result of the program. That keeps an engine from
// fusing the ops around it, and so may hide the very bug that is looked for.
namespace difftest::harness {

// Those of its results and mutated inputs that an op computes, each once.
fuzz::Refs OutputsOf(const FlatProgram& flat);

struct Sight {
  fuzz::Refs exposed;  // Beside the outputs.
  Observations observations;
  std::string warning = {};
};

// Gives the run that tells most. As a rule that is the one with every value exposed. It speaks for
// the untouched program only if their outputs have the same bits, and else comes with that one's
// verdict. If only a run with fewer values diverges, it is the one that hides no more than the
// divergence needs.
Sight Expose(const reference::Job& job, const FlatProgram& flat,
             const std::function<Observations(const fuzz::Refs& exposed)>& run);

}  // namespace difftest::harness
