// Pointwise ops. Each rule is a formula for one element: how far the operands' errors can move the
// result, plus the op's own rounding.

#include <algorithm>
#include <array>
#include <bit>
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

bool IsOpenSum(const Call& call, size_t i) {
  return call[i].isTensor() && Sum::IsOpen(call.At(i), call.result());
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
    return BoundElements<0, 1>(
        call,
        [=](In a, In b, Out y) {
          if (plain == 1) std::swap(a, b);
          // Alpha is rounded, and so is its product unless an FMA is used.
          const double product =
              rounds_product ? Out{factor * b.value, y.unit, y.tiny}.Roundings(2) : 0;
          return a.error + std::abs(factor) * b.error + product + y.Roundings(1);
        },
        {.headroom = std::max(std::abs(factor), 1.0), .signs_matter = false});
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

// Libraries may multiply out a small whole exponent, or call pow with a rounded one.
double PowerError(In x, In p, Out y) {
  const double by_exponent =
      p.error == 0 || y.value == 0
          ? 0
          : std::abs(y.value) * std::expm1(p.error * std::abs(std::log(x.value)));
  return PowerSpread(x, y.value, p.value) + by_exponent +
         y.Roundings(std::max(kLibraryRoundings, std::abs(p.value)));
}

Estimate PowerByNumber(const Call& call) {
  return BoundElements<0, 1>(call, PowerError,
                             {.may_be_root = std::abs(call[1].toScalar().toDouble()) == 0.5});
}

// The larger of operands 0 and `other` for a sign of 1, the smaller for −1. One that cannot win
// brings no error.
Rule Extremum(double sign, size_t other = 1) {
  return [=](const Call& call) {
    if (call.is_exact()) return Estimate();
    return BoundColumns<0, 1>(call, {0, other},
                              [sign](In a, In b, Out y) {
                                const auto reach = [&](In x) {
                                  return std::fmax(x.error - sign * (y.value - x.value), 0);
                                };
                                return std::max(reach(a), reach(b));
                              },
                              {.signs_matter = false});
  };
}

// The furthest from `y` that a monotone function gets between two ends.
double Spread(double low, Out y, double high) { return std::max(high - y.value, y.value - low); }

Estimate Clamp(const Call& call) {
  if (!call.Has(1) || !call.Has(2)) return call.Has(1) ? Extremum(1)(call) : Extremum(-1, 2)(call);
  if (call.is_exact()) return {};
  return BoundElements<0, 1, 2>(call, [](In x, In low, In high, Out y) {
    const auto at = [&](double side) {
      return std::min(std::max(x.value + side * x.error, low.value + side * low.error),
                      high.value + side * high.error);
    };
    return Spread(at(-1), y, at(1));
  });
}

// Where an interval straddles a step, either side is right.
template <typename Step>
Rule Staircase(Step step) {
  return Unrounded(
      [step](In x, Out y) { return Spread(step(x.value - x.error), y, step(x.value + x.error)); });
}

// 1 if it may be either zero or not.
double Doubt(In x) { return x.error > 0 && x.Least() == 0 ? 1 : 0; }

double DivisionError(In a, In b, Out y) {
  const double spread =
      a.error + b.error == 0 ? 0 : (a.error + std::abs(y.value) * b.error) / b.Least();
  // A power of two only changes the exponent, so a quantizer's tie then has one right answer.
  const bool is_power_of_two =
      std::bit_cast<uint64_t>(b.value) << 12 == 0 && std::isnormal(static_cast<float>(b.value));
  if (b.error == 0 && is_power_of_two && std::abs(y.value) * y.unit >= y.tiny) return spread;
  return spread + y.Roundings(2);  // It may multiply by a reciprocal.
}

Estimate Division(const Call& call) {
  // A sum of whole numbers is exact only until a divisor is folded into its terms.
  const bool is_exact_sum =
      IsOpenSum(call, 0) && call.At(0).estimate.sum->is_whole && call.At(1).estimate.is_exact();
  if (is_exact_sum) {
    const at::Tensor factor = call.At(1).Value().to(at::kDouble).reciprocal();
    if (!std::get<0>(factor.frexp()).abs().eq(0.5).all().item<bool>()) {
      Sum sum = Sum::Of(call.At(0), call.result()).Scaled(factor);
      sum.shared += 2;
      if (!call.Promoted(1).has_error()) return sum.Bound(call.Oracle(), call);
    }
  }
  return BoundElements<0, 1>(call, [](In a, In b, Out y) { return DivisionError(a, b, y); });
}

// In 1 / (1 + exp(−x)) the exponential may overflow, and so give 0 for a subnormal. In f64 the
// oracle's own does.
double Vanishing(In x, Out y) {
  const bool may_overflow = x.value < -80 && x.value < 0.01 - std::log(y.largest);
  const double most = may_overflow ? std::exp(x.value + x.error + 0.01) : 0;
  return most > 0 ? most + y.tiny : 0;
}

double SigmoidError(In x, Out y) {
  return x.error / 4 + Vanishing(x, y) + y.Roundings(kLibraryRoundings);
}

// Its slope is at most 1.1. It is x times a sigmoid, which may underflow.
double SiluError(In x, Out y) {
  const bool underflows = std::abs(y.value) * y.unit < std::abs(x.value) * y.tiny;
  const double lost = std::max(underflows ? std::abs(y.value) : 0, -x.value * Vanishing(x, y));
  return 1.1 * x.error + lost + y.Roundings(kLibraryRoundings + 1);
}

// The error of hardsigmoid's x/6 + 1/2, which cancels near −3. Beyond its knees it is exact.
double GateError(In x, Out y) {
  const double cancelled = kCancellationRoundings * y.unit * 0.5;
  return x.value + x.error < -3 - 6 * cancelled ? 0 : x.error / 6 + cancelled;
}

}  // namespace

