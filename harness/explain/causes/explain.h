#pragma once

#include <string>

#include "harness/explain/causes/example.h"

namespace difftest::harness {

// Finds the guess that gives the wrong values of the example and of every experiment, with more
// evidence than chance would bring; and the patterns, unless that guess tells all. The guess's own
// text is left in `found`. Without a `subject` there are no experiments.
Diagnosis Explain(const Example& first, Subject* subject, const reference::Profile& profile,
                  std::string& found);

// With just the guess of that text, which has explained another op. That costs little.
Diagnosis ExplainAlike(const Example& example, const std::string& text);

}  // namespace difftest::harness
