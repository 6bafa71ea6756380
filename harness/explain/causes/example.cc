#include "harness/explain/causes/example.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "fuzz/data.h"
#include "harness/judge/compare.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

// How far back a wrong rewrite or a wrong layout is looked for.
constexpr size_t kContextLevels = 2;

// Codes alone do not make one of PyTorch's quantized tensors, so its maker has to run again too.
bool GivesQuantized(const Step& step) {
  return step.op.starts_with("aten._make_per_") || step.op.starts_with("aten.quantize_per_");
}

// The last op before it of the same name on the same input. An engine may take the two for one.
std::optional<size_t> TwinOf(const Case& c, size_t step) {
  const Refs reads = c.steps[step].Reads();
  for (size_t other = step; other-- > 0 && reads.size() == 1;) {
    if (c.steps[other].op == c.steps[step].op && c.steps[other].Reads() == reads) return other;
  }
  return std::nullopt;
}

std::vector<size_t> StepsAround(const TracedCase& traced, const std::vector<size_t>& region) {
  std::vector<size_t> all = traced.WithAncestors(region, kContextLevels);
  const std::optional<size_t> twin = TwinOf(traced.whole, region.back());
  if (twin && !std::ranges::binary_search(all, *twin))
    all.insert(std::ranges::lower_bound(all, *twin), *twin);
  return all;
}

void SetContext(const TracedCase& traced, const std::vector<size_t>& region, Example& example) {
  const std::vector<size_t> all = StepsAround(traced, region);
  example.context = Excerpt(traced.whole, all);
  for (size_t i = 0; i < all.size(); ++i) {
    const Step& step = example.context.steps[i];
    example.keys.push_back(traced.keys[traced.whole.steps[all[i]].results[0].index]);
    if (std::ranges::binary_search(region, all[i]) || GivesQuantized(step)) {
      example.steps.push_back(i);
    } else {
      // So that an experiment sees them, as the run did.
      for (const Ref result : step.results) example.context[result].is_returned = true;
    }
  }
}

// The next few steps after the row's that write a tensor of that shape in place.
std::vector<size_t> LaterWrites(const TracedCase& traced, const OpResult& row, const Shape& shape) {
  constexpr size_t kMost = 4;
  const std::vector<Step>& steps = traced.whole.steps;
  std::vector<size_t> writes;
  for (size_t i = traced.StepOf(row.value).value_or(steps.size()) + 1; i < steps.size(); ++i) {
    if (steps[i].writes_in_place() && traced.whole[steps[i].results[0]].shape == shape &&
        writes.size() < kMost)
      writes.push_back(i);
  }
  return writes;
}

// An op is a member of only one of the regions that hold it, so this goes back by itself.
std::vector<size_t> StepsBehind(const TracedCase& traced, const std::vector<OpResult>& ops,
                                const OpResult& row) {
  std::set<size_t> hidden;
  std::set<size_t> steps;
  for (const OpResult& other : ops) {
    const std::optional<size_t> step = traced.StepOf(other.value);
    if (step && !other.region.empty()) hidden.insert(*step);
    if (step && (&other == &row || other.region == row.value)) steps.insert(*step);
  }
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    for (const size_t before : traced.WithAncestors({*step}, 1)) {
      // No case can start from complex numbers, and their views are in no region.
      const bool is_complex = traced.broken.contains(before) ||
                              (traced.broken.contains(*step) &&
                               HasTrait(traced.whole.steps[before].op, reference::Trait::kView));
      if (hidden.contains(before) || is_complex) steps.insert(before);
    }
  }
  return {steps.begin(), steps.end()};
}

// What is written through a view shows in its base.
Ref BaseOfShape(const TracedCase& traced, Ref x, const Shape& shape) {
  while (traced.whole[x].shape != shape && traced.producers.contains(x.index)) {
    const Step& step = traced.whole.steps[traced.producers.at(x.index)];
    if (!step.writes_in_place() && !HasTrait(step.op, reference::Trait::kView)) break;
    x = step.Reads()[0];
  }
  return x;
}

