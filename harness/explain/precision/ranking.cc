#include <algorithm>
#include <cmath>

#include "harness/explain/precision/meter.h"

namespace difftest::harness {
namespace {

constexpr size_t kMostCulprits = 5;
constexpr size_t kMostTriedAlone = 64;

struct Group {
  std::span<const size_t> ops;
  double harm;

  // Its worst op does between all of its harm and an even share.
  double Promise() const { return harm / std::sqrt(ops.size()); }
};

// Of two that do much the same, as an op that overflows and its reader do, the earlier is the
// cause.
Group TakeWorst(std::vector<Group>& groups) {
  constexpr double kMuchTheSame = 0.99;
  const double most = std::ranges::max(groups, {}, &Group::Promise).Promise();
  const auto worst = std::ranges::min_element(groups, {}, [&](const Group& group) {
    return std::pair(group.Promise() < kMuchTheSame * most, group.ops[0]);
  });
  const Group group = *worst;
  groups.erase(worst);
  return group;
}

}  // namespace

std::vector<Culprit> WorstOps(std::span<const size_t> ops,
                              const std::function<double(std::span<const size_t>)>& harm,
                              size_t most_runs) {
  size_t runs = 0;
  const auto measure = [&](std::span<const size_t> part) {
    ++runs;
    return Group{part, harm(part)};
  };
  std::vector<Group> open;
  std::vector<Group> found;
  if (ops.size() > std::min(kMostTriedAlone, most_runs)) open = {{ops, HUGE_VAL}};
  for (size_t i = 0; open.empty() && i < ops.size(); ++i)
    found.push_back(measure(ops.subspan(i, 1)));
  while (!open.empty() && found.size() < kMostCulprits && (found.empty() || runs < most_runs)) {
    Group group = TakeWorst(open);
    while (group.ops.size() > 1) {
      const Group first = measure(group.ops.first(group.ops.size() / 2));
      const Group second = measure(group.ops.subspan(group.ops.size() / 2));
      group = first.harm >= second.harm ? first : second;
      open.push_back(first.harm >= second.harm ? second : first);
    }
    found.push_back(group);
  }

  double total = 0;
  double endless = 0;
  for (const std::vector<Group>* groups : {&open, &found}) {
    for (const Group& group : *groups)
      (std::isinf(group.harm) ? endless : total) += std::isinf(group.harm) ? 1 : group.harm;
  }
  std::vector<Culprit> culprits;
  while (!found.empty() && culprits.size() < kMostCulprits) {
    const Group group = TakeWorst(found);
    const double if_endless = std::isinf(group.harm) ? 1 / endless : 0;
    const double share = endless > 0 ? if_endless : group.harm / total;
    if (group.harm > 0) culprits.push_back({group.ops[0], share});
  }
  return culprits;
}

}  // namespace difftest::harness
