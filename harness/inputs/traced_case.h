#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "harness/judge/subject.h"
#include "ir/case/program.h"
#include "reference/trace.h"

// Between a model's run and a Case, which can be cut up, edited and run again.
namespace difftest::harness {

struct TracedCase {
  Case whole;
  std::vector<int> lines = {};                  // Of each step.
  std::vector<const Op*> ops = {};              // Of each step: where it came from.
  std::vector<reference::Effect> effects = {};  // Of each step.
  std::vector<std::string> keys = {};           // Of each variable. A weight has none.
  std::vector<size_t> ids = {};                 // Of each variable, in the trace.
  std::map<std::string, Ref> refs = {};         // By key.
  std::map<size_t, size_t> producers = {};      // From a variable to its step.
  std::set<size_t> broken = {};  // The steps with an operand that a Case cannot hold.

  // The step that gives the value, if one does.
  std::optional<size_t> StepOf(const std::string& key) const;
  // The steps, in order, with those that they read from up to so many steps back.
  std::vector<size_t> WithAncestors(const std::vector<size_t>& steps, size_t levels) const;
  // All that the steps read and give.
  Refs VariablesOf(const std::vector<size_t>& steps) const;
  // The steps that read a result of this one.
  std::vector<size_t> Readers(size_t step) const;
};

TracedCase TraceCase(const reference::Job& job, const reference::TraceOptions& options = {});

// The job on the values that the subject gave. Large tensors lack their contents.
TracedCase TraceCase(const reference::Job& job, const Observations& observations);

// Gives the variables of such a trace their contents, by running both sides again if one lacks
// them.
void LoadContents(const Refs& wanted, const reference::Job& job, const Observations& observations,
                  TracedCase& traced);

// Not for a tensor, or a list of them.
Operand PlainOperand(const reference::TracedOperand& plain);

reference::Job JobOf(const Runnable& runnable);

// The fuzzer's Runner: LibTorch.
std::optional<std::vector<Tensor>> RunNatively(const Runnable& runnable);

}  // namespace difftest::harness
