#pragma once

#include <string>

#include "harness/store/store.h"

namespace difftest::harness {

// What is new, fixed or worse from `before` to `after`, as docs/json.md describes it. Each is a
// run, a campaign, a gate or a commit; a bare number is a run. Throws InputError.
Json Diff(Store& store, const std::string& before, const std::string& after);

}  // namespace difftest::harness
