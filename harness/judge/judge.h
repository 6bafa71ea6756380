#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "harness/judge/result.h"
#include "harness/subjects/subject.h"

namespace difftest::harness {

// A tensor that diverges, kept for diagnosis.
struct Mismatch {
  size_t row;  // Among the judgement's.
  Tensor observed;
  reference::Expectation expected;  // With the bound that it was judged by.
};

struct Judgement {
  std::vector<OpResult> ops;
  std::vector<Port> outputs = {};
  Outputs results = {};  // The reference's, with all that it adopted. Empty if it could not go on.
  // The oracle of each output that is neither exact nor observed. The others are undefined.
  Outputs unseen = {};
  std::vector<std::string> undecided_outputs = {};  // They depend on something inconclusive.
  std::vector<std::string> missing_outputs = {};    // The subject did not hand them over.
  std::vector<std::string> wanted = {};  // Values that would split the inconclusive regions.
  std::set<std::string> used_keys = {};
  std::vector<std::string> dead_values = {};  // Products and results with no variety left.
  std::vector<Mismatch> mismatches = {};      // The first of them.

  bool decides_outputs() const { return undecided_outputs.empty() && missing_outputs.empty(); }
};

// Walks the reference in lock step with what the subject handed over. Each observed value is
// compared and then adopted, so an error is charged to the op that made it and to no other. Ops
// whose values were not handed over form a region with the next one that was.
// Throws what the reference throws, unless a divergence may have caused that.
Judgement Judge(const reference::Job& job, const Observations& observations);

// The verdict of a run with these rows.
Verdict WorstOf(std::span<const OpResult> ops, bool outputs_are_decided);

// The coarsest of theirs.
std::optional<double> ResolutionOf(std::span<const OpResult> ops);

}  // namespace difftest::harness
