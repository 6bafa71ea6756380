#pragma once

#include <chrono>

#include "harness/campaign/finding.h"
#include "harness/campaign/ledger.h"
#include "harness/campaign/trial.h"

namespace difftest::harness {

// A case with the way in which it fails.
struct Specimen {
  fuzz::Case c;
  Failure failure;
};

// Tries, shrinks and diagnoses cases, in a child process that the subject may kill. It goes on
// after a death by way of the ledger.
class Investigator {
 public:
  Investigator(const Plan& plan, Ledger& ledger) : plan_(&plan), ledger_(&ledger) {}
  Investigator(const Investigator&) = delete;
  Investigator& operator=(const Investigator&) = delete;

  const fuzz::Runner& runner() const { return runner_; }
  // The first case that has killed the runner since this was last asked.
  std::optional<fuzz::Case> TakeKiller() { return std::exchange(killer_, std::nullopt); }

  Outcome Try(const fuzz::Case& c, bool explains = false);

  // The smallest case that is found to fail in the same way.
  Specimen Shrink(const Specimen& first, std::chrono::milliseconds allowed,
                  const std::function<bool()>& is_interrupted);
  // Gives a shrunk case its cause, with what `first` shows of it unless that is null.
  void Explain(Specimen& last, const Specimen* first);

 private:
  // If so, `failure` becomes that of `c`.
  bool FailsAlike(const fuzz::Case& c, Failure& failure, bool explains);
  std::optional<std::vector<Tensor>> Run(const fuzz::Runnable& runnable);

  const Plan* plan_;
  Ledger* ledger_;
  fuzz::Runner runner_ = [this](const fuzz::Runnable& runnable) { return Run(runnable); };
  std::optional<fuzz::Case> killer_;
};

// Gives a finding the specimen's cause, size and files.
void Attach(const Specimen& specimen, const Plan& plan, Finding& finding);

}  // namespace difftest::harness