Estimate BoundIntegerCast(const Call& call, size_t source) {
  const DType dtype = DTypeOf(call.result()).value_or(DType::kF64);
  const bool truncates = call.At(source).native.is_floating_point() && dtype != DType::kBool;
  if (call.is_exact() && !truncates) return {};
  return BoundColumns<0>(call, {source}, [=, range = RangeOf(dtype)](In x, Out y) {
    if (dtype == DType::kBool) return Doubt(x);
    const bool may_wrap = !IsFloat(dtype) && x.error > 0 &&
                          (y.value - x.error < range.lowest || y.value + x.error > range.highest);
    if (!truncates) return may_wrap ? kAnything : x.error + (x.error > 0 ? y.Roundings(1) : 0);
    // C++ leaves a cast of NaN, or of a value out of range, undefined.
    const double low = std::trunc(x.value - x.error);
    const double high = std::trunc(x.value + x.error);
    return low >= range.lowest && high < range.highest + 1 ? Spread(low, y, high) : kAnything;
  });
}

RuleTable PointwiseRules() {
  const Rule logic = Binary([](In a, In b, Out) { return std::max(Doubt(a), Doubt(b)); });
  return {
      {"abs", Unrounded([](In x, Out) { return x.error; })},
      {"add", Addition(0, 1)},
      {"ceil", Staircase([](double x) { return std::ceil(x); })},
      {"clamp", Clamp},
      {"div.Scalar", Division},
      {"div.Tensor", Division},
      {"exp", Unary([](In x, Out y) {
         return (x.error == 0 ? 0 : std::exp(x.value + x.error) - y.value) +
                y.Roundings(kLibraryRoundings);
       })},
      {"floor", Staircase([](double x) { return std::floor(x); })},
      {"hardsigmoid",
       Unary([](In x, Out y) { return GateError(x, y) + y.Roundings(kLibraryRoundings); })},
      {"hardswish", Unary(
                        [](In x, Out y) {
                          const double gate = GateError(x, y);
                          return gate == 0
                                     ? 0
                                     : x.error +
                                           (std::min(std::abs(x.value), 3.0) + x.error) * gate +
                                           y.Roundings(kLibraryRoundings);
                        },
                        {.headroom = 6})},
      {"log", Unary([](In x, Out y) {
         return -std::log1p(-x.error / x.value) + y.Roundings(kLibraryRoundings);
       })},
      {"logical_and", logic},
      {"logical_not", Unary([](In x, Out) { return Doubt(x); })},
      {"logical_or", logic},
      {"max.other", Extremum(1)},
      {"maximum", Extremum(1)},
      {"min.other", Extremum(-1)},
      {"minimum", Extremum(-1)},
      {"mul", Multiplication},
      {"neg", Unrounded([](In x, Out) { return x.error; })},
      {"pow.Tensor_Scalar", PowerByNumber},
      {"pow.Tensor_Tensor", Binary(PowerError)},
      {"reciprocal", PowerOf(-1, 1)},
      {"relu", Unrounded([](In x, Out) { return std::clamp(x.value + x.error, 0.0, x.error); })},
      {"round", Staircase([](double x) { return std::nearbyint(x); })},
      {"round.decimals", Unbounded},
      {"rsqrt", PowerOf(-0.5, kLibraryRoundings)},
      {"rsub", Addition(1, -1)},
      {"sigmoid", Unary(SigmoidError)},
      {"silu", Unary(SiluError)},
      {"sqrt", PowerOf(0.5, 1)},
      {"sub", Addition(0, -1)},
      {"tanh", Unary([](In x, Out y) { return x.error + y.Roundings(kLibraryRoundings); })},
  };
}

}  // namespace difftest::reference
