// Guesses that the subject has the right values, and then moves, scales or clamps them.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "harness/base/text.h"
#include "harness/explain/causes/guess_checker.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

constexpr Prediction kUnknown = {0, HUGE_VAL};

std::vector<int64_t> StridesOf(const Shape& shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Prediction RightValue(const Example& example, int64_t i) {
  return {example.oracle.At(i), example.BoundAt(i)};
}

void GuessShifts(GuessChecker& checker) {
  const Example& example = checker.example();
  const Shape& shape = example.observed.shape();
  const std::vector<int64_t> strides = StridesOf(shape);
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t size = shape[axis];
    const int64_t stride = strides[axis];
    for (const int64_t by : {1, -1, 2, -2, 3, -3}) {
      if (2 * std::abs(by) >= size) continue;
      checker.Predict({"shift", Format("the result is shifted by {:+} along axis {}", by, axis)},
                      [&](int64_t i) {
                        const int64_t from = i / stride % size - by;
                        return from < 0 || from >= size ? kUnknown
                                                        : RightValue(example, i - by * stride);
                      });
    }
    checker.Predict(
        {"transposition", Format("the result is reversed along axis {}", axis), 0, true},
        [&](int64_t i) {
          return RightValue(example, i + (size - 1 - 2 * (i / stride % size)) * stride);
        });
  }
}

void GuessPermutations(GuessChecker& checker) {
  constexpr size_t kMostAxes = 5;
  const Example& example = checker.example();
  const Shape& shape = example.observed.shape();
  if (shape.size() > kMostAxes) return;
  const std::vector<int64_t> strides = StridesOf(shape);
  std::vector<size_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  while (std::ranges::next_permutation(order).found) {
    // Where an axis of size 1 goes makes no difference, so it stays.
    const auto moves_in_vain = [&](size_t axis) { return shape[axis] == 1 && order[axis] != axis; };
    if (std::ranges::any_of(order, moves_in_vain)) continue;
    std::vector<std::string> axes;
    for (const size_t axis : order) axes.push_back(std::to_string(axis));
    const bool is_channels_last = order == std::vector<size_t>{0, 2, 3, 1};
    const std::string text = is_channels_last
                                 ? "the result is stored channels-last"
                                 : Format("the result has its axes in the order {}", Join(axes));
    checker.Predict({"transposition", text, 0, true}, [&](int64_t i) {
      int64_t from = 0;
      for (size_t k = order.size(); k-- > 0; i /= shape[order[k]])
        from += i % shape[order[k]] * strides[order[k]];
      return RightValue(example, from);
    });
  }
}

void GuessClamp(GuessChecker& checker) {
  const Example& example = checker.example();
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
  for (const int64_t i : example.wrong)
    (example.observed.At(i) > example.oracle.At(i) ? low : high) = example.observed.At(i);
  // A tensor that is all one value has more likely never been written.
  const bool is_blank = std::ssize(example.wrong) == example.observed.size() && low != 0 &&
                        std::isfinite(low) != std::isfinite(high);
  if (!(low < high) || is_blank) return;
  const std::string text =
      std::isfinite(low) && std::isfinite(high)
          ? Format("the result saturates at {:.6g} and {:.6g}", low, high)
          : Format("the result never goes {} {:.6g}", std::isfinite(low) ? "below" : "above",
                   std::isfinite(low) ? low : high);
  // The limit was read off the example, but which elements reach it was not.
  const auto spares = [=](double y) { return std::isnan(y) || (low <= y && y <= high); };
  checker.Predict({"saturation", text, 0, true, spares}, [&](int64_t i) {
    const auto [y, bound] = RightValue(example, i);
    const double clamped = std::clamp(y, low, high);
    return Prediction{clamped, std::abs(clamped - y) > bound ? 0 : bound};
  });
}

