#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>
#include <utility>

#include "harness/base/supervisor.h"
#include "harness/judge/result.h"

namespace difftest::harness {

// How a worker gets past a death without a process for each try. Every risky call on a case has a
// number. After a death a new child starts the case over and makes the same calls, but is told the
// outcome of those that died. It lies in memory that the supervisor shares with its children.
class CrashLog {
 public:
  // How the case itself failed. A replay may not show that again, if the bug strikes at random.
  struct FirstFailure {
    Verdict verdict;
    Symptom symptom;
    Side side;
    std::optional<size_t> step;
  };

  std::optional<FirstFailure> first_failure;

  // The case that a child died on, if it did.
  std::optional<int64_t> open_case() const { return index_; }

  void Open(int64_t index) {
    index_ = index;
    call_ = 0;
  }

  void Close() { *this = {}; }

  // By the supervisor.
  void Record(const Death& death) {
    if (deaths_ == 1 && entries_[0].call == call_) {
      entries_[0].death = death;
      first_has_recurred_ = true;
    } else if (deaths_ < entries_.size()) {
      entries_.at(deaths_++) = {call_, death};
    } else {
      is_lost_ = true;
    }
  }

  // Whether the case has just killed a child outside both sides for the second time.
  bool RecordStray() { return std::exchange(has_stray_, true); }

  // Runs `work`, unless that is known to die. The first death is tried twice, since a busy machine
  // can cause one too. If it was over a limit, and is not again, it is forgotten.
  template <typename Work>
  std::optional<Death> Guard(const Work& work) {
    if (is_lost_) return entries_.back().death;
    const auto* const end = entries_.cbegin() + deaths_;
    const auto* entry = std::ranges::find(entries_.cbegin(), end, ++call_, &Entry::call);
    if (entry != end && (first_has_recurred_ || deaths_ > 1)) return entry->death;
    work();
    if (entry == end) return std::nullopt;
    if (entry->death.is_over_limit) deaths_ = 0;
    return deaths_ == 0 ? std::nullopt : std::optional(entry->death);
  }

  // Shrinking is allowed some time, and some deaths, since each costs a new start. A replay stops
  // where the last child did, or else not before it has come as far.
  bool MustStop(bool is_interrupted, std::chrono::milliseconds allowed) {
    if (!deadline_) deadline_ = Clock::now() + allowed;
    const bool is_up_to_date = deaths_ == 0 || call_ >= entries_.at(deaths_ - 1).call;
    const bool is_spent = is_interrupted || deaths_ >= kMostDeaths || Clock::now() > *deadline_;
    if (!stop_ && is_up_to_date && is_spent) stop_ = call_;
    return is_lost_ || (stop_ && call_ >= *stop_);
  }

 private:
  static constexpr size_t kMostDeaths = 40;

  struct Entry {
    int64_t call;
    Death death;
  };

  std::optional<int64_t> index_;
  int64_t call_ = 0;
  std::array<Entry, kMostDeaths + 8> entries_ = {};
  size_t deaths_ = 0;
  bool first_has_recurred_ = false;
  bool has_stray_ = false;
  bool is_lost_ = false;  // It dies somewhere else each time, so no more calls are made.
  std::optional<Clock::time_point> deadline_;
  std::optional<int64_t> stop_;
};

}  // namespace difftest::harness
