#pragma once

#include <array>
#include <functional>

#include "harness/judge/result.h"
#include "harness/runs/campaign/finding.h"
#include "harness/runs/campaign/fixed_rules.h"
#include "harness/runs/record.h"

namespace difftest::harness {

// One of the parts of a campaign, which take its cases in turns.
struct Shard {
  int64_t index = 1;  // From 1.
  int64_t count = 1;

  // The number in the campaign of the shard's n-th case, from 0.
  int64_t CaseNumber(int64_t n) const { return n * count + index - 1; }
};

struct CampaignOptions {
  std::vector<std::string> worker_command;  // It has to end up in ServeCampaign().
  int workers = 1;
  std::optional<int64_t> cases = {};  // It ends with whichever of these two comes first.
  std::optional<double> seconds = {};
  bool stops_at_first = false;  // Once every case before the first that fails has run.
  bool tries_fixed_rules = false;
  // A repeat is otherwise told by its looks, so its finding depends on what the worker met before.
  bool shrinks_every_failure = false;
  Shard shard = {};
  int64_t cases_done = 0;  // The shard's first so many are left out.
};

// How often a campaign's cases had an op, and what came of that.
struct OpCounts {
  std::string op;
  int64_t uses = 0;
  int64_t conclusive = 0;  // It was shown to be right or wrong.
  VerdictCounts doubts = {};
};

// Cases are counted in their order, so at any moment it is the result of the first so many.
struct CampaignResult {
  int64_t cases = 0;
  double seconds = 0;
  std::optional<double> first_failure_seconds = {};  // Before it was shrunk.
  bool was_interrupted = false;
  VerdictCounts verdicts = {};
  std::array<int64_t, 3> kinds = {};  // By CaseKind.
  int64_t invalid = 0;
  std::vector<std::pair<std::string, int64_t>> coverage = {};
  std::vector<OpCounts> ops = {};             // Of all fuzz::AllOps().
  std::vector<Finding> findings = {};         // In the order that they came.
  std::optional<int64_t> first_failure = {};  // The number of that case.
  std::array<std::optional<int64_t>, kFixedRules.size()> first_catches = {};
};

struct CampaignHooks {
  // When a finding of the result is new to the campaign, or has got smaller.
  std::function<void(Finding&, const CampaignResult&)> found = {};
  std::function<void(const CampaignResult&)> progress = {};  // Several times a second.
};

// Cases, rate, coverage and findings, in one line.
std::string Progress(const CampaignResult& result);

// Starts the workers and gathers what they find. Ctrl-C or `kill` ends it early, with all that
// was found. Throws what stopped a worker.
CampaignResult RunCampaign(const CampaignOptions& options, const CampaignHooks& hooks);

}  // namespace difftest::harness
