#pragma once

#include "subject/blocks/windows.h"
#include "subject/lowering/call.h"

// Of a call's first operand, with those windows along each of its last one to three axes.
namespace difftest::subject {

Traced Pooled(const Call& call, Reduction reduction, const std::vector<Windows>& sides);

// Where in its row-major plane or volume each window's first maximum lies.
Traced PlacesOfMaxima(const Call& call, const std::vector<Windows>& sides);

}  // namespace difftest::subject
