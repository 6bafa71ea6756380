#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "harness/inputs/flatten.h"

// Which values of a converted model stand for which of its source's.
namespace difftest::harness {

// A model's run on LibTorch, with all its values.
class Unrolled {
 public:
  explicit Unrolled(const reference::Job& job);

  const FlatProgram& flat() const { return flat_; }
  const Tensor& operator[](size_t variable) const { return flat_.c.variables[variable].contents; }
  // Null for an input or a weight.
  const Op* OpOf(size_t variable) const { return ops_[variable]; }

  // The floats that ops compute from the inputs, if they have enough elements to be known by.
  const std::vector<size_t>& telling() const { return telling_; }
  // Those of them that `end` depends on, and none of `paired` is or depends on. In order.
  std::vector<size_t> LostBefore(size_t end, const std::set<size_t>& paired) const;
  // For each variable, whether it is one of these or they depend on it.
  std::vector<bool> WithAncestors(const std::set<size_t>& variables) const;

 private:
  FlatProgram flat_;
  std::vector<const Op*> ops_;
  std::vector<size_t> telling_;
};

// From the source's variables to the model's.
using Pairs = std::map<size_t, size_t>;

// Some of a run's variables.
struct Candidates {
  const Unrolled* run;
  std::vector<size_t> variables;
};

// Those that are each other's nearest, and differ by less than that share of their spread.
Pairs PairByContent(const Candidates& source, const Candidates& model, double widest_gap);

// Those of one size that have one name, or are the last values of one module.
Pairs PairByOrigin(const Candidates& source, const Candidates& model);

}  // namespace difftest::harness
