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
  bool is_live = false;  // `err` is a terminal, on which a line can be redrawn.
  // The program that a campaign's workers are.
  std::string executable = {};
  bool may_fork = false;  // This process has never had a second thread, and `out` is a real file.
  std::string program = "difftest";  // As the user calls it, for the commands that are printed.
};

// The whole command line. `arguments` leaves out the program's name. It never throws.
ExitStatus RunCommandLine(const std::vector<std::string>& arguments, const Console& console);

}  // namespace difftest::harness
