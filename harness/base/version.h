#pragma once

#include <string>

namespace difftest::harness {

std::string Version();

}  // namespace difftest::harness
