#pragma once

#include <chrono>

#include "harness/runs/campaign/crash_log.h"
#include "harness/runs/campaign/finding.h"
#include "harness/runs/campaign/trial.h"

namespace difftest::harness {

// Tries, shrinks and diagnoses cases, in a child process that the subject may kill. It goes on
// after a death by way of the crash log.
class CaseRunner {
 public:
  CaseRunner(const Plan& plan, CrashLog& crashes) : plan_(&plan), crashes_(&crashes) {}
  CaseRunner(const CaseRunner&) = delete;
  CaseRunner& operator=(const CaseRunner&) = delete;

  const Runner& runner() const { return runner_; }
  // The first case that has killed the runner since this was last asked.
  std::optional<Case> TakeKiller() { return std::exchange(killer_, std::nullopt); }

  Outcome Try(const Case& c, bool explains = false);

  // The smallest case that is found to fail in the same way.
  FailingCase Shrink(const FailingCase& first, std::chrono::milliseconds allowed,
                     const std::function<bool()>& is_interrupted);
  // Gives a shrunk case its cause, with what `first` shows of it unless that is null.
  void Explain(FailingCase& last, const FailingCase* first);

 private:
  // If so, `failure` becomes that of `c`.
  bool FailsAlike(const Case& c, Failure& failure, bool explains);
  std::optional<std::vector<Tensor>> Run(const Runnable& runnable);

  const Plan* plan_;
  CrashLog* crashes_;
  Runner runner_ = [this](const Runnable& runnable) { return Run(runnable); };
  std::optional<Case> killer_;
};

// Gives a finding that case's cause, size and files.
void Attach(const FailingCase& failing, const Plan& plan, Finding& finding);

}  // namespace difftest::harness
