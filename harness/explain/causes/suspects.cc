#include "harness/explain/causes/suspects.h"

#include <algorithm>
#include <ranges>

#include "reference/traits.h"

namespace difftest::harness {
namespace {

// The one near the middle that the fewest other values pass by, so that it cuts the region in two.
const OpResult& MiddleOf(const std::vector<const OpResult*>& members, const TracedCase& traced) {
  std::vector<std::pair<size_t, size_t>> lives;
  for (const OpResult* member : members) {
    const size_t step = traced.StepOf(member->value).value_or(0);
    const std::vector<size_t> readers = traced.Readers(step);
    lives.emplace_back(step, readers.empty() ? step : readers.back());
  }
  const auto badness = [&](size_t i) {
    const auto passes_by = [&](const auto& life) {
      return life.first < lives[i].first && life.second > lives[i].first;
    };
    const size_t from_middle =
        std::max(2 * i + 1, members.size()) - std::min(2 * i + 1, members.size());
    return std::tuple(2 * from_middle > members.size(), std::ranges::count_if(lives, passes_by),
                      from_middle);
  };
  return *members[std::ranges::min(std::views::iota(size_t{0}, members.size()), {}, badness)];
}

}  // namespace

void NameSuspects(const std::vector<std::string>& keys, const TracedCase& traced,
                  const std::vector<OpResult>& ops, OpResult& row) {
  std::vector<const OpResult*> members;
  for (const OpResult& other : ops) {
    const bool computes = !other.is_view && !HasTrait(other.op, reference::Trait::kCopy);
    if (other.region == row.value && computes && !other.value.empty()) members.push_back(&other);
  }
  if (members.empty() || !row.detail) return;
  Detail& detail = *row.detail;
  for (const std::string& key : keys) {
    const auto op = std::ranges::find(ops, key, &OpResult::value);
    if (op != ops.end() && !key.empty() && (&*op == &row || !op->region.empty()))
      detail.suspects.push_back({key, op->op, op->line});
  }
  if (detail.suspects.empty()) {
    detail.next = MiddleOf(members, traced).value;
  } else {
    const std::string& first = detail.suspects[(detail.suspects.size() - 1) / 2].value;
    detail.next = first == row.value ? members.back()->value : first;
  }
}

}  // namespace difftest::harness
