#pragma once

#include <optional>
#include <span>

#include "harness/explain/causes/example.h"

// What the wrong elements have in common. Each pattern holds for every wrong element of every
// example, and is reported only if chance would hardly have made it.
namespace difftest::harness {

// Borders, last lanes, one channel, one batch item, a block: in those of the first one's shape.
std::optional<Note> PlacePattern(std::span<const Example> examples);

// Zeros, a constant, NaN, or values from elsewhere in the input.
std::optional<Note> ValuePattern(std::span<const Example> examples);

// Inputs that are large, infinite or NaN.
std::optional<Note> InputPattern(std::span<const Example> examples);

std::optional<Note> ShapePattern(const Shape& observed, const Shape& expected);

}  // namespace difftest::harness
