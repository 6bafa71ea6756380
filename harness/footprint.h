#pragma once

#include <string>

#include "ir/program.h"

namespace difftest::harness {

// The bytes of a function's values, as far as their sizes are declared.
struct Footprint {
  double total = 0;
  double largest = 0;
};

Footprint FootprintOf(const Function& function);

// Why judging it would not fit this machine; empty if it would. Values that are not streamed are
// all held at once.
std::string ShortageOfMemory(const Function& function, bool is_streamed);

}  // namespace difftest::harness
