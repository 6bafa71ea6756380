#pragma once

#include <set>
#include <string>

#include "harness/engines/flat_subject.h"
#include "harness/inputs/footprint.h"
#include "harness/judge/subject.h"

namespace difftest::harness {

// Runs a subject so that as much as possible can be told of it. If only live values are to be held,
// it gives a stream where it can.
//
// To see a value of another engine's, the harness makes it one more result of the program. That
// keeps the engine from fusing the ops around it, and so may hide the very bug that is looked for.
// As a rule this gives the run with every value exposed. It speaks for the untouched program only
// if their outputs have the same bits, and else comes with that one's verdict. If only a run with
// fewer values diverges, it is the one that hides no more than the divergence needs.
Observations Observe(Subject& subject, const reference::Job& job,
                     const std::set<std::string>& without_passes = {},
                     Holding holding = Holding::kAllValues);

// Tells the engine of the two runs that Observe() always makes. Throws as that does.
void AnnounceRuns(FlatSubject& engine, const reference::Job& job);

}  // namespace difftest::harness
