// Pointwise ops. Each rule is a formula for one element: how far the operands' errors can move the
// result, plus the op's own rounding.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "reference/bounds/elements.h"
#include "reference/bounds/rules.h"
#include "reference/bounds/sum.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference {
namespace {

constexpr double kAnything = std::numeric_limits<double>::infinity();
// For exp, log and the like, which no library rounds correctly: 4 to 8 ulp.
constexpr double kLibraryRoundings = 8;
// For an intermediate that later cancels, in units of its own size.
constexpr double kCancellationRoundings = 4;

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

template <typename Formula, typename... Ins>
double Apply(const Formula& formula, Out y, Ins... x) {
  // An infinity or a NaN must be matched, unless an operand's error could have avoided it.
  if (!std::isfinite(y.value)) {
    return ((x.error == 0) && ...) || ((!std::isfinite(x.value) && x.error != kAnything) || ...)
               ? 0
               : kAnything;
  }
  // An operand that fp64 holds may have overflowed where the subject computed it.
  if (((std::abs(x.value) > y.largest && std::isfinite(x.value)) || ...)) return kAnything;
  const double error = formula(x..., y);
  return std::isnan(error) ? kAnything : error;
}

// An operand, broadcast to the result and dense.
class Column {
 public:
  Column(Operand operand, const at::Tensor& result)
      : operand_(std::move(operand)), values_(DenseLike(operand_.Value(), result)) {}

  const at::Tensor& values() const { return values_; }
  at::Tensor Errors(Tier tier) const {
    return operand_.has_error() ? DenseLike(operand_.Error(tier), values_) : at::Tensor();
  }

  bool replays() const { return static_cast<bool>(operand_.estimate.replay); }
  double ReplayedError(int64_t i) const {
    if (!replays())
      return operand_.has_error() ? ElementAt(operand_.Error().expand(values_.sizes()), i) : 0;
    return operand_.estimate.replay(StorageIndex(operand_.Value().expand(values_.sizes()), i) -
                                    operand_.Value().storage_offset());
  }

