#include "harness/runs/against/pairing.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "harness/explain/precision/modules.h"

namespace difftest::harness {
namespace {

constexpr int64_t kFewestElements = 2;
constexpr int64_t kSampled = 96;

// Masks are -10000 or less, as each exporter pleases, and would drown the other elements.
bool IsExtreme(double x) { return !(std::abs(x) < 9000); }

// The distance of `b` from `a` over the spread of `a`, from about so many elements. Infinite where
// `a` has no spread, since any two such tensors look alike.
double GapOf(const Tensor& a, const Tensor& b, int64_t elements) {
  const int64_t stride = a.size() / elements | 1;
  double count = 0;
  double mean = 0;
  double spread = 0;
  double error = 0;
  for (int64_t i = 0; i < a.size(); i += stride) {
    const double x = a.At(i);
    const double y = b.At(i);
    if (IsExtreme(x) && IsExtreme(y)) continue;
    const double step = x - mean;
    mean += step / ++count;
    spread += step * (x - mean);
    error += (x - y) * (x - y);
  }
  if (stride > 1 && error == 0) return 0;  // A sample may have met only zeros.
  const double gap = std::sqrt(error / spread);
  return std::isnan(gap) ? HUGE_VAL : gap;
}

// By each module's name, with dots. PyTorch's older exporter names a node "/a/b.0/b.0.1/Conv",
// repeating a list's name in those of its members.
std::map<std::string, size_t> LastOfModules(const Unrolled& run) {
  std::map<std::string, size_t> last;
  for (const size_t variable : run.telling()) {
    const Op& op = *run.OpOf(variable);
    std::string name;
    std::string previous;
    const std::string module = ModuleOf(op.name, op.origin);
    for (const auto range : module | std::views::split('/')) {
      const std::string part(range.begin(), range.end());
      const bool repeats = !previous.empty() && part.starts_with(previous + ".");
      name += repeats ? part.substr(previous.size()) : (name.empty() ? "" : ".") + part;
      previous = part;
    }
    if (!name.empty()) last[name] = variable;
  }
  return last;
}

}  // namespace

Unrolled::Unrolled(const reference::Job& job)
    : flat_(Flatten(job, true)), ops_(flat_.c.variables.size()) {
  std::vector<bool> varies;
  for (const Variable& x : flat_.c.variables)
    varies.push_back(x.source == Variable::Source::kInput);
  for (size_t i = 0; i < flat_.c.steps.size(); ++i) {
    const Step& step = flat_.c.steps[i];
    const bool reads_input =
        std::ranges::any_of(step.Reads(), [&](Ref ref) { return varies[ref.index]; });
    for (const auto [index] : step.results) {
      ops_[index] = flat_.ops[i];
      varies[index] = reads_input;
      const Tensor& y = (*this)[index];
      if (reads_input && !flat_.keys[index].empty() && y.defined() && IsFloat(y.dtype()) &&
          y.size() >= kFewestElements)
        telling_.push_back(index);
    }
  }
}

std::vector<bool> Unrolled::WithAncestors(const std::set<size_t>& variables) const {
  std::vector<bool> marks(ops_.size());
  for (const size_t variable : variables) marks[variable] = true;
  for (const Step& step : flat_.c.steps | std::views::reverse) {
    if (std::ranges::none_of(step.results, [&](Ref ref) { return marks[ref.index]; })) continue;
    for (const Ref ref : step.Reads()) marks[ref.index] = true;
  }
  return marks;
}

std::vector<size_t> Unrolled::LostBefore(size_t end, const std::set<size_t>& paired) const {
  const std::vector<bool> matters = WithAncestors({end});
  const std::vector<bool> is_vouched_for = WithAncestors(paired);
  std::vector<size_t> lost;
  std::ranges::copy_if(telling_, std::back_inserter(lost),
                       [&](size_t i) { return matters[i] && !is_vouched_for[i]; });
  return lost;
}

Pairs PairByContent(const Candidates& source, const Candidates& model, double widest_gap) {
  struct Nearest {
    double gap = HUGE_VAL;
    size_t variable = 0;
  };
  std::map<size_t, Nearest> to_source;
  std::map<size_t, double> to_model;
  std::map<int64_t, std::vector<size_t>> by_size;
  for (const size_t k : model.variables) by_size[(*model.run)[k].size()].push_back(k);
  for (const size_t i : source.variables) {
    const Tensor& a = (*source.run)[i];
    for (const size_t k : by_size[a.size()]) {
      const Tensor& b = (*model.run)[k];
      if (GapOf(a, b, kSampled) > 3 * widest_gap) continue;
      const double gap = GapOf(a, b, a.size());
      if (gap > widest_gap) continue;
      if (gap < to_source[i].gap) to_source[i] = {gap, k};
      double& least = to_model.try_emplace(k, gap).first->second;
      least = std::min(least, gap);
    }
  }
  Pairs pairs;
  for (const auto& [i, nearest] : to_source) {
    if (nearest.gap == to_model.at(nearest.variable)) pairs[i] = nearest.variable;
  }
  return pairs;
}

Pairs PairByOrigin(const Candidates& source, const Candidates& model) {
  Pairs pairs;
  const auto pair = [&](size_t i, size_t k) {
    if (std::ranges::binary_search(source.variables, i) &&
        std::ranges::binary_search(model.variables, k) &&
        (*source.run)[i].shape() == (*model.run)[k].shape())
      pairs.emplace(i, k);
  };
  const std::map<std::string, size_t> ends = LastOfModules(*model.run);
  for (const auto& [module, i] : LastOfModules(*source.run)) {
    if (ends.contains(module)) pair(i, ends.at(module));
  }
  std::map<std::string, size_t> named;
  for (const size_t k : model.variables) named[model.run->flat().keys[k]] = k;
  for (const size_t i : source.variables) {
    const std::string& key = source.run->flat().keys[i];
    // A bare number is only a place in its file.
    if (named.contains(key) && key.find_first_not_of("0123456789") != std::string::npos)
      pair(i, named.at(key));
  }
  return pairs;
}

}  // namespace difftest::harness
