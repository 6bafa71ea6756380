#include <algorithm>
#include <array>
#include <utility>

#include "fuzz/data.h"
#include "fuzz/edit.h"
#include "harness/base/supervisor.h"
#include "harness/engines/exposure.h"
#include "harness/explain/causes/explain.h"
#include "ir/random.h"

namespace difftest::harness {
namespace {

enum class Data : uint8_t {
  kShuffled,  // Whatever value it was that set the fault off, it now lies elsewhere.
  kFresh,
  kJittered,  // Near the old sizes, with more digits and no zeros to hide behind; or else ties.
};

enum class Structure : uint8_t { kSame, kAlone, kSizes, kAttribute };

// A costly example gets only the first three.
constexpr auto kRounds = std::to_array<std::pair<Data, Structure>>({
    {Data::kShuffled, Structure::kSame},
    {Data::kFresh, Structure::kAlone},
    {Data::kShuffled, Structure::kSizes},
    {Data::kJittered, Structure::kSame},
    {Data::kFresh, Structure::kAttribute},
    {Data::kFresh, Structure::kSizes},
    {Data::kFresh, Structure::kSame},
    {Data::kJittered, Structure::kSizes},
    {Data::kShuffled, Structure::kAttribute},
    {Data::kShuffled, Structure::kAlone},
});

Tensor Shuffled(const Tensor& x, Random& random) {
  Tensor y = x.Clone();
  const size_t width = SizeOf(x.dtype());
  for (int64_t i = y.size(); i > 1; --i) {
    std::ranges::swap_ranges(y.bytes().subspan((i - 1) * width, width),
                             y.bytes().subspan(random.Below(i) * width, width));
  }
  return y;
}

void Refill(Case& c, Ref leaf, Data data, Random& random) {
  Tensor& x = c[leaf].contents;
  if (x.size() == 0 || fuzz::IsReadAs(c, leaf, {"scale", "zero_point", "epsilon"})) return;
  x = Shuffled(x, random);
  if (data == Data::kShuffled || fuzz::IsReadAs(c, leaf, {"indices", "running_var"})) return;
  if (data == Data::kFresh || !IsFloat(x.dtype())) {
    x = fuzz::Fill(x.dtype(), x.shape(), Pattern::kNormal, random.Next());
    return;
  }
  for (int64_t i = 0; i < x.size(); ++i)
    x.Set(i, (x.At(i) == 0 ? 1 : x.At(i)) * (0.5 + random.Uniform()));
}

// Only ties tell one rounding mode from the next, and only a power of two keeps them exact.
void FillWithTies(Case& c, Step& step, Random& random) {
  const bool rounds = step.op.ends_with(".round") || step.op.find(".quantize") != std::string::npos;
  if (!rounds || !c[step.Reads()[0]].is_leaf()) return;
  const double scale = step.op.ends_with(".round") ? 1 : 0.25;
  for (auto& [name, value] : step.arguments) {
    if (name != "scale") continue;
    if (auto* number = std::get_if<double>(&value)) *number = scale;
    if (const auto* ref = std::get_if<Ref>(&value))
      c[*ref].contents = Tensor::Full(c[*ref].dtype, c[*ref].shape, scale);
  }
  Tensor& x = c[step.Reads()[0]].contents;
  x = fuzz::FillForQuantizer(x.dtype(), x.shape(), Pattern::kTies, scale, random.Next());
}

// Which sizes belong together is the op's secret, so some of those that are equal grow together.
void Grow(Case& c, Random& random) {
  std::vector<fuzz::SizeSlot> slots = fuzz::SizeSlots(c);
  for (size_t i = 0; i < c.variables.size(); ++i) {
    for (size_t axis = 0; c.variables[i].is_leaf() && axis < c.variables[i].shape.size(); ++axis) {
      if (c.variables[i].shape[axis] == 1)
        slots.push_back({.size = 1, .leaf = Ref{i}, .position = axis});
    }
  }
  if (slots.empty()) return;
  const int64_t chosen = random.Below(std::ssize(slots));
  const int64_t more = random.Below(4) == 0 ? 16 : 1 + random.Below(4);
  const int64_t share = random.Below(3);
  for (int64_t i = 0; const fuzz::SizeSlot& slot : slots) {
    if (i++ == chosen || (slot.size == slots[chosen].size && random.Below(2) < share))
      fuzz::Resize(c, slot, slot.size + more);
  }
}

void ChangeAttribute(Step& step, Random& random) {
  constexpr auto kAmounts = std::to_array<std::string_view>(
      {"alpha", "beta", "dilation", "dilations", "kernel_size", "kernel_sizes", "other", "pad",
       "padding", "stride", "strides"});
  for (auto& [name, value] : step.arguments) {
    if (std::ranges::count(kAmounts, name) == 0 || random.Below(2) == 0) continue;
    if (auto* whole = std::get_if<int64_t>(&value)) *whole += 2;
    if (auto* real = std::get_if<double>(&value)) *real += 0.75;
    auto* list = std::get_if<Ints>(&value);
    if (list == nullptr || list->empty()) continue;
    if (random.Below(2) == 0) {
      (*list)[random.Below(std::ssize(*list))] += 1 + random.Below(2);
    } else {
      std::ranges::fill(*list, name.starts_with("pad") ? 0 : 1);
    }
  }
}

struct Variation {
  Case c;
  size_t last;  // The step that gives the example's tensor.
};

// One that LibTorch accepts, since the subject need not survive any other.
std::optional<Variation> Vary(const Example& first, Data data, Structure structure,
                              Random& random) {
  constexpr int kAttempts = 8;
  constexpr int64_t kMostGrowth = 4096;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    Variation next = {first.context, first.steps.back()};
    if (structure == Structure::kAlone)
      next = {Excerpt(first.context, first.steps), first.steps.size() - 1};
    if (structure == Structure::kSizes) Grow(next.c, random);
    if (structure == Structure::kAttribute)
      ChangeAttribute(next.c.steps[first.steps[random.Below(std::ssize(first.steps))]], random);
    if (structure == Structure::kSizes &&
        next.c.elements() > 2 * first.context.elements() + kMostGrowth)
      continue;
    for (size_t i = 0; i < next.c.variables.size(); ++i) {
      if (next.c.variables[i].is_leaf()) Refill(next.c, {i}, data, random);
    }
    if (data == Data::kJittered) FillWithTies(next.c, next.c.steps[next.last], random);
    if (RunNatively(ToProgram(next.c))) return next;
    if (structure == Structure::kSame || structure == Structure::kAlone) break;
  }
  return std::nullopt;
}

std::optional<Example> TryVariation(const Variation& variation, size_t result, Subject& subject,
                                    const reference::Profile& profile) {
  const Runnable runnable = ToProgram(variation.c);
  reference::Job job = JobOf(runnable);
  job.profile = profile;
  const Observations seen = [&] {
    const Running running(Side::kSubject);
    return Observe(subject, job);
  }();
  const Running running(Side::kReference);
  const Judgement judgement = JudgeJob(job, seen);
  const TracedCase traced = TraceCase(
      job, {reference::AllContents, [&](const std::string& name) { return seen.Take(name); }});
  const std::string& key =
      traced.keys[traced.whole.steps.at(variation.last).results.at(result).index];
  for (const Mismatch& mismatch : judgement.mismatches) {
    if (judgement.ops[mismatch.row].value == key) return ExampleOf(traced, judgement.ops, mismatch);
  }
  const auto row = std::ranges::find(judgement.ops, key, &OpResult::value);
  Tensor right = seen.Take(key).value_or(Tensor());
  const size_t place =
      std::ranges::find(judgement.outputs, key, &Port::value) - judgement.outputs.begin();
  if (!right.defined() && seen.outputs && place < seen.outputs->results.size())
    right = seen.outputs->results[place];
  if (row == judgement.ops.end() || !Passes(row->verdict) || !right.defined()) return std::nullopt;
  // It is its own oracle, so nothing in the example is wrong.
  const size_t index = row - judgement.ops.begin();
  return ExampleOf(traced, judgement.ops, {index, right, {right, right, {}}});
}

}  // namespace

std::optional<Example> Experiment(const Example& first, Subject& subject,
                                  const reference::Profile& profile, int round) {
  // An engine that compiles each case would take a minute over all the rounds.
  constexpr int kMostSlowRounds = 4;
  if (first.step() == nullptr || (subject.least_timeout() > 0 && round >= kMostSlowRounds))
    return std::nullopt;
  const auto [data, structure] = kRounds.at(round % kRounds.size());
  Random random(round, "experiment");
  try {
    const std::optional<Variation> variation = Vary(first, data, structure, random);
    std::optional<Example> next =
        variation ? TryVariation(*variation, first.result, subject, profile) : std::nullopt;
    // Fused in another way, its ops would have other names in the guesses.
    if (!next || next->steps.size() != first.steps.size()) return std::nullopt;
    return next->wrong.empty() && structure != Structure::kSame ? std::nullopt : next;
  } catch (const std::exception&) {
    return std::nullopt;  // The subject lacks the variation, or has another bug.
  }
}

}  // namespace difftest::harness
