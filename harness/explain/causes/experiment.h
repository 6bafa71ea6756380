#pragma once

#include "harness/explain/causes/example.h"

namespace difftest::harness {

// Runs the subject on a variation of an example's ops, which each `round` makes in its own way.
// Guesses that one case cannot tell apart part on others.
//
// It gives an example if the subject is wrong there too. If only the data changed, it gives one
// with nothing wrong as well. A fault may be confined to certain sizes, so after other changes that
// would tell nothing.
std::optional<Example> Experiment(const Example& first, Subject& subject,
                                  const reference::Profile& profile, int round);

}  // namespace difftest::harness
