#pragma once

#include <cstdint>

#include <optional>
#include <set>
#include <string>

#include "harness/environment.h"
#include "harness/json.h"
#include "harness/run.h"

namespace difftest::harness {

// A run with all that is needed to repeat it. The store, the summary and the JSON all show this.
struct RunRecord {
  std::string model;
  std::string model_sha256;
  uint64_t seed = 0;
  int threads = 1;
  std::string simd = {};  // These two are empty unless the subject is our engine.
  std::set<std::string> disabled_passes = {};
  std::optional<DType> dtype = {};  // If the model ran at another precision than its own.
  reference::Profile profile = {};
  std::vector<std::string> command = {};  // What follows `difftest run` to repeat it.
  Environment environment = {};
  RunResult result = {};
  std::string subject_version = {};
};

// As docs/json.md describes it. Scripts depend on these fields: add, but never rename or remove.
Json ToJson(const RunRecord& record);
Json ToJson(const Picture& picture);
Json ToJson(const OpResult& row);
Json ToJson(const std::vector<reference::Tolerance>& tolerances);
Json ToJson(const Environment& environment);

}  // namespace difftest::harness
