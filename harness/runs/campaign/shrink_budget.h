#pragma once

#include <algorithm>
#include <chrono>

#include "harness/base/supervisor.h"

namespace difftest::harness {

// Keeps a worker from spending most of a campaign on the cases that have failed, as it would with a
// slow subject that has many bugs. It is plain data, and outlives the worker's children.
class ShrinkBudget {
 public:
  explicit ShrinkBudget(Clock::time_point now = Clock::now()) : case_started_(now) {}

  // It changes only between cases, so a child that starts a case over does the same.
  bool is_spent() const { return credit_ <= Clock::duration(0); }

  void StartShrinking(Clock::time_point now = Clock::now()) {
    shrinking_started_ = std::min(shrinking_started_, now);
  }

  // The time of a case earns as much for shrinking and explaining.
  void EndCase(Clock::time_point now = Clock::now()) {
    const Clock::time_point split = std::min(shrinking_started_, now);
    credit_ += (split - case_started_) - (now - split);
    case_started_ = now;
    shrinking_started_ = Clock::time_point::max();
  }

 private:
  Clock::duration credit_ = std::chrono::minutes(2);
  Clock::time_point case_started_;
  Clock::time_point shrinking_started_ = Clock::time_point::max();
};

}  // namespace difftest::harness
