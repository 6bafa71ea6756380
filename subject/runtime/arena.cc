#include "subject/runtime/arena.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>

namespace difftest::subject {

ArenaPlan PlanArena(const std::vector<Lifetime>& blocks) {
  constexpr size_t kAlignment = 64;
  const auto size_of = [&](size_t i) {
    return (blocks[i].bytes + kAlignment - 1) / kAlignment * kAlignment;
  };
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), size_of);

  ArenaPlan plan{std::vector<size_t>(blocks.size())};
  std::vector<std::pair<size_t, size_t>> placed;  // Offset and block, by offset.
  for (const size_t i : order) {
    if (size_of(i) == 0) break;
    size_t best_gap = std::numeric_limits<size_t>::max();
    size_t free_from = 0;
    for (const auto& [offset, other] : placed) {
      if (blocks[other].last_step < blocks[i].first_step ||
          blocks[i].last_step < blocks[other].first_step)
        continue;
      if (offset >= free_from + size_of(i) && offset - free_from < best_gap) {
        best_gap = offset - free_from;
        plan.offsets[i] = free_from;
      }
      free_from = std::max(free_from, offset + size_of(other));
    }
    if (best_gap == std::numeric_limits<size_t>::max()) plan.offsets[i] = free_from;
    const std::pair entry(plan.offsets[i], i);
    placed.insert(std::ranges::upper_bound(placed, entry), entry);
    plan.bytes = std::max(plan.bytes, plan.offsets[i] + size_of(i));
  }
  return plan;
}

size_t LargestLiveSet(const std::vector<Lifetime>& blocks) {
  std::map<size_t, int64_t> changes;  // By step.
  for (const Lifetime& block : blocks) {
    changes[block.first_step] += static_cast<int64_t>(block.bytes);
    changes[block.last_step + 1] -= static_cast<int64_t>(block.bytes);
  }
  int64_t largest = 0;
  for (int64_t live = 0; const auto& [step, change] : changes)
    largest = std::max(largest, live += change);
  return largest;
}

}  // namespace difftest::subject
