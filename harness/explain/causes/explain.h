#pragma once

#include <functional>
#include <string>

#include "harness/explain/causes/example.h"

namespace difftest::harness {

// Gives another example of the same ops, or nothing, for each round.
using Experimenter = std::function<std::optional<Example>(int round)>;

// Finds the guess that gives the wrong values of the example and of every experiment, with more
// evidence than chance would bring; and the patterns, unless that guess tells all. The guess's own
// text is left in `found`.
Diagnosis Explain(const Example& first, const Experimenter& experiment, std::string& found);

// With just the guess of that text, which has explained another op. That costs little.
Diagnosis ExplainAlike(const Example& example, const std::string& text);

}  // namespace difftest::harness
