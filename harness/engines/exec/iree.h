#pragma once

#include <string>

namespace difftest::harness {

// The shell command that starts the adapter for IREE. `flags` go to IREE's compiler, and are split
// as a shell would.
std::string IreeCommand(const std::string& flags);

}  // namespace difftest::harness
