#pragma once

#include <string>

#include "harness/record.h"

namespace difftest::harness {

std::string Paint(Verdict verdict, bool color);

// So that nobody takes our engine's verdict for their own engine's.
std::string SubjectTitle(const std::string& subject);

// A run in one screen of text: the verdict, then the first op that diverges, then the rest.
std::string Summarize(const RunRecord& record, bool color);

}  // namespace difftest::harness
