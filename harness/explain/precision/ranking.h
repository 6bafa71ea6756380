#pragma once

#include <functional>
#include <span>
#include <vector>

namespace difftest::harness {

struct Culprit {
  size_t op;
  double share;  // Of the error of all.
};

// The few of `ops` that do the most harm, the worst first. `harm` runs the model with only the
// given ones narrowed. If there are too many to try alone, each is found by halving, and the search
// stops early after `most_runs`.
std::vector<Culprit> WorstOps(std::span<const size_t> ops,
                              const std::function<double(std::span<const size_t>)>& harm,
                              size_t most_runs);

}  // namespace difftest::harness
