#include "harness/judge/dependencies.h"

#include <algorithm>
#include <map>
#include <set>

#include "reference/traits.h"

namespace difftest::harness {

std::vector<size_t> RegionBehind(const std::vector<SiteNode>& nodes, size_t site) {
  std::vector<size_t> region;
  std::set<size_t> seen;
  for (std::vector<size_t> stack = nodes[site].sources; !stack.empty();) {
    const size_t next = stack.back();
    stack.pop_back();
    if (nodes[next].is_observed || !seen.insert(next).second) continue;
    region.push_back(next);
    stack.insert(stack.end(), nodes[next].sources.begin(), nodes[next].sources.end());
  }
  return region;
}

std::vector<Standing> StandingOfOutputs(const std::vector<SiteNode>& nodes,
                                        const std::vector<OpResult>& rows) {
  std::vector<Standing> standings;
  std::vector<bool> is_shown;     // Itself, or what it only gives another name.
  std::vector<bool> is_blank;     // It is an allocation, or a view of one.
  std::vector<bool> is_in_doubt;  // Itself, or anything before it.
  for (const SiteNode& node : nodes) {
    const OpResult* row = node.row ? &rows[*node.row] : nullptr;
    const bool computes = row != nullptr && !node.is_output && !row->is_view;
    const auto shown = [&](size_t source) { return is_shown[source]; };
    is_shown.push_back(node.is_observed ||
                       ((row == nullptr || node.is_output) && !node.sources.empty() &&
                        std::ranges::all_of(node.sources, shown)));
    const auto blank = [&](size_t source) { return is_blank[source]; };
    is_blank.push_back(computes
                           ? HasTrait(node.op, reference::Trait::kAllocates)
                           : !node.sources.empty() && std::ranges::all_of(node.sources, blank));
    const auto doubted = [&](size_t source) {
      return is_in_doubt[source] && !(computes && is_blank[source]);
    };
    const bool is_inconclusive =
        row != nullptr && row->evidence && row->verdict == Verdict::kInconclusive;
    is_in_doubt.push_back((is_inconclusive && node.is_observed) ||
                          std::ranges::any_of(node.sources, doubted));
    if (!node.is_output) continue;
    Standing& standing = standings.emplace_back(Standing::kDecided);
    if (!is_shown.back()) standing = Standing::kMissing;
    if (is_in_doubt.back()) standing = Standing::kUndecided;
  }
  return standings;
}

std::vector<std::string> ValuesThatSplit(std::vector<size_t> region,
                                         const std::vector<SiteNode>& nodes,
                                         const std::vector<OpResult>& rows) {
  constexpr size_t kMostParts = 8;
  std::ranges::sort(region);
  std::map<size_t, size_t> last_readers;
  for (const size_t site : region) {
    for (const size_t source : nodes[site].sources) {
      if (!nodes[source].is_observed) last_readers[source] = site;
    }
  }
  struct Candidate {
    size_t row;
    size_t live;
  };
  std::vector<Candidate> candidates;
  std::multiset<size_t> ends;
  for (const size_t site : region) {
    ends.erase(ends.begin(), ends.upper_bound(site));
    if (const std::optional<size_t> row = nodes[site].row;
        row && !rows[*row].is_view && !rows[*row].value.empty())
      candidates.push_back({*row, ends.size()});
    ends.insert(last_readers.contains(site) ? last_readers.at(site) : nodes.size());
  }
  std::vector<std::string> keys;
  const size_t parts = std::min(candidates.size(), kMostParts);
  for (size_t part = 0; part < parts; ++part) {
    const auto from = [&](size_t i) { return candidates.rend() - i * candidates.size() / parts; };
    keys.push_back(
        rows[std::ranges::min_element(from(part + 1), from(part), {}, &Candidate::live)->row]
            .value);
  }
  return keys;
}

}  // namespace difftest::harness
