#pragma once

#include <atomic>
#include <limits>
#include <string>
#include <vector>

namespace difftest::harness {

// What a campaign and its workers share, in memory that all of them map.
struct SharedState {
  static constexpr int64_t kNever = std::numeric_limits<int64_t>::max();
  using Count = std::atomic<int64_t>;

  Count next_case;
  int64_t stride = 1;        // From one case to the next.
  Count last_case = kNever;  // None past it is started.
  std::atomic<bool> has_failure;
  std::atomic<bool> cuts_shrinking_short;
  bool stops_at_first = false;
  bool tries_fixed_rules = false;
  bool shrinks_every_failure = false;
};

// The edges, and then the SIMD targets, kernels and passes, each as "group: name".
const std::vector<std::string>& CoverageNames();

inline void LowerTo(SharedState::Count& count, int64_t most) {
  for (int64_t seen = count; seen > most && !count.compare_exchange_weak(seen, most);) {
  }
}

// Where a worker finds the shared state, and the pipe for its messages.
inline constexpr int kSharedFile = 3;
inline constexpr int kMessageFile = 4;

}  // namespace difftest::harness