void GuessFactor(GuessChecker& checker) {
  const Example& example = checker.example();
  const int64_t largest = *std::ranges::max_element(example.wrong, {}, [&](int64_t i) {
    return std::abs(example.oracle.At(i)) / (example.BoundAt(i) + 1e-300);
  });
  const double factor = example.observed.At(largest) / example.oracle.At(largest);
  if (!std::isfinite(factor) || factor == 0) return;
  const double doubt = example.BoundAt(largest) / std::abs(example.oracle.At(largest)) +
                       2 * UnitRoundoff(example.observed.dtype()) + 1e-15;
  const std::string text = std::abs(factor - 1) < 0.1
                               ? Format("the result is {:.2g}% too {}", 100 * std::abs(factor - 1),
                                        factor > 1 ? "large" : "small")
                               : Format("the result is scaled by {:.3g}", factor);
  checker.Predict({"factor", text, 1, false, [](double y) { return !std::isnormal(y); }},
                  [&](int64_t i) {
                    const auto [y, bound] = RightValue(example, i);
                    return Prediction{factor * y, std::abs(factor) * (bound + doubt * std::abs(y))};
                  });
}

// `groups` offsets, of which element i has number `group(i)`.
void GuessOffsets(GuessChecker& checker, int64_t groups,
                  const std::function<int64_t(int64_t)>& group,
                  const std::function<std::string(double)>& describe) {
  const Example& example = checker.example();
  const double unit = 2 * UnitRoundoff(example.observed.dtype());
  std::vector<Prediction> offsets(groups, kUnknown);
  for (const int64_t i : example.wrong) {
    const double x = example.observed.At(i);
    const double doubt = example.BoundAt(i) + unit * std::abs(x);
    if (doubt < offsets[group(i)].bound) offsets[group(i)] = {x - example.oracle.At(i), doubt};
  }
  if (!std::isfinite(offsets[0].value)) return;
  // Offsets for each channel may come from the data, as a bias does.
  const auto spares = [groups](double y) { return groups > 1 || !std::isfinite(y); };
  checker.Predict({"offset", describe(offsets[0].value), groups, true, spares}, [&](int64_t i) {
    const auto [y, bound] = RightValue(example, i);
    const auto [offset, doubt] = offsets[group(i)];
    return Prediction{y + offset, std::isfinite(doubt) ? bound + doubt : bound};
  });
}

}  // namespace

// That it holds another tensor of the program.
void GuessOtherValues(GuessChecker& checker) {
  const Example& example = checker.example();
  const auto guess = [&](const Guess& what, const Tensor& x) {
    if (x.defined() && x.shape() == example.observed.shape())
      checker.Predict(what, [&](int64_t i) { return Prediction{x.At(i)}; });
  };
  for (const auto& [op, written] : example.later_writes)
    guess({"aliasing", Format("it shares its memory with what a later {} writes", op), 0, true},
          written);
  const Step* step = example.step();
  if (step == nullptr) return guess({"skipped", "the argument is never written"}, example.input());
  guess({"skipped", step->op + " is skipped: its result is its input"}, example.input());
  const Step* before = step->Reads().empty() ? nullptr : example.context.Producer(step->Reads()[0]);
  if (before == nullptr || before->Reads().empty()) return;
  guess({"rewrite", Format("{} and the {} before it are taken to cancel", step->op, before->op)},
        example.context[before->Reads()[0]].contents);
}

void GuessResults(GuessChecker& checker) {
  GuessPermutations(checker);
  GuessShifts(checker);
  if (checker.example().wrong.empty()) return;  // The rest read their numbers off the errors.
  GuessClamp(checker);
  GuessFactor(checker);
  GuessOffsets(
      checker, 1, [](int64_t) { return 0; },
      [](double by) { return Format("the result is off by {:+.3g}", by); });
  const Shape& shape = checker.example().observed.shape();
  const std::vector<int64_t> strides = StridesOf(shape);
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    GuessOffsets(
        checker, shape[axis], [&](int64_t i) { return i / strides[axis] % shape[axis]; },
        [&](double) {
          return Format("each index of axis {} is off by its own constant, as with a wrong bias",
                        axis);
        });
  }
}

}  // namespace difftest::harness
