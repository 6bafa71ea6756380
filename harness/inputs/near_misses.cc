#include <algorithm>
#include <cctype>
#include <optional>
#include <set>
#include <tuple>

#include "harness/base/text.h"
#include "harness/inputs/names.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// Exporters change a name's case and its separators. What tells names apart is at their ends.
std::string Folded(const std::string& name) {
  constexpr size_t kLongest = 100;
  std::string folded = name.substr(name.size() - std::min(name.size(), kLongest));
  for (char& c : folded) {
    const auto byte = static_cast<unsigned char>(c);
    c = std::ispunct(byte) != 0 ? '.' : static_cast<char>(std::tolower(byte));
  }
  return folded;
}

std::optional<size_t> Distance(const std::string& a, const std::string& b) {
  if (a.ends_with("." + b) || b.ends_with("." + a)) return 1;
  const size_t distance = EditDistance(a, b);
  const size_t longer = std::max(a.size(), b.size());
  // Any two names of one letter are a slip apart.
  if (distance > std::max<size_t>(longer / 3, 1) || distance == longer) return std::nullopt;
  return distance;
}

}  // namespace

NamePairs NearMisses(const std::vector<std::string>& wanted, const std::vector<std::string>& given,
                     const std::function<bool(size_t, size_t)>& may_pair) {
  constexpr size_t kMostComparisons = 200'000;  // A second or two.
  std::vector<std::string> folded;
  std::ranges::transform(given, std::back_inserter(folded), Folded);
  std::vector<std::tuple<size_t, size_t, size_t>> near;
  for (size_t i = 0, comparisons = 0; i < wanted.size() && comparisons < kMostComparisons; ++i) {
    const std::string name = Folded(wanted[i]);
    for (size_t k = 0; k < given.size(); ++k) {
      if (may_pair && !may_pair(i, k)) continue;
      ++comparisons;
      if (const auto distance = Distance(name, folded[k])) near.emplace_back(*distance, i, k);
    }
  }
  std::ranges::sort(near);
  NamePairs pairs;
  std::set<size_t> taken;
  for (const auto& [distance, i, k] : near) {
    if (!pairs.contains(wanted[i]) && taken.insert(k).second) pairs[wanted[i]] = given[k];
  }
  return pairs;
}

std::string DescribeNearMisses(const NamePairs& pairs) {
  std::vector<std::string> items;
  for (const auto& [wanted, given] : pairs) items.push_back(Format("'{}' for '{}'", given, wanted));
  return items.empty() ? "" : Format("; did you mean {}?", Abridge(items, 3));
}

}  // namespace difftest::harness
