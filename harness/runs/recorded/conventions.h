#pragma once

#include <set>
#include <string>
#include <vector>

#include "harness/judge/subject.h"

namespace difftest::harness {

// A layer of a fused model may do a part of the next one's work, as a convolution does with a batch
// norm folded in. Then both diverge, and yet the second is right once the first is not looked at.
// Gives the keys of such first values, among the `rows` of a run in lock step.
std::set<std::string> OtherConventions(const reference::Job& job, Subject& subject,
                                       const std::vector<OpResult>& rows);

}  // namespace difftest::harness
