#pragma once

#include <optional>

#include "harness/json.h"
#include "harness/subjects/dump.h"

namespace difftest::harness {

// Pairs the tensors of two dumps, by name or else by order and shape, and says where they part.
// Neither is taken to be right. Without `min_sqnr_db`, two part where an element differs in more
// than half of its dtype's digits. docs/json.md has the fields.
Json CompareDumps(const DumpSubject& a, const DumpSubject& b, std::optional<double> min_sqnr_db);

}  // namespace difftest::harness
