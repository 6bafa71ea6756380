// Guesses that the subject has the right values, and then moves, scales or clamps them.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "harness/diagnosis/hearing.h"
#include "harness/text.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

constexpr Prediction kUnknown = {0, HUGE_VAL};

std::vector<int64_t> StridesOf(const Shape& shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Prediction RightValue(const Exhibit& exhibit, int64_t i) {
  return {exhibit.oracle.At(i), exhibit.BoundAt(i)};
}

void GuessShifts(Hearing& hearing) {
  const Exhibit& exhibit = hearing.exhibit();
  const Shape& shape = exhibit.observed.shape();
  const std::vector<int64_t> strides = StridesOf(shape);
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t size = shape[axis];
    const int64_t stride = strides[axis];
    for (const int64_t by : {1, -1, 2, -2, 3, -3}) {
      if (2 * std::abs(by) >= size) continue;
      hearing.Predict({"shift", Format("the result is shifted by {:+} along axis {}", by, axis)},
                      [&](int64_t i) {
                        const int64_t from = i / stride % size - by;
                        return from < 0 || from >= size ? kUnknown
                                                        : RightValue(exhibit, i - by * stride);
                      });
    }
    hearing.Predict(
        {"transposition", Format("the result is reversed along axis {}", axis), 0, true},
        [&](int64_t i) {
          return RightValue(exhibit, i + (size - 1 - 2 * (i / stride % size)) * stride);
        });
  }
}

void GuessPermutations(Hearing& hearing) {
  constexpr size_t kMostAxes = 5;
  const Exhibit& exhibit = hearing.exhibit();
  const Shape& shape = exhibit.observed.shape();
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
    hearing.Predict({"transposition", text, 0, true}, [&](int64_t i) {
      int64_t from = 0;
      for (size_t k = order.size(); k-- > 0; i /= shape[order[k]])
        from += i % shape[order[k]] * strides[order[k]];
      return RightValue(exhibit, from);
    });
  }
}

void GuessClamp(Hearing& hearing) {
  const Exhibit& exhibit = hearing.exhibit();
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
  for (const int64_t i : exhibit.wrong)
    (exhibit.observed.At(i) > exhibit.oracle.At(i) ? low : high) = exhibit.observed.At(i);
  // A tensor that is all one value has more likely never been written.
  const bool is_blank = std::ssize(exhibit.wrong) == exhibit.observed.size() && low != 0 &&
                        std::isfinite(low) != std::isfinite(high);
  if (!(low < high) || is_blank) return;
  const std::string text =
      std::isfinite(low) && std::isfinite(high)
          ? Format("the result saturates at {:.6g} and {:.6g}", low, high)
          : Format("the result never goes {} {:.6g}", std::isfinite(low) ? "below" : "above",
                   std::isfinite(low) ? low : high);
  // The limit was read off the exhibit, but which elements reach it was not.
  const auto spares = [=](double y) { return std::isnan(y) || (low <= y && y <= high); };
  hearing.Predict({"saturation", text, 0, true, spares}, [&](int64_t i) {
    const auto [y, bound] = RightValue(exhibit, i);
    const double clamped = std::clamp(y, low, high);
    return Prediction{clamped, std::abs(clamped - y) > bound ? 0 : bound};
  });
}

void GuessFactor(Hearing& hearing) {
  const Exhibit& exhibit = hearing.exhibit();
  const int64_t largest = *std::ranges::max_element(exhibit.wrong, {}, [&](int64_t i) {
    return std::abs(exhibit.oracle.At(i)) / (exhibit.BoundAt(i) + 1e-300);
  });
  const double factor = exhibit.observed.At(largest) / exhibit.oracle.At(largest);
  if (!std::isfinite(factor) || factor == 0) return;
  const double doubt = exhibit.BoundAt(largest) / std::abs(exhibit.oracle.At(largest)) +
                       2 * UnitRoundoff(exhibit.observed.dtype()) + 1e-15;
  const std::string text = std::abs(factor - 1) < 0.1
                               ? Format("the result is {:.2g}% too {}", 100 * std::abs(factor - 1),
                                        factor > 1 ? "large" : "small")
                               : Format("the result is scaled by {:.3g}", factor);
  hearing.Predict({"factor", text, 1, false, [](double y) { return !std::isnormal(y); }},
                  [&](int64_t i) {
                    const auto [y, bound] = RightValue(exhibit, i);
                    return Prediction{factor * y, std::abs(factor) * (bound + doubt * std::abs(y))};
                  });
}

