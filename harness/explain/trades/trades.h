#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "harness/explain/causes/example.h"

namespace difftest::harness {

// Finds the least profiles under which a job that diverges agrees. A loose profile would let a
// small fault pass too, so each divergence also has to look like the work of one of them.
class TradeFinder {
 public:
  explicit TradeFinder(reference::Profile declared) : declared_(std::move(declared)) {}

  // For each value that diverges.
  void Add(const Example& example, const Diagnosis& diagnosis);

  // `agrees` judges the whole job under a profile.
  std::optional<Trade> Find(const std::function<bool(const reference::Profile&)>& agrees) const;

 private:
  reference::Profile declared_;
  std::vector<std::set<std::string>>
      credible_;  // For each example: the profiles that it may be due to.
  bool has_fault_ = false;
};

// One that allows what each of them does.
Trade UnionOf(const std::vector<Trade>& trades);

}  // namespace difftest::harness