Cutout CutoutOf(const TracedCase& traced, const std::vector<size_t>& steps, const std::string& key,
                const Shape& shape) {
  if (steps.empty() || !traced.refs.contains(key)) return {};
  const Ref result = BaseOfShape(traced, traced.refs.at(key), shape);
  Cutout cutout = {Excerpt(traced.whole, steps), kGap};
  cutout.keys.resize(cutout.c.variables.size());
  const Refs old = traced.VariablesOf(steps);
  for (size_t i = 0; const Step& step : cutout.c.steps) {
    for (const Refs& some : {step.Reads(), step.results}) {
      for (const Ref x : some) {
        if (old[i] == result) cutout.result = x;
        cutout.keys[x.index] = traced.keys[old[i++].index];
      }
    }
  }
  if (cutout.result == kGap) return {};
  if (!cutout.c.writes_in_place()) return cutout;
  const Variable last = {.dtype = cutout.c[cutout.result].dtype, .shape = shape};
  cutout.c.steps.push_back({"aten.clone", {{"self", cutout.result}}, {cutout.c.Add(last)}});
  cutout.result = cutout.c.steps.back().results[0];
  cutout.keys.push_back(key);
  return cutout;
}

}  // namespace

Tensor Example::input() const {
  if (step() == nullptr)
    return context.variables.empty() ? Tensor() : context.variables[0].contents;
  const Refs reads = step()->Reads();
  return reads.empty() ? Tensor() : context[reads[0]].contents;
}

bool IsMereGain(const Example& example) {
  constexpr double kMostOverLibTorch = 1.5;
  const ErrorStatistics errors = Distance(example.observed, example.oracle);
  const double rest = std::pow(errors.rms_error, 2) - std::pow(errors.gain * errors.rms_value, 2);
  return rest <= std::pow(kMostOverLibTorch * example.error_of_libtorch, 2);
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

Refs ContextOf(const TracedCase& traced, const std::vector<OpResult>& ops, const OpResult& row) {
  const std::vector<size_t> region = RegionOf(traced, ops, row);
  Refs context = region.empty() ? Refs() : traced.VariablesOf(StepsAround(traced, region));
  std::ranges::copy(traced.VariablesOf(StepsBehind(traced, ops, row)), std::back_inserter(context));
  if (!traced.refs.contains(row.value)) return context;
  context.push_back(traced.refs.at(row.value));
  for (const size_t step : LaterWrites(traced, row, traced.whole[context.back()].shape))
    context.push_back(traced.whole.steps[step].results[0]);
  return context;
}

Example ExampleOf(const TracedCase& traced, const std::vector<OpResult>& ops,
                  const Mismatch& mismatch) {
  const OpResult& row = ops[mismatch.row];
  Example example = {mismatch.observed, mismatch.expected.oracle, mismatch.expected.bound};
  if (row.symptom == Symptom::kShape) {
    example.oracle = Tensor::Full(DType::kF64, mismatch.observed.shape(), NAN);
    example.bound = {};
    example.has_wrong_shape = true;
    example.ratios.assign(example.observed.size(), HUGE_VAL);
  } else {
    if (row.symptom == Symptom::kDType)
      example.observed = fuzz::Converted(example.observed, mismatch.expected.native.dtype());
    example.ratios = Ratios(example.observed, mismatch.expected);
    example.error_of_libtorch = Distance(mismatch.expected.native, example.oracle).rms_error;
  }
  for (int64_t i = 0; i < example.observed.size(); ++i) {
    if (example.ratios[i] > 1) example.wrong.push_back(i);
  }
  example.is_as_libtorch = !example.wrong.empty() && mismatch.observed == mismatch.expected.native;

  const std::vector<size_t> region = RegionOf(traced, ops, row);
  if (!region.empty() &&
      std::ranges::none_of(region, [&](size_t step) { return traced.broken.contains(step); })) {
    SetContext(traced, region, example);
    const Refs& results = traced.whole.steps[region.back()].results;
    example.result = std::ranges::find(results, traced.refs.at(row.value)) - results.begin();
  } else if (row.op == "mutated input" && traced.refs.contains(row.value)) {
    example.context.Add(traced.whole[traced.refs.at(row.value)]);
  }
  example.cutout =
      CutoutOf(traced, StepsBehind(traced, ops, row), row.value, example.observed.shape());
  for (const size_t i : LaterWrites(traced, row, example.observed.shape())) {
    const Step& step = traced.whole.steps[i];
    const Tensor& written = traced.whole[step.results[0]].contents;
    if (written.defined()) example.later_writes.emplace_back(step.op, written);
  }
  return example;
}

}  // namespace difftest::harness
