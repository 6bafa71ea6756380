#pragma once

#include "reference/reference.h"

namespace difftest::harness {

// Where no bound can be derived, one is estimated from how far LibTorch itself is from fp64.
reference::Expectation WithWeakBound(reference::Expectation expected);

}  // namespace difftest::harness
