#pragma once

#include <optional>

#include "harness/runs/campaign/finding.h"
#include "harness/runs/campaign/plan.h"
#include "harness/runs/run.h"

namespace difftest::harness {

// Which of a model's failures to reduce.
struct WantedFailure {
  std::string op = {};  // That which it is charged to. Empty for the first failure.
  std::optional<Symptom> kind = {};
  std::string value = {};  // The key of the one to prefer.
};

struct Reduction {
  const Program* program;
  Subject* subject;
  RunOptions options;
  Plan plan;  // For the subject's name and settings, the profile and the limits.
  WantedFailure wanted = {};
  double seconds = 60;    // For shrinking.
  bool may_fork = false;  // Without that, a subject that crashes takes the caller with it.
};

// Cuts the ops around a failure out of a model, with the values that reached them, and shrinks
// that case. A dump cannot be run again, so its case is only cut out. Gives nothing if the model
// does not fail so. Throws InputError, and UnsupportedError if no part of the model fails alone.
std::optional<Finding> Reduce(const Reduction& reduction);

}  // namespace difftest::harness
