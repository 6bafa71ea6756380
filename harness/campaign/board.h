#pragma once

#include <array>
#include <atomic>
#include <limits>
#include <string>
#include <vector>

#include "harness/campaign/fixed_rules.h"
#include "harness/judge/result.h"

namespace difftest::harness {

// What a campaign and its workers share, in memory that all of them map. A count is made here at
// once, so a worker that dies loses none.
struct Board {
  static constexpr int64_t kNever = std::numeric_limits<int64_t>::max();
  using Count = std::atomic<int64_t>;

  struct OpCounts {
    Count cases;
    std::array<Count, kVerdictNames.size()> doubts;
  };

  Count next_case;
  Count last_case = kNever;          // None past it is started.
  std::atomic<bool> is_interrupted;  // Shrinking stops too.
  std::atomic<bool> stops_at_first;
  std::atomic<bool> tries_fixed_rules;

  std::array<Count, kVerdictNames.size()> verdicts;
  std::array<Count, 3> kinds;
  Count invalid;
  std::array<Count, 256> coverage;  // In the order of CoverageNames().
  std::array<OpCounts, 2048> ops;   // In the order of fuzz::AllOps().
  Count first_failure = kNever;
  std::array<Count, kFixedRules.size()> first_catches = {kNever, kNever};
};

// The edges, and then the SIMD targets, kernels and passes, each as "group: name".
const std::vector<std::string>& CoverageNames();

inline void LowerTo(Board::Count& count, int64_t most) {
  for (int64_t seen = count; seen > most && !count.compare_exchange_weak(seen, most);) {
  }
}

// Where a worker finds the board, and the pipe for its messages.
inline constexpr int kBoardFile = 3;
inline constexpr int kMessageFile = 4;

}  // namespace difftest::harness
