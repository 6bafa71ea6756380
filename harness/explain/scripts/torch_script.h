#pragma once

#include <optional>
#include <string>

#include "harness/judge/result.h"
#include "ir/case/case.h"

namespace difftest::harness {

// A Python script that needs only PyTorch: it runs the case's ops on its data, and sets the worst
// elements beside the subject's. Ops that PyTorch lacks stand as the calls that the reference makes
// for them. `row` is the one that fails, unless the subject crashed. Nothing if the case cannot
// run, or is far too large to paste.
std::optional<std::string> ScriptOf(const Case& c, const std::optional<OpResult>& row,
                                    const std::string& shows);

}  // namespace difftest::harness
