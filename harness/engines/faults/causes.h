#pragma once

#include <string_view>

#include "harness/engines/faults/fault.h"

namespace difftest::harness::faults {

// Whether an explanation or a pattern of that kind is true of the fault, and would lead to it.
bool IsRightCause(const Fault& fault, std::string_view kind);

}  // namespace difftest::harness::faults
