#pragma once

#include <array>
#include <atomic>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "harness/judge/result.h"
#include "harness/runs/campaign/finding.h"
#include "harness/runs/campaign/fixed_rules.h"

namespace difftest::harness {

// What came of one case.
struct Tally {
  int64_t number = 0;
  Verdict verdict = Verdict::kInconclusive;
  size_t kind = 0;  // A CaseKind.
  bool is_invalid = false;
  std::vector<size_t> reached = {};  // Places in CoverageNames().
  std::vector<size_t> ops = {};      // These three have places in fuzz::AllOps().
  std::vector<size_t> conclusive = {};
  std::vector<std::pair<size_t, Verdict>> doubts = {};
  std::array<bool, kFixedRules.size()> caught = {};
};

// What a worker tells the campaign: a case's tally and any finding, or why it cannot go on.
struct Message {
  Tally tally = {};
  std::optional<Finding> finding = {};
  std::string error = {};
  bool is_unsupported = false;
};

BOOST_DESCRIBE_STRUCT(Tally, (),
                      (number, verdict, is_invalid, reached, ops, conclusive, doubts, caught, kind))
void ListFields(Fields& fields, Message& message);

std::string Encode(const Message& message);
void Send(int file, const Message& message);

// Takes the first message off the bytes that have come, if it has come whole.
std::optional<Message> Receive(std::string& bytes);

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
