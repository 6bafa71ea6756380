#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fuzz/case.h"
#include "harness/data/prepare.h"
#include "harness/isolation.h"
#include "reference/profile.h"

namespace difftest::harness {

// What a campaign tries, and on what. Every worker has the same.
struct Plan {
  std::string subject = "engine";
  uint64_t seed = 0;
  std::vector<std::string> ops =
      {};  // Each is a whole name, or its part up to a dot. Empty means all.
  std::optional<fuzz::Kind> kind = {};
  std::vector<std::string> models = {};
  std::filesystem::path blobs = {};
  std::string module = {};
  std::string function = {};
  DataOptions data = {};
  fuzz::Settings settings = {};  // All but its threads hold for every case.
  reference::Profile profile = {};
  Limits limits = {};
};

// The ops that the plan asks for and that have a generator, and those of them that both sides have.
// Both throw InputError for a subject or an op that does not exist.
std::vector<std::string> WantedOps(const Plan& plan);
std::vector<std::string> OpsOf(const Plan& plan);
bool DrawsOnnxOps(const Plan& plan);

// The models' runs, for the fuzzer to mutate. Throws InputError and UnsupportedError.
std::vector<fuzz::Case> TraceModels(const Plan& plan);

}  // namespace difftest::harness
