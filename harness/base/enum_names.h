#pragma once

#include <string_view>

#include "ir/dtype.h"

namespace difftest::harness {

using difftest::Name;

// An enum lists its names, in order, in a function `NamesOfValues(Enum)`.
template <typename Enum>
  requires requires(Enum value) { NamesOfValues(value); }
std::string_view Name(Enum value) {
  return NamesOfValues(value).at(static_cast<size_t>(value));
}

}  // namespace difftest::harness
