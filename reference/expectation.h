#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/tensor.h"

namespace difftest::reference {

// The rows of values that a tensor of indices was picked from.
struct Ranking {
  Tensor values;            // In fp64.
  Tensor reach;             // How far a right engine's may be from each.
  Tensor starts;            // For each index: where its row begins among them.
  int64_t length = 0;       // Of a row,
  int64_t step = 1;         // and the way from one of its elements to the next.
  bool may_repeat = false;  // Several indices may name one element, as those of a pool do.
};

// A region's result in several runs, each of which makes errors that a right engine could make.
struct Reruns {
  std::vector<Tensor> results = {};  // None if the region cannot be run again.
  Tensor truncated = {};  // Of one more, if the profile lets a product cut its operands short.
  // Of runs with no error but what sums of one sign lose on tensor cores, if there are such sums:
  // the most that they lose, and what they do if they are in float8 and are never moved to f32.
  Tensor with_losses = {};
  Tensor with_fast_sums = {};
  // Of a run that skips its casts to float8, if rounding may tip their codes.
  Tensor without_casts = {};
  bool are_indices = false;
  // An op has left an element undefined. No runs can try all that it may be.
  bool are_unsettled = false;
  std::optional<Ranking> ranking = {};  // Of indices that have at most been moved or cast since.
};

// What the tensor at a site should be.
struct Expectation {
  Tensor native;  // LibTorch's result, in the right dtype.
  Tensor oracle;  // In fp64; or `native` itself where that is exact.
  Tensor bound;   // In fp64: the error that a right implementation can make. Undefined means 0.
  // False if an op since the last adopted value has no bound, or if the bound grew too wide to
  // tell anything. Only reruns can then judge it.
  bool is_bounded = true;
  // If set, gives an element's bound once its sum has been replayed in f32 in several orders. That
  // is never less than `bound`, and costs too much to do for every element.
  std::function<double(int64_t index)> replay = {};
  // Set where reruns may tell more than the bound. They cost many passes over the region, once.
  std::function<Reruns()> rerun = {};
  Tensor slack = {};  // In fp64: what a user's tolerance allows beyond the reruns' errors.
  // Along it the elements may come in any order. The tensors here have them sorted.
  std::optional<size_t> unordered_axis = {};
};

}  // namespace difftest::reference
