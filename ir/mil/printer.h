#pragma once

#include <string>

#include "ir/program.h"

namespace difftest::mil {

// A program that was read from MIL, as MIL again, less the labels of its ops. Constants that lay
// in a blob still refer to it. Reading that text and printing it again gives the same text.
std::string Print(const Program& program);

}  // namespace difftest::mil
