#include "subject/runtime/arena.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <optional>

namespace difftest::subject {

namespace {

ArenaPlan PlaceInOrder(const std::vector<Lifetime>& blocks, const std::vector<size_t>& order) {
  const auto size_of = [&](size_t i) { return Aligned(blocks[i].bytes); };
  ArenaPlan plan{std::vector<size_t>(blocks.size())};
  std::vector<std::pair<size_t, size_t>> placed;  // Offset and block, by offset.
  for (const size_t i : order) {
    if (size_of(i) == 0) continue;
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

}  // namespace

ArenaPlan PlanArena(const std::vector<Lifetime>& blocks) {
  const size_t good_enough = LargestLiveSet(blocks) * 21 / 20;
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::optional<ArenaPlan> best;
  // How much a long life counts beside a large size.
  for (const double weight : {0.0, 0.25, 0.5, 1.0}) {
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) {
      const auto steps = static_cast<double>(blocks[i].last_step - blocks[i].first_step + 1);
      return static_cast<double>(blocks[i].bytes) * std::pow(steps, weight);
    });
    ArenaPlan plan = PlaceInOrder(blocks, order);
    if (!best || plan.bytes < best->bytes) best = std::move(plan);
    if (best->bytes <= good_enough) break;
  }
  return best.value_or(ArenaPlan());
}

size_t LargestLiveSet(const std::vector<Lifetime>& blocks) {
  std::map<size_t, int64_t> changes;  // By step.
  for (const Lifetime& block : blocks) {
    changes[block.first_step] += static_cast<int64_t>(Aligned(block.bytes));
    changes[block.last_step + 1] -= static_cast<int64_t>(Aligned(block.bytes));
  }
  int64_t largest = 0;
  for (int64_t live = 0; const auto& [step, change] : changes)
    largest = std::max(largest, live += change);
  return largest;
}

}  // namespace difftest::subject
