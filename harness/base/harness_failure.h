#pragma once

#include <exception>
#include <string>

namespace difftest::harness {

// difftest's own failure while a side is running, such as a full temporary folder. It is no
// std::exception, so that it passes all the code that takes one of those for a side's crash.
struct HarnessFailure {
  std::string cause;
};

// Throws HarnessFailure if `error` says that the machine is out of processes, files or room.
void ThrowIfShortage(const std::exception& error);

}  // namespace difftest::harness
