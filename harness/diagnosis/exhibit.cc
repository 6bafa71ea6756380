#include "harness/diagnosis/exhibit.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "fuzz/data.h"
#include "harness/judge/compare.h"

namespace difftest::harness {
namespace {

// How far back a wrong rewrite or a wrong layout is looked for.
constexpr size_t kContextLevels = 2;

// Codes alone do not make one of PyTorch's quantized tensors, so its maker has to run again too.
bool GivesQuantized(const fuzz::Step& step) {
  return step.op.starts_with("aten._make_per_") || step.op.starts_with("aten.quantize_per_");
}

// The last op before it of the same name on the same input. An engine may take the two for one.
std::optional<size_t> TwinOf(const fuzz::Case& c, size_t step) {
  const fuzz::Refs reads = c.steps[step].Reads();
  for (size_t other = step; other-- > 0 && reads.size() == 1;) {
    if (c.steps[other].op == c.steps[step].op && c.steps[other].Reads() == reads) return other;
  }
  return std::nullopt;
}

void SetScene(const TracedCase& traced, const std::vector<size_t>& region, Exhibit& exhibit) {
  std::vector<size_t> all = traced.WithAncestors(region, kContextLevels);
  const std::optional<size_t> twin = TwinOf(traced.whole, region.back());
  if (twin && !std::ranges::binary_search(all, *twin))
    all.insert(std::ranges::lower_bound(all, *twin), *twin);
  exhibit.scene = fuzz::Excerpt(traced.whole, all);
  for (size_t i = 0; i < all.size(); ++i) {
    const fuzz::Step& step = exhibit.scene.steps[i];
    if (std::ranges::binary_search(region, all[i]) || GivesQuantized(step)) {
      exhibit.steps.push_back(i);
    } else {
      // So that an experiment sees them, as the run did.
      for (const fuzz::Ref result : step.results) exhibit.scene[result].is_returned = true;
    }
  }
}

void AddLaterWrites(const TracedCase& traced, const OpResult& row, Exhibit& exhibit) {
  constexpr size_t kMost = 4;
  const std::vector<fuzz::Step>& steps = traced.whole.steps;
  for (size_t i = traced.StepOf(row.value).value_or(steps.size()) + 1; i < steps.size(); ++i) {
    const Tensor& written = traced.whole[steps[i].results[0]].contents;
    if (steps[i].writes_in_place() && written.shape() == exhibit.observed.shape() &&
        exhibit.later_writes.size() < kMost)
      exhibit.later_writes.emplace_back(steps[i].op, written);
  }
}

}  // namespace

Tensor Exhibit::input() const {
  if (step() == nullptr) return scene.variables.empty() ? Tensor() : scene.variables[0].contents;
  const fuzz::Refs reads = step()->Reads();
  return reads.empty() ? Tensor() : scene[reads[0]].contents;
}

std::vector<size_t> RegionOf(const TracedCase& traced, const std::vector<OpResult>& ops,
                             const OpResult& row) {
  const std::optional<size_t> last = traced.StepOf(row.value);
  if (!last || traced.whole.steps[*last].op != row.op) return {};
  std::set<size_t> steps = {*last};
  for (const OpResult& member : ops) {
    const std::optional<size_t> step =
        member.region == row.value ? traced.StepOf(member.value) : std::nullopt;
    if (step && *step < *last) steps.insert(*step);
  }
  return {steps.begin(), steps.end()};
}

Exhibit ExhibitOf(const TracedCase& traced, const std::vector<OpResult>& ops,
                  const Mismatch& mismatch) {
  const OpResult& row = ops[mismatch.row];
  Exhibit exhibit = {mismatch.observed, mismatch.expected.oracle, mismatch.expected.bound};
  if (row.symptom == Symptom::kShape) {
    exhibit.oracle = Tensor::Full(DType::kF64, mismatch.observed.shape(), NAN);
    exhibit.bound = {};
    exhibit.has_wrong_shape = true;
    exhibit.ratios.assign(exhibit.observed.size(), HUGE_VAL);
  } else {
    if (row.symptom == Symptom::kDType)
      exhibit.observed = fuzz::Converted(exhibit.observed, mismatch.expected.native.dtype());
    exhibit.ratios = Ratios(exhibit.observed, mismatch.expected);
  }
  for (int64_t i = 0; i < exhibit.observed.size(); ++i) {
    if (exhibit.ratios[i] > 1) exhibit.wrong.push_back(i);
  }
  exhibit.is_as_libtorch = !exhibit.wrong.empty() && mismatch.observed == mismatch.expected.native;

  const std::vector<size_t> region = RegionOf(traced, ops, row);
  if (!region.empty() &&
      std::ranges::none_of(region, [&](size_t step) { return traced.broken.contains(step); })) {
    SetScene(traced, region, exhibit);
    const fuzz::Refs& results = traced.whole.steps[region.back()].results;
    exhibit.result = std::ranges::find(results, traced.refs.at(row.value)) - results.begin();
  } else if (row.op == "mutated input" && traced.refs.contains(row.value)) {
    exhibit.scene.Add(traced.whole[traced.refs.at(row.value)]);
  }
  AddLaterWrites(traced, row, exhibit);
  return exhibit;
}

Exhibit ExhibitOf(const TracedCase& traced, const std::vector<OpResult>& ops, const OpResult& row,
                  const Tensor& right) {
  const auto index = static_cast<size_t>(&row - ops.data());
  return ExhibitOf(traced, ops, {index, right, {right, right, {}}});
}

}  // namespace difftest::harness
