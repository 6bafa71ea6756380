#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "reference/bounds/elements.h"
#include "reference/bounds/rules.h"
#include "reference/bounds/sum.h"
#include "reference/interpreter/tensors.h"

// A pointwise op's rule is a formula for one element: how far the operands' errors can move the
// result, plus the op's own rounding.
namespace difftest::reference {

inline constexpr double kAnything = std::numeric_limits<double>::infinity();

// An operand's element: its true value, and its error.
struct In {
  double value;
  double error;

  // The least distance from zero that it can have.
  double Least() const { return std::max(std::abs(value) - error, 0.0); }
};

// The true result's element.
struct Out {
  double value;
  double unit;
  double tiny;
  double largest = 0;

  double Roundings(double count) const {
    return value == 0 ? 0 : count * (unit * std::abs(value) + tiny);
  }
};

// How an op meets the ends of the range.
struct Extremes {
  double headroom = 1;       // An intermediate may be this many times as large as an operand.
  bool signs_matter = true;  // With an infinity, an operand's sign decides the result.
  bool has_unsigned_zero =
      false;                 // Whoever computed an operand may have given its zeros either sign.
  bool may_be_root = false;  // At −0 and −∞, a square root and C's pow part.
};

template <typename Formula, typename... Ins>
double Apply(const Formula& formula, Extremes extremes, Out y, Ins... x) {
  // An operand that fp64 holds may have overflowed where the subject computed it.
  const auto may_overflow = [&](In a) {
    const double size = (std::isfinite(a.value) ? std::abs(a.value) : 0) + a.error;
    return std::isnan(size) || size * extremes.headroom > y.largest;
  };
  if ((may_overflow(x) || ...)) return kAnything;
  const auto is_negative_end = [](In a) {
    return std::signbit(a.value) && (a.value == 0 || std::isinf(a.value));
  };
  if (extremes.may_be_root && (is_negative_end(x) || ...)) return kAnything;
  if (std::isfinite(y.value)) {
    const double error = formula(x..., y);
    return std::isnan(error) ? kAnything : error;
  }
  // An infinity or a NaN must be matched, unless an operand's error could have avoided it.
  if (extremes.has_unsigned_zero && std::isinf(y.value) && ((x.value == 0) || ...))
    return kAnything;
  if (((x.error == 0) && ...) || (std::isnan(x.value) || ...)) return 0;
  const bool has_either_sign = extremes.signs_matter && ((x.error > 0 && x.Least() == 0) || ...);
  return (std::isinf(x.value) || ...) && !has_either_sign ? 0 : kAnything;
}

// An operand, broadcast to the result and dense. One of a single element stays so.
class Column {
 public:
  Column(Operand operand, const at::Tensor& result)
      : operand_(std::move(operand)),
        result_shape_(result.sizes().vec()),
        values_(
            DenseLike(operand_.Value(), operand_.native.numel() == 1 ? operand_.native : result)) {}

  const at::Tensor& values() const { return values_; }
  at::Tensor Errors(Tier tier) const {
    return operand_.has_error() ? DenseLike(operand_.Error(tier), values_) : at::Tensor();
  }

  bool replays() const { return static_cast<bool>(operand_.estimate.replay); }
  double ReplayedError(int64_t i) const {
    if (!replays()) {
      if (!worst_.defined()) worst_ = operand_.Error().expand(result_shape_);
      return ElementAt(worst_, i);
    }
    return operand_.estimate.replay(StorageIndex(operand_.Value().expand(result_shape_), i) -
                                    operand_.Value().storage_offset());
  }

 private:
  Operand operand_;
  std::vector<int64_t> result_shape_;
  at::Tensor values_;
  mutable at::Tensor worst_;  // Kept from the first replay on, for all the others.
};

// Reads a Column's values or errors by the result's index. An undefined tensor is all zeros.
class Reader {
 public:
  explicit Reader(const at::Tensor& x)
      : data_(x.defined() ? x.const_data_ptr<double>() : &kZero),
        step_(x.defined() && x.numel() > 1 ? 1 : 0) {}
  double operator[](int64_t i) const { return data_[i * step_]; }

 private:
  static constexpr double kZero = 0;
  const double* data_;
  int64_t step_;
};

// Both tiers of the operands' errors, and their replays, go on through the formula. So an
// activation after a sum costs the sum's bound none of its tightness.
template <size_t... kColumn, typename Formula>
Estimate BoundColumns(const Call& call, std::array<size_t, sizeof...(kColumn)> operands,
                      const Formula& formula, Extremes extremes = {}) {
  const at::Tensor& result = call.result();
  const std::array columns = {Column(call.Promoted(operands[kColumn]), result)...};

  // Integers that the op promotes to floats have to enter the oracle as fp64 too.
  Call::Replacements widened;
  for (size_t column = 0; const size_t i : operands) {
    if (result.is_floating_point() && call[i].isTensor()) widened[i] = columns.at(column).values();
    ++column;
  }
  Estimate estimate = {.value = call.Oracle(widened)};
  const at::Tensor y = estimate.value.to(at::kDouble);

  extremes.has_unsigned_zero = extremes.signs_matter && !call.is_exact();
  const auto bound = [formula, extremes, largest = call.largest(), unit = call.unit(),
                      tiny = call.tiny(), ys = y.const_data_ptr<double>(),
                      xs = std::array{Reader(columns[kColumn].values())...}](int64_t i,
                                                                             auto... errors) {
    return Apply(formula, extremes, {ys[i], unit, tiny, largest}, In{xs[kColumn][i], errors}...);
  };

  estimate.error = [bound, columns, y](Tier tier) {
    const std::array errors = {columns[kColumn].Errors(tier)...};
    const std::array rows = {Reader(errors[kColumn])...};
    return Generate(y, [&](int64_t i) { return bound(i, rows[kColumn][i]...); });
  };
  if (std::ranges::any_of(columns, &Column::replays)) {
    estimate.replay = [bound, columns, y](int64_t i) {
      return bound(i, columns[kColumn].ReplayedError(i)...);
    };
  }
  return estimate;
}

// For an op on its first operands, which is exact on exact integers.
template <size_t... kOperand, typename Formula>
Estimate BoundElements(const Call& call, const Formula& formula, Extremes extremes = {}) {
  if (call.is_exact() && !call.result().is_floating_point()) return {};
  return BoundColumns<kOperand...>(call, {kOperand...}, formula, extremes);
}

template <typename Formula>
Rule Unary(Formula formula, Extremes extremes = {}) {
  return [=](const Call& call) { return BoundElements<0>(call, formula, extremes); };
}

template <typename Formula>
Rule Binary(Formula formula) {
  return [formula](const Call& call) { return BoundElements<0, 1>(call, formula); };
}

// For a function that rounds nothing, and moves by no more than its operand.
template <typename Formula>
Rule Unrounded(Formula formula) {
  return [formula](const Call& call) {
    return call.is_exact() ? Estimate() : BoundElements<0>(call, formula);
  };
}

// The furthest from `y` that a monotone function gets between two ends.
inline double Spread(double low, Out y, double high) {
  return std::max(high - y.value, y.value - low);
}

}  // namespace difftest::reference
