#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/judge/result.h"
#include "harness/runs/language/source_weights.h"

namespace difftest::harness {

// Where a GGUF model first parts from its source.
struct Parting {
  const SegmentCase* model;  // Evaluated.
  const std::map<std::string, RestoredWeight>* weights;
  std::vector<size_t> steps;  // Those of the layer.
  Tensor expected;            // What one of them should give, by the source.
};

// A change to those steps that gives the source's value; or else a weight of theirs that is wrong.
std::optional<Note> FindPortingMistake(const Parting& parting);

}  // namespace difftest::harness
