#pragma once

#include "harness/judge/result.h"
#include "reference/expectation.h"
#include "reference/reference.h"

namespace difftest::harness {

// Judges indices by reruns. Where none of them tips, an index has one right value. At a near tie it
// may name any element whose value is as good, and is inconclusive if those values are not known.
Comparison JudgeIndices(const Tensor& observed, const reference::Expectation& expected,
                        const reference::Reruns& reruns);

}  // namespace difftest::harness
