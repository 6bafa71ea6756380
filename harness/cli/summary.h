#pragma once

#include <string>

#include "harness/record.h"

namespace difftest::harness {

// A run in one screen of text: the verdict, then the first op that diverges, then the rest.
std::string Summarize(const RunRecord& record, bool color);

}  // namespace difftest::harness
