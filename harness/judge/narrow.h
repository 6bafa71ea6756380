#pragma once

#include <vector>

#include "harness/judge/result.h"
#include "harness/subjects/subject.h"

namespace difftest::harness {

// A region that diverges hides which of its ops is wrong. This runs the subject again with passes
// switched off, and adds to the row's cause the op that is still wrong, or the pass that cures it.
void NarrowRegions(const reference::Job& job, Subject& subject, std::vector<OpResult>& ops);

}  // namespace difftest::harness
