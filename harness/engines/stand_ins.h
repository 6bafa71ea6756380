#pragma once

#include <set>
#include <string>

#include "harness/judge/subject.h"

namespace difftest::harness {

// Gets from a subject the values of the ops that have no reference, so that the rest of a model can
// be judged.
class StandIns {
 public:
  StandIns(const Program& program, Subject& subject) : program_(&program), subject_(&subject) {}

  // Whether the op can be run, or be stood in for.
  bool CanPass(const Function& function, const Op& op) const;

  // For Job::stand_ins. Throws what the subject throws.
  NamedTensors For(const reference::Job& job) const;

  // After a run has ended in that error. Whether it is worth another, since the reference has
  // declined the op's operands, and For() now gives its values too.
  bool Learn(const reference::Job& job, const UnsupportedError& error);

 private:
  bool IsNeeded(const Op& op) const;

  const Program* program_;
  Subject* subject_;
  std::set<std::string> declined_;  // The names of such ops.
};

}  // namespace difftest::harness
