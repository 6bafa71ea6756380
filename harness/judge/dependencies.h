#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/judge/result.h"

// Which values of a run depend on which, and so what a verdict on one says of another.
namespace difftest::harness {

// One of the reference's sites. They are numbered in the order they come.
struct SiteNode {
  std::string op;
  std::vector<size_t> sources;
  std::optional<size_t> row = {};
  bool is_output = false;
  bool is_observed = false;
  bool is_suspect = false;   // A region that holds it diverged.
  bool is_unsteady = false;  // It changes from run to run, or what it depends on does.
};

// The sites that were not observed between that one and those that were, in no order.
std::vector<size_t> RegionBehind(const std::vector<SiteNode>& nodes, size_t site);

enum class Standing : uint8_t {
  kDecided,
  kMissing,    // The subject did not hand it over. Nothing that was seen of it is in doubt.
  kUndecided,  // It is inconclusive, or depends on a value that is.
};

// Of each output, in order.
std::vector<Standing> StandingOfOutputs(const std::vector<SiteNode>& nodes,
                                        const std::vector<OpResult>& rows);

// The keys of a few values that would cut a region into even parts. Each is where the fewest others
// pass by it.
std::vector<std::string> ValuesThatSplit(std::vector<size_t> region,
                                         const std::vector<SiteNode>& nodes,
                                         const std::vector<OpResult>& rows);

}  // namespace difftest::harness