// `groups` offsets, of which element i has number `group(i)`.
void GuessOffsets(Hearing& hearing, int64_t groups, const std::function<int64_t(int64_t)>& group,
                  const std::function<std::string(double)>& describe) {
  const Exhibit& exhibit = hearing.exhibit();
  const double unit = 2 * UnitRoundoff(exhibit.observed.dtype());
  std::vector<Prediction> offsets(groups, kUnknown);
  for (const int64_t i : exhibit.wrong) {
    const double x = exhibit.observed.At(i);
    const double doubt = exhibit.BoundAt(i) + unit * std::abs(x);
    if (doubt < offsets[group(i)].bound) offsets[group(i)] = {x - exhibit.oracle.At(i), doubt};
  }
  if (!std::isfinite(offsets[0].value)) return;
  // Offsets for each channel may come from the data, as a bias does.
  const auto spares = [groups](double y) { return groups > 1 || !std::isfinite(y); };
  hearing.Predict({"offset", describe(offsets[0].value), groups, true, spares}, [&](int64_t i) {
    const auto [y, bound] = RightValue(exhibit, i);
    const auto [offset, doubt] = offsets[group(i)];
    return Prediction{y + offset, std::isfinite(doubt) ? bound + doubt : bound};
  });
}

}  // namespace

// That it holds another tensor of the program.
void GuessOtherValues(Hearing& hearing) {
  const Exhibit& exhibit = hearing.exhibit();
  const auto guess = [&](const Guess& what, const Tensor& x) {
    if (x.defined() && x.shape() == exhibit.observed.shape())
      hearing.Predict(what, [&](int64_t i) { return Prediction{x.At(i)}; });
  };
  for (const auto& [op, written] : exhibit.later_writes)
    guess({"aliasing", Format("it shares its memory with what a later {} writes", op), 0, true},
          written);
  const fuzz::Step* step = exhibit.step();
  if (step == nullptr) return guess({"skipped", "the argument is never written"}, exhibit.input());
  guess({"skipped", step->op + " is skipped: its result is its input"}, exhibit.input());
  const fuzz::Step* before =
      step->Reads().empty() ? nullptr : exhibit.scene.Producer(step->Reads()[0]);
  if (before == nullptr || before->Reads().empty()) return;
  guess({"rewrite", Format("{} and the {} before it are taken to cancel", step->op, before->op)},
        exhibit.scene[before->Reads()[0]].contents);
}

void GuessResults(Hearing& hearing) {
  GuessPermutations(hearing);
  GuessShifts(hearing);
  if (hearing.exhibit().wrong.empty()) return;  // The rest read their numbers off the errors.
  GuessClamp(hearing);
  GuessFactor(hearing);
  GuessOffsets(
      hearing, 1, [](int64_t) { return 0; },
      [](double by) { return Format("the result is off by {:+.3g}", by); });
  const Shape& shape = hearing.exhibit().observed.shape();
  const std::vector<int64_t> strides = StridesOf(shape);
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    GuessOffsets(
        hearing, shape[axis], [&](int64_t i) { return i / strides[axis] % shape[axis]; },
        [&](double) {
          return Format("each index of axis {} is off by its own constant, as with a wrong bias",
                        axis);
        });
  }
}

}  // namespace difftest::harness
