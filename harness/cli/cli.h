#pragma once

#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

namespace difftest::harness {

// Scripts depend on these.
enum class ExitStatus : uint8_t { kAgree = 0, kDiverge = 1, kBadInput = 2, kUndecided = 3 };

struct Console {
  std::ostream* out;  // Results.
  std::ostream* err;  // Warnings and errors.
  bool color = false;
};

// The whole command line. `arguments` leaves out the program's name. It never throws.
ExitStatus RunCommandLine(const std::vector<std::string>& arguments, const Console& console);

}  // namespace difftest::harness
