#pragma once

#include <map>
#include <set>
#include <vector>

#include "harness/judge/result.h"
#include "harness/judge/subject.h"

namespace difftest::harness {

// Runs the subject again with passes switched off, once for each set of them. It may be null.
class PassBlame {
 public:
  PassBlame(const reference::Job& job, Subject* subject) : job_(&job), subject_(subject) {}

  // Adds to the cause of a row that fails the pass that cures it, or the op of its region that is
  // still wrong. Gives the row that the failure is charged to.
  const OpResult& Narrow(const std::vector<OpResult>& ops, OpResult& row);

 private:
  // The first op among `keys` that diverges without those passes; null if none does.
  const OpResult* Culprit(const std::set<std::string>& keys, const std::set<std::string>& without);

  bool IsCuredWithout(const std::string& pass, const std::set<std::string>& region,
                      const std::string& key);

  const reference::Job* job_;
  Subject* subject_;
  std::map<std::set<std::string>, std::vector<OpResult>> judged_;
};

}  // namespace difftest::harness
