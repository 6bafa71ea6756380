#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "fuzz/program.h"
#include "reference/trace.h"

// Between a model's run and a Case, which can be cut up, edited and run again.
namespace difftest::harness {

struct TracedCase {
  fuzz::Case whole;
  std::vector<int> lines = {};                  // Of each step.
  std::vector<const Op*> ops = {};              // Of each step: where it came from.
  std::vector<reference::Effect> effects = {};  // Of each step.
  std::vector<std::string> keys = {};           // Of each variable. A weight has none.
  std::map<std::string, fuzz::Ref> refs = {};   // By key.
  std::map<size_t, size_t> producers = {};      // From a variable to its step.
  std::set<size_t> broken = {};  // The steps with an operand that a Case cannot hold.

  // The step that gives the value, if one does.
  std::optional<size_t> StepOf(const std::string& key) const;
  // The steps, in order, with those that they read from up to so many steps back.
  std::vector<size_t> WithAncestors(const std::vector<size_t>& steps, size_t levels) const;
  // The steps that read a result of this one.
  std::vector<size_t> Readers(size_t step) const;
};

TracedCase TraceCase(const reference::Job& job, const reference::TraceOptions& options = {});

// Not for a tensor, or a list of them.
fuzz::Operand PlainOperand(const reference::TracedOperand& plain);

reference::Job JobOf(const fuzz::Runnable& runnable);

// The fuzzer's Runner: LibTorch.
std::optional<std::vector<Tensor>> RunNatively(const fuzz::Runnable& runnable);

}  // namespace difftest::harness
