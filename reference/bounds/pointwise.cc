// Pointwise ops. Each rule is a formula for one element: how far the operands' errors can move the
// result, plus the op's own rounding.

#include <algorithm>
#include <cmath>
#include <limits>

#include "reference/bounds/elements.h"
#include "reference/bounds/rules.h"
#include "reference/bounds/sum.h"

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

  double Roundings(double count) const {
    return value == 0 ? 0 : count * (unit * std::abs(value) + tiny);
  }
};

// An infinity or a NaN must be matched, unless an operand's error could have avoided it.
template <typename Formula, typename... Ins>
double Apply(const Formula& formula, Out y, Ins... x) {
  if (!std::isfinite(y.value)) {
    return ((x.error == 0) && ...) || ((!std::isfinite(x.value) && x.error == 0) || ...)
               ? 0
               : kAnything;
  }
  const double error = formula(x..., y);
  return std::isnan(error) ? kAnything : error;
}

// Integers that the op promotes to floats have to enter the oracle as fp64 too.
at::Tensor OracleOf(const Call& call, const std::vector<at::Tensor>& operands) {
  Call::Replacements replacements;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (call.result().is_floating_point() && call[i].isTensor()) replacements[i] = operands[i];
  }
  return call.Oracle(replacements);
}

// The operand's replay goes on through the formula, so an activation does not end it.
template <typename Formula>
Estimate BoundUnary(const Call& call, const Formula& formula) {
  if (call.is_exact() && !call.result().is_floating_point()) return {};
  const Operand operand = call.At(0);
  const at::Tensor x = DenseLike(operand.Value(), call.result());
  const at::Tensor value = OracleOf(call, {x});
  const at::Tensor y = value.to(at::kDouble);
  const auto at = [formula, xs = x.const_data_ptr<double>(), ys = y.const_data_ptr<double>(),
                   unit = call.unit(), tiny = call.tiny(),
                   keep_alive = std::pair(x, y)](int64_t i, double error) {
    return Apply(formula, {ys[i], unit, tiny}, In{xs[i], error});
  };

  Estimate estimate = {.value = value};
  estimate.error = [at, y, inner = operand.estimate.error](Tier tier) {
    if (!inner) return Generate(y, [&](int64_t i) { return at(i, 0); });
    const at::Tensor errors = inner(tier);
    return Generate(
        y, [&, error = errors.const_data_ptr<double>()](int64_t i) { return at(i, error[i]); });
  };
  if (const auto& inner = operand.estimate.replay)
    estimate.replay = [at, inner](int64_t i) { return at(i, inner(i)); };
  return estimate;
}

template <typename Formula>
Estimate BoundBinary(const Call& call, const Formula& formula) {
  const at::Tensor& result = call.result();
  if (call.is_exact() && !result.is_floating_point()) return {};
  const Operand a = call.At(0);
  const Operand b = call.At(1);
  const std::vector values = {DenseLike(a.Value(), result), DenseLike(b.Value(), result)};
  const at::Tensor value = OracleOf(call, values);
  const std::array dense = {values[0], DenseLike(a.Error(), result), values[1],
                            DenseLike(b.Error(), result), value.to(at::kDouble)};
  std::array<const double*, dense.size()> rows{};
  std::ranges::transform(dense, rows.begin(),
                         [](const at::Tensor& x) { return x.const_data_ptr<double>(); });
  return {.value = value,
          .error = Fixed(Generate(result, [&, unit = call.unit(), tiny = call.tiny()](int64_t i) {
            return Apply(formula, {rows[4][i], unit, tiny}, In{rows[0][i], rows[1][i]},
                         In{rows[2][i], rows[3][i]});
          }))};
}

template <typename Formula>
Rule Unary(Formula formula) {
  return [formula](const Call& call) { return BoundUnary(call, formula); };
}

template <typename Formula>
Rule Binary(Formula formula) {
  return [formula](const Call& call) { return BoundBinary(call, formula); };
}

// For a function that rounds nothing, and moves by no more than its operand.
template <typename Formula>
Rule Unrounded(Formula formula) {
  return [formula](const Call& call) {
    return call.is_exact() ? Estimate() : BoundUnary(call, formula);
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
      Sum scaled = Sum::Of(call.At(1 - plain), call.result());
      if (factor != 1) scaled = scaled.Scaled(call.result().new_full({}, factor, at::kDouble));
      scaled.shared += rounds_product ? 1 : 0;
      return Sum::Of(call.At(plain), call.result()).Plus(scaled).Bound(call.Oracle(), call);
    }
    return BoundBinary(call, [=](In a, In b, Out y) {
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
    const Operand factor = call.At(1 - i);
    Sum sum = Sum::Of(call.At(i), call.result()).Scaled(factor.Value().to(at::kDouble));
    if (factor.has_error()) {
      const at::Tensor spread = (call.At(i).Value().abs() + call.At(i).Error()) * factor.Error();
      sum.carried = sum.carried.defined() ? sum.carried + spread : spread;
    }
    return sum.Bound(call.Oracle(), call);
  }
  return BoundBinary(call, [](In a, In b, Out y) {
    return std::abs(a.value) * b.error + (std::abs(b.value) + b.error) * a.error + y.Roundings(1);
  });
}

// x to the power p, which is monotone on each side of zero.
double PowerSpread(In x, double y, double p) {
  if (x.error == 0) return 0;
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
  return PowerOf(exponent, kLibraryRoundings)(call);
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
  const Rule extremum = [](const Call& call) {
    return call.is_exact()
               ? Estimate()
               : BoundBinary(call, [](In a, In b, Out) { return std::max(a.error, b.error); });
  };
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
      {"max.other", extremum},
      {"maximum", extremum},
      {"min.other", extremum},
      {"minimum", extremum},
      {"mul", Multiplication},
      {"neg", Unrounded([](In x, Out) { return x.error; })},
      {"pow.Tensor_Scalar", Power},
      {"reciprocal", PowerOf(-1, 1)},
      {"relu", Unrounded([](In x, Out) { return std::clamp(x.value + x.error, 0.0, x.error); })},
      {"rsqrt", PowerOf(-0.5, kLibraryRoundings)},
      {"rsub", Addition(1, -1)},
      {"sqrt", PowerOf(0.5, 1)},
      {"sub", Addition(0, -1)},
  };
}

}  // namespace difftest::reference
