#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "harness/isolation.h"

namespace difftest::harness {

// How a worker gets past a death without a process for each try. Every risky call on a case has a
// number. After a death a new child starts the case over and makes the same calls, but is told the
// outcome of those that died. It lies in memory that the supervisor shares with its children.
class Ledger {
 public:
  // The case that a child died on, if it did.
  std::optional<int64_t> open_case() const {
    return index_ < 0 ? std::nullopt : std::optional(index_);
  }

  void Open(int64_t index) {
    index_ = index;
    call_ = 0;
  }

  void Close() {
    index_ = -1;
    deaths_ = 0;
    first_has_recurred_ = false;
  }

  // By the supervisor.
  void Record(const Death& death) {
    if (deaths_ == 1 && entries_[0].call == call_) {
      first_has_recurred_ = true;
    } else if (deaths_ < entries_.size()) {
      entries_.at(deaths_++) = {call_, death};
    } else {
      Close();  // It dies somewhere else each time, and there is no getting past that.
    }
  }

  // Runs `work`, unless that is known to die. The first death is tried twice, since a busy machine
  // can cause one too. If it was over a limit, and is not again, it is forgotten.
  template <typename Work>
  std::optional<Death> Guard(const Work& work) {
    const auto* const end = entries_.cbegin() + deaths_;
    const auto* entry = std::ranges::find(entries_.cbegin(), end, ++call_, &Entry::call);
    if (entry != end && (entry != entries_.cbegin() || first_has_recurred_ || deaths_ > 1))
      return entry->death;
    work();
    if (entry == end) return std::nullopt;
    if (entry->death.is_over_limit) deaths_ = 0;
    return deaths_ == 0 ? std::nullopt : std::optional(entry->death);
  }

  // Whether this child has come as far as the last one did.
  bool is_up_to_date() const { return deaths_ == 0 || call_ >= entries_.at(deaths_ - 1).call; }

  // Each death costs a new start, and so shrinking is allowed only so many.
  bool is_spent() const { return deaths_ >= kMostDeaths && is_up_to_date(); }

 private:
  static constexpr size_t kMostDeaths = 40;

  struct Entry {
    int64_t call;
    Death death;
  };

  int64_t index_ = -1;
  int64_t call_ = 0;
  std::array<Entry, kMostDeaths + 8> entries_ = {};
  size_t deaths_ = 0;
  bool first_has_recurred_ = false;
};

}  // namespace difftest::harness