 private:
  Operand operand_;
  at::Tensor values_;
};

// Both tiers of the operands' errors, and their replays, go on through the formula. So an
// activation after a sum costs the sum's bound none of its tightness.
template <size_t... kOperand, typename Formula>
Estimate BoundElements(const Call& call, const Formula& formula) {
  const at::Tensor& result = call.result();
  if (call.is_exact() && !result.is_floating_point()) return {};
  const std::array columns = {Column(call.Promoted(kOperand), result)...};

  // Integers that the op promotes to floats have to enter the oracle as fp64 too.
  Call::Replacements widened;
  for (const size_t i : {kOperand...}) {
    if (result.is_floating_point() && call[i].isTensor()) widened[i] = columns.at(i).values();
  }
  Estimate estimate = {.value = call.Oracle(widened)};
  const at::Tensor y = estimate.value.to(at::kDouble);
  const double largest =
      result.scalar_type() == at::kDouble ? kAnything : std::numeric_limits<float>::max();
  const auto bound =
      [formula, largest, unit = call.unit(), tiny = call.tiny(), ys = y.const_data_ptr<double>(),
       xs = std::array{columns[kOperand].values().template const_data_ptr<double>()...}](
          int64_t i, auto... errors) {
        return Apply(formula, {ys[i], unit, tiny, largest}, In{xs[kOperand][i], errors}...);
      };

  estimate.error = [bound, columns, y](Tier tier) {
    const std::array errors = {columns[kOperand].Errors(tier)...};
    const std::array rows = {(errors[kOperand].defined()
                                  ? errors[kOperand].template const_data_ptr<double>()
                                  : nullptr)...};
    return Generate(y, [&](int64_t i) {
      return bound(i, (rows[kOperand] != nullptr ? rows[kOperand][i] : 0.0)...);
    });
  };
  if (std::ranges::any_of(columns, &Column::replays)) {
    estimate.replay = [bound, columns, y](int64_t i) {
      return bound(i, columns[kOperand].ReplayedError(i)...);
    };
  }
  return estimate;
}

template <typename Formula>
Rule Unary(Formula formula) {
  return [formula](const Call& call) { return BoundElements<0>(call, formula); };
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

bool IsOpenSum(const Call& call, size_t i) {
  return call[i].isTensor() && call.At(i).estimate.sum &&
         call.At(i).native.numel() == call.result().numel();
}

// operand[plain] + sign · alpha · operand[1 − plain]
Rule Addition(size_t plain, double sign) {
  return [=](const Call& call) {
    const double factor = sign * call[2].toScalar().toDouble();
    const bool rounds_product = std::abs(factor) != 1;
    if (IsOpenSum(call, 0) || IsOpenSum(call, 1)) {
      Sum scaled = Sum::Of(call.Promoted(1 - plain), call.result());
      if (factor != 1) scaled = scaled.Scaled(call.result().new_full({}, factor, at::kDouble));
      scaled.shared += rounds_product ? 1 : 0;
      return Sum::Of(call.Promoted(plain), call.result()).Plus(scaled).Bound(call.Oracle(), call);
    }
    return BoundElements<0, 1>(call, [=](In a, In b, Out y) {
      if (plain == 1) std::swap(a, b);
      // Alpha is rounded, and so is its product unless an FMA is used.
      const double product =
          rounds_product ? Out{factor * b.value, y.unit, y.tiny}.Roundings(2) : 0;
      return a.error + std::abs(factor) * b.error + product + y.Roundings(1);
    });
  };
}

Estimate Multiplication(const Call& call) {
  for (size_t i = 0; i < 2; ++i) {
    if (!IsOpenSum(call, i) || IsOpenSum(call, 1 - i)) continue;
    const Operand factor = call.Promoted(1 - i);
    Sum sum = Sum::Of(call.Promoted(i), call.result()).Scaled(factor.Value().to(at::kDouble));
    if (factor.has_error()) {
      const at::Tensor spread = (call.At(i).Value().abs() + call.At(i).Error()) * factor.Error();
      sum.carried = sum.carried.defined() ? sum.carried + spread : spread;
    }
    return sum.Bound(call.Oracle(), call);
  }
  return BoundElements<0, 1>(call, [](In a, In b, Out y) {
    return std::abs(a.value) * b.error + (std::abs(b.value) + b.error) * a.error + y.Roundings(1);
  });
}

// x to the power p, which is monotone on each side of zero.
double PowerSpread(In x, double y, double p) {
  if (x.error == 0) return 0;
  if (x.error > x.value && p != std::trunc(p)) return kAnything;  // It may be NaN.
  return std::max(std::abs(std::pow(x.Least(), p) - std::abs(y)),
                  std::abs(std::pow(std::abs(x.value) + x.error, p) - std::abs(y))) +
         (x.Least() == 0 ? std::abs(y) : 0);
}

Rule PowerOf(double exponent, double roundings) {
  return Unary(
      [=](In x, Out y) { return PowerSpread(x, y.value, exponent) + y.Roundings(roundings); });
}

Estimate Power(const Call& call) {
  // Libraries may multiply out a small whole exponent, or call pow.
  const double exponent = call[1].toScalar().toDouble();
  if (static_cast<float>(exponent) != exponent) return Unbounded(call);
  return PowerOf(exponent, std::max(kLibraryRoundings, std::abs(exponent)))(call);
}

// The larger of two for a sign of 1, the smaller for −1. One that cannot win brings no error.
Rule Extremum(double sign) {
  return [sign](const Call& call) {
    if (call.is_exact()) return Estimate();
    return BoundElements<0, 1>(call, [sign](In a, In b, Out y) {
      const auto reach = [&](In x) { return std::fmax(x.error - sign * (y.value - x.value), 0); };
      return std::max(reach(a), reach(b));
    });
  };
}

// The error of hardsigmoid's x/6 + 1/2, which cancels near −3. Beyond its knees it is exact.
double GateError(In x, Out y) {
  const double cancelled = kCancellationRoundings * y.unit * 0.5;
  return x.value + x.error < -3 - 6 * cancelled ? 0 : x.error / 6 + cancelled;
}

}  // namespace

RuleTable PointwiseRules() {
  const Rule division = Binary([](In a, In b, Out y) {
    const double spread =
        a.error + b.error == 0 ? 0 : (a.error + std::abs(y.value) * b.error) / b.Least();
    return spread + y.Roundings(2);  // It may multiply by a reciprocal.
  });
  return {
      {"abs", Unrounded([](In x, Out) { return x.error; })},
      {"add", Addition(0, 1)},
      {"div.Scalar", division},
      {"div.Tensor", division},
      {"exp", Unary([](In x, Out y) {
         return (x.error == 0 ? 0 : std::exp(x.value + x.error) - y.value) +
                y.Roundings(kLibraryRoundings);
       })},
      {"hardsigmoid",
       Unary([](In x, Out y) { return GateError(x, y) + y.Roundings(kLibraryRoundings); })},
      {"hardswish", Unary([](In x, Out y) {
         const double gate = GateError(x, y);
         return gate == 0 ? 0
                          : x.error + (std::min(std::abs(x.value), 3.0) + x.error) * gate +
                                y.Roundings(kLibraryRoundings);
       })},
      {"log", Unary([](In x, Out y) {
         return -std::log1p(-x.error / x.value) + y.Roundings(kLibraryRoundings);
       })},
      {"max.other", Extremum(1)},
      {"maximum", Extremum(1)},
      {"min.other", Extremum(-1)},
      {"minimum", Extremum(-1)},
      {"mul", Multiplication},
      {"neg", Unrounded([](In x, Out) { return x.error; })},
      {"pow.Tensor_Scalar", Power},
      {"reciprocal", PowerOf(-1, 1)},
      {"relu", Unrounded([](In x, Out) { return std::clamp(x.value + x.error, 0.0, x.error); })},
      {"rsqrt", PowerOf(-0.5, kLibraryRoundings)},
      {"rsub", Addition(1, -1)},
      {"sigmoid", Unary([](In x, Out y) {
         // In 1 / (1 + exp(−x)) the exponential may overflow, and so give 0 for a subnormal.
         const double flushed = y.value < 1 / y.largest ? y.value : 0;
         return x.error / 4 + flushed + y.Roundings(kLibraryRoundings);
       })},
      {"sqrt", PowerOf(0.5, 1)},
      {"sub", Addition(0, -1)},
  };
}

}  // namespace difftest::reference
