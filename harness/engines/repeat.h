#pragma once

#include <functional>

#include "harness/judge/subject.h"

namespace difftest::harness {

// Runs a subject so many times, and gives the first run that differs from the very first, or else
// that one. It notes which values changed.
Observations Repeat(int count, const std::function<Observations()>& run);

}  // namespace difftest::harness
