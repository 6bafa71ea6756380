#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <map>

#include "harness/campaign/finding.h"
#include "harness/campaign/fixed_rules.h"
#include "harness/judge/result.h"

namespace difftest::harness {

struct CampaignOptions {
  std::vector<std::string> worker_command;  // It has to end up in ServeCampaign().
  int workers = 1;
  std::optional<int64_t> cases = {};  // It ends with whichever of these two comes first.
  std::optional<double> seconds = {};
  bool stops_at_first = false;  // Once every case before the first that fails has run.
  bool tries_fixed_rules = false;
};

struct CampaignResult {
  struct OpCounts {
    std::string op;
    int64_t cases = 0;
    std::array<int64_t, kVerdictNames.size()> doubts = {};
  };

  int64_t cases = 0;
  double seconds = 0;
  std::optional<double> first_failure_seconds = {};  // Before it was shrunk.
  bool was_interrupted = false;
  std::array<int64_t, kVerdictNames.size()> verdicts = {};
  std::array<int64_t, 3> kinds = {};  // By fuzz::Kind.
  int64_t invalid = 0;
  std::vector<std::pair<std::string, int64_t>> coverage = {};
  std::vector<OpCounts> ops = {};             // Those that were tried.
  std::vector<Finding> findings = {};         // In the order that they came.
  std::optional<int64_t> first_failure = {};  // The number of that case.
  std::array<std::optional<int64_t>, kFixedRules.size()> first_catches = {};

  int64_t count(Verdict verdict) const { return verdicts.at(static_cast<size_t>(verdict)); }
  Verdict verdict() const;
};

struct CampaignHooks {
  std::function<void(Finding&)> found = {};  // When it is new to the campaign, or has got smaller.
  std::function<void(const CampaignResult&)> progress = {};  // Several times a second.
};

// Starts the workers and gathers what they find. Ctrl-C ends it early, with all that was found.
// Throws what stopped a worker.
CampaignResult RunCampaign(const CampaignOptions& options, const CampaignHooks& hooks);

}  // namespace difftest::harness
