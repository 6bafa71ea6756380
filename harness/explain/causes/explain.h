#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>

#include "harness/explain/causes/example.h"

namespace difftest::harness {

struct Explained {
  Diagnosis diagnosis = {};
  std::string guess = {};  // The text of the guess that was chosen, if one was.
  bool is_whole = false;   // It gets every element right.
  bool is_fitted = false;
  std::optional<size_t> step = {};  // Of the example's context: the one that the guess changes.
};

// Finds the guess that gives the wrong values of the example and of every experiment, with more
// evidence than chance would bring; and the patterns, unless that guess tells all. Without a
// `subject` there are no experiments.
Explained Explain(const Example& first, Subject* subject, const reference::Profile& profile);

// With just the guess of that text, which has explained another op. That costs little.
Explained ExplainAlike(const Example& example, const std::string& text);

// Runs the subject on a variation of an example's ops, which each `round` makes in its own way.
// Guesses that one case cannot tell apart part on others.
//
// It gives an example if the subject is wrong there too. If only the data changed, it gives one
// with nothing wrong as well. A fault may be confined to certain sizes, so after other changes that
// would tell nothing.
std::optional<Example> Experiment(const Example& first, Subject& subject,
                                  const reference::Profile& profile, int round);

// Rounds that change nothing but the data.
inline constexpr std::array kRoundsOnOtherData = {6, 3, 0};

// What the wrong elements have in common. Each pattern holds for every wrong element of every
// example, and is reported only if chance would hardly have made it.

// Borders, last lanes, one channel, one batch item, a block: in those of the first one's shape.
std::optional<Note> PlacePattern(std::span<const Example> examples);

// Zeros, a constant, NaN, or values from elsewhere in the input.
std::optional<Note> ValuePattern(std::span<const Example> examples);

// Inputs that are large, infinite or NaN.
std::optional<Note> InputPattern(std::span<const Example> examples);

std::optional<Note> ShapePattern(const Shape& observed, const Shape& expected);

// Its size does not grow with the tensor's.
Picture PictureOf(const Example& example);

}  // namespace difftest::harness
