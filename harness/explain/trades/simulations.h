#pragma once

#include "harness/explain/regions/probe.h"

// Rounding an exact value gives a known error. So each of these redoes a trade, and gives the share
// of the subject's errors that it accounts for; or 0 if chance may have done as well.
namespace difftest::harness {

// The operands of products are rounded to that format.
double ShareOfRoundedInputs(DType format, Probe& probe);
// They keep so many bits after the point, once `bias` times the last of those has been added.
double ShareOfCutInputs(int fraction_bits, double bias, Probe& probe);
// What the engine is given is rounded, and perhaps what it computes.
double ShareOfStorage(DType format, Probe& probe);
// A sum is rounded after each block of its terms, whose size is the engine's secret.
double ShareOfAccumulator(DType format, Probe& probe);
double ShareOfNarrowParts(DType format, Probe& probe);

}  // namespace difftest::harness
