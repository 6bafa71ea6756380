#include "harness/runs/worst_rows.h"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

namespace difftest::harness {
namespace {

auto Severity(const OpResult& row) {
  constexpr std::array kOrder = {Verdict::kAgree,        Verdict::kReferenceWrong,
                                 Verdict::kInconclusive, Verdict::kUnsupported,
                                 Verdict::kDiverge,      Verdict::kCrash};
  // Of two that fail the first is kept, since that is the one that `reduce` finds.
  return std::pair(std::ranges::find(kOrder, row.verdict) - kOrder.begin(),
                   Fails(row.verdict) ? 0 : row.ratio.value_or(0));
}

}  // namespace

void KeepWorstRows(const std::vector<OpResult>& next, std::vector<OpResult>& rows) {
  const auto name = [](const OpResult& row) { return std::tuple(row.function, row.value, row.op); };
  std::map<decltype(name({})), size_t> places;
  for (size_t i = 0; i < rows.size(); ++i) places.emplace(name(rows[i]), i);
  for (const OpResult& row : next) {
    const auto found = places.find(name(row));
    if (found == places.end()) {
      rows.push_back(row);
      continue;
    }
    OpResult& kept = rows[found->second];
    const std::optional<double> resolution = std::max(kept.resolution, row.resolution);
    if (Severity(row) > Severity(kept)) kept = row;
    if (Passes(kept.verdict)) kept.resolution = resolution;
  }
}

}  // namespace difftest::harness
