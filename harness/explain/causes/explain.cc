#include "harness/explain/causes/explain.h"

#include <algorithm>

#include "harness/explain/causes/guess_checker.h"

namespace difftest::harness {
namespace {

// Chance gives a guess this much evidence once in 4000 times, and few get as far as being weighed.
constexpr double kLeastBits = 12;
// What it takes to pay for a number that was read off the example.
constexpr double kFittingBits = 16;

std::vector<Support> TryGuesses(const Example& example, std::set<std::string> only) {
  GuessChecker checker(example, std::move(only));
  for (const auto guess : {GuessAttributes, GuessFloat8, GuessQuantization, GuessPrecision,
                           GuessOtherValues, GuessOperands, GuessEarlierAttributes, GuessResults})
    guess(checker);
  return checker.supported();
}

// Drops what the next example refutes, and adds to the rest.
void Confirm(std::vector<Support>& supported, const Example& next) {
  if (supported.empty()) return;
  std::set<std::string> texts;
  for (const Support& support : supported) texts.insert(support.guess.text);
  const std::vector<Support> again = TryGuesses(next, texts);
  std::vector<Support> kept;
  for (Support support : supported) {
    const auto same = std::ranges::find(again, support.guess.text,
                                        [](const Support& other) { return other.guess.text; });
    // Where nothing is wrong, a guess that reads its numbers off the errors is not made at all.
    if (same == again.end() && !next.wrong.empty()) continue;
    if (same != again.end()) support.contradictions += same->contradictions;
    for (int64_t i = 0; same == again.end() && support.guess.spares && i < next.observed.size();
         ++i)
      support.contradictions += support.guess.spares(next.observed.At(i)) ? 0 : 1;
    if (same != again.end() && !next.wrong.empty()) {
      // The value that a number was fitted to confirms nothing by coming again.
      for (const auto& [value, bits] : same->value_bits) {
        double& total = support.value_bits[value];
        total = support.guess.fitted == 0 ? total + bits : std::max(total, bits);
      }
      support.plain_bits += same->plain_bits;
      support.place_bits += same->place_bits;
      support.wrong += same->wrong;
    }
    kept.push_back(std::move(support));
  }
  supported = std::move(kept);
}

// A guess that gets right elements wrong has not told where the errors are, and one that gets many
// wrong would give a zero or a NaN somewhere anyway.
double BitsOf(const Support& support) {
  constexpr int64_t kMostContradictions = 2;  // For each element that is explained.
  double value_bits = 0;
  for (const auto& [value, bits] : support.value_bits) value_bits += bits;
  if (support.contradictions == 0) return value_bits + support.plain_bits + support.place_bits;
  if (support.guess.must_be_whole) return 0;
  return value_bits +
         (support.contradictions <= kMostContradictions * support.wrong ? support.plain_bits : 0);
}

// A guess that needs no fitting beats one that does, and a whole one beats the rest. Of two of one
// kind, that wins which gets more elements right; of two kinds, the one that was tried first.
bool Beats(const Support& later, const Support& earlier) {
  const auto rank = [&](const Support& x) {
    return std::pair(x.guess.fitted, later.guess.kind == earlier.guess.kind
                                         ? x.contradictions
                                         : std::min<int64_t>(x.contradictions, 1));
  };
  return rank(later) < rank(earlier);
}

const Support* Best(const std::vector<Support>& supported) {
  const Support* best = nullptr;
  for (const Support& support : supported) {
    if (BitsOf(support) < kLeastBits + (support.guess.fitted == 1 ? kFittingBits : 0)) continue;
    if (best == nullptr || Beats(support, *best)) best = &support;
  }
  return best;
}

Diagnosis DescribeErrors(std::span<const Example> examples) {
  Diagnosis diagnosis;
  if (const std::optional<Note> values = ValuePattern(examples))
    diagnosis.patterns.push_back(*values);
  // Where certain inputs set the fault off, its place is only where those happen to lie.
  std::optional<Note> where = InputPattern(examples);
  if (!where) where = PlacePattern(examples);
  if (where) diagnosis.patterns.push_back(*where);
  return diagnosis;
}

Diagnosis Conclude(const Support* best, std::span<const Example> examples) {
  // Any guess that changes nothing would fit.
  if (examples[0].is_as_libtorch)
    return {Note{"as-libtorch", "LibTorch gives the same values, and is as far from fp64"}};
  if (best == nullptr) return DescribeErrors(examples);
  // Any guess that drops an operand will explain a NaN that was lost, and say less.
  const std::string values =
      examples[0].has_wrong_shape ? "" : ValuePattern(examples).value_or(Note()).kind;
  if (values == "nan-lost" || (values == "not-finite" && best->contradictions > 0))
    return DescribeErrors(examples);
  if (best->contradictions == 0) return {Note{best->guess.kind, best->guess.text}};
  Diagnosis diagnosis = {Note{best->guess.kind, "in some elements, " + best->guess.text}};
  if (const std::optional<Note> place = PlacePattern(examples)) diagnosis.patterns = {*place};
  return diagnosis;
}

Explained ExplainedBy(const Support* best, std::span<const Example> examples) {
  Explained explained = {Conclude(best, examples)};
  explained.is_whole = examples[0].is_as_libtorch;
  if (best == nullptr || !explained.diagnosis.explanation || explained.is_whole) return explained;
  return {explained.diagnosis, best->guess.text, best->contradictions == 0, best->guess.fitted > 0,
          best->step};
}

}  // namespace

Explained Explain(const Example& first, Subject* subject, const reference::Profile& profile) {
  constexpr int64_t kCheapElements = 20'000;
  std::vector<Example> examples = {first};
  std::vector<Support> supported = TryGuesses(first, {});
  const int rounds = first.context.elements() < kCheapElements ? 60 : 3;
  for (int round = 0; subject != nullptr && round < rounds; ++round) {
    std::optional<Example> next = Experiment(first, *subject, profile, round);
    if (!next) continue;
    Confirm(supported, *next);
    if (!next->wrong.empty()) examples.push_back(std::move(*next));
  }
  return ExplainedBy(Best(supported), examples);
}

Explained ExplainAlike(const Example& example, const std::string& text) {
  const std::vector<Support> supported =
      text.empty() ? std::vector<Support>() : TryGuesses(example, {text});
  return ExplainedBy(Best(supported), {&example, 1});
}

}  // namespace difftest::harness
