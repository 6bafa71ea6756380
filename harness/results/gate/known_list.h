#pragma once

#include <deque>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "harness/results/gate/config.h"
#include "harness/runs/campaign/finding.h"
#include "harness/runs/record.h"

namespace difftest::harness {

// What a failure is known by.
struct FailureFacts {
  std::string model = {};
  std::string value = {};
  std::set<std::string> ops = {};  // In a region, it may lie in any of them.
  std::string dtype = {};
  std::string kind = {};
  std::vector<std::string> attributes = {};
  std::optional<std::string> explanation = {};  // Its kind, or none; unless it was not looked for.
  std::string subject = {};
  double size = 0;      // See ErrorSize().
  size_t suspects = 1;  // How many of the model's ops it may lie in.
};

// Of a row of a run that fails or is unsupported. `name` is that of the check.
FailureFacts FactsOf(const std::string& name, const RunRecord& run, const OpResult& row);
// Of a finding of the gate's campaign.
FailureFacts FactsOf(const Finding& finding);

// Why an entry does not cover a failure for its size, and what to write if it should; or nothing.
std::string WhyTooLarge(const Known& known, const FailureFacts& failure);

// What the known divergences make of a failure.
struct Cover {
  const Known* known = nullptr;  // The first that covers it.
  std::string objection = {};    // If none does, though one is for that op.
  bool is_undecided = false;     // It may be the known one, or that of another op.
};

class KnownList {
 public:
  explicit KnownList(const std::vector<Known>& known) : known_(known.begin(), known.end()) {}

  // One that is a case, and has just been seen.
  void Add(Known known);

  Cover Find(const FailureFacts& failure);

  // Those that no failure has fitted.
  std::vector<Known> Unseen() const;

 private:
  std::deque<Known> known_;
  std::set<std::string> seen_;  // The places of those that were seen.
};

}  // namespace difftest::harness
