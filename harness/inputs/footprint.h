#pragma once

#include <string>
#include <vector>

#include "ir/program.h"

namespace difftest::harness {

// The bytes of a run.
struct Footprint {
  double stored = 0;  // Of the weights and the inputs.
  double total = 0;   // Of the values that it computes.
  double largest = 0;
};

// As far as their sizes are declared.
Footprint FootprintOf(const Program& program, const Function& function);

// Sizes that are not declared are worked out from the inputs', whose elements may be undefined.
Footprint FootprintOf(const Program& program, const Function& function,
                      const std::vector<Tensor>& inputs);

enum class Holding : uint8_t {
  kAllValues,
  kLiveValues,  // Each is freed once it is judged.
  kOneValue,    // The least that any run takes.
};

// Why judging it would not fit this machine; empty if it may.
std::string ShortageOfMemory(const Footprint& footprint, Holding holding);

}  // namespace difftest::harness
