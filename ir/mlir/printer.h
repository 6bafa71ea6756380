#pragma once

#include <string>

#include "ir/program.h"

namespace difftest::mlir {

// The program as MLIR text with today's op names. Reading that text and printing it again gives
// the same text, which is one of the guards on the reader that both sides share.
std::string Print(const Program& program);

std::string Quote(std::string_view text);

// With its type after it.
std::string Literal(const Weight& weight);

}  // namespace difftest::mlir
