#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "harness/json.h"

// What a campaign was asked to check and did not. All is told from its JSON, so it holds for one
// that was resumed, or joined from shards, as a whole.
namespace difftest::harness {

struct Gap {
  std::string text;
  std::string op = {};  // As --op spells it, if the gap is that op's.
};

// A campaign that has any does not agree.
std::vector<Gap> GapsOf(const Json& campaign);

// The entries of its `ops` that a name of --op selects.
std::vector<Json> OpsCalled(const std::string& name, const Json& campaign);

// Of such an entry: the uses in which the op was shown to be right or wrong.
int64_t ConclusiveUses(const Json& op);

}  // namespace difftest::harness
