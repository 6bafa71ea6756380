// Pointwise ops that have no steps.

#include <algorithm>
#include <cmath>

#include "reference/bounds/formulas.h"
#include "reference/bounds/rules.h"
#include "reference/bounds/sum.h"

namespace difftest::reference {
namespace {

// For exp, log and the like, which no library rounds correctly: 4 to 8 ulp.
constexpr double kLibraryRoundings = 8;
// For an intermediate that later cancels, in units of its own size.
constexpr double kCancellationRoundings = 4;

// As a factor or a divisor that is a power of two does. A quantizer's tie then has one right
// answer.
bool MovesOnlyExponent(In x, Out y) {
  return x.error == 0 && std::abs(x.value) == Binade(x.value) &&
         std::isnormal(static_cast<float>(x.value)) && std::abs(y.value) * y.unit >= y.tiny;
}

// A whole number so small that even bf16 holds the sum of two.
bool IsExponent(In x) {
  return x.error == 0 && std::abs(x.value) <= 128 && x.value == std::trunc(x.value);
}

bool IsOpenSum(const Call& call, size_t i) {
  return call[i].isTensor() && Sum::IsOpen(call.At(i), call.result());
}

// operand[plain] + sign · alpha · operand[1 − plain]
Rule Addition(size_t plain, double sign) {
  return [=](const Call& call) {
    const double factor = sign * call.Number("alpha");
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
          if (!rounds_product && IsExponent(a) && IsExponent(b)) return 0.0;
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
    const double spread = std::abs(a.value) * b.error + (std::abs(b.value) + b.error) * a.error;
    return spread + (MovesOnlyExponent(a, y) || MovesOnlyExponent(b, y) ? 0 : y.Roundings(1));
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

Estimate Power(const Call& call) {
  const bool is_half = call[1].isScalar() && std::abs(call[1].toScalar().toDouble()) == 0.5;
  return BoundElements<0, 1>(call, PowerError, {.may_be_root = is_half});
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

Estimate Clamp(const Call& call) {
  if (!call.Has("min") || !call.Has("max"))
    return call.Has("min") ? Extremum(1)(call) : Extremum(-1, 2)(call);
  if (call.is_exact()) return {};
  return BoundElements<0, 1, 2>(call, [](In x, In low, In high, Out y) {
    const auto at = [&](double side) {
      return std::min(std::max(x.value + side * x.error, low.value + side * low.error),
                      high.value + side * high.error);
    };
    return Spread(at(-1), y, at(1));
  });
}

double DivisionError(In a, In b, Out y) {
  const double spread =
      a.error + b.error == 0 ? 0 : (a.error + std::abs(y.value) * b.error) / b.Least();
  if (MovesOnlyExponent(b, y)) return spread;
  return spread + y.Roundings(2);  // It may multiply by a reciprocal.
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

// A library function, of which no element strays further than the interval's ends.
Rule Library(double (*function)(double)) {
  return Unary([function](In x, Out y) {
    const auto reach = [&](double end) { return std::abs(function(end) - y.value); };
    const double low = x.error == 0 ? 0 : reach(x.value - x.error);
    const double high = x.error == 0 ? 0 : reach(x.value + x.error);
    return (std::isnan(low + high) ? kAnything : std::max(low, high)) +
           y.Roundings(kLibraryRoundings);
  });
}

// LibTorch's overflows with exp(x), a little before the result does, so the C library is the
// oracle.
Rule Hyperbolic(double (*function)(double)) {
  return [function, library = Library(function)](const Call& call) {
    Estimate estimate = library(call);
    const at::Tensor x = DenseLike(call.At(0).Value(), call.result());
    estimate.value.view_as(x).copy_(Generate(
        x, [&, values = x.const_data_ptr<double>()](int64_t i) { return function(values[i]); }));
    return estimate;
  };
}

// For sin, cos and tanh, whose slope is at most 1.
double GentleError(In x, Out y) { return x.error + y.Roundings(kLibraryRoundings); }

double TangentError(In x, Out y) {
  // Its slope is 1 / cos², and the cosine moves no faster than x.
  const double cosine = std::max(std::abs(std::cos(x.value)) - x.error, 0.0);
  return (x.error == 0 ? 0 : x.error / (cosine * cosine)) + y.Roundings(kLibraryRoundings);
}

Estimate Angle(const Call& call) {
  return BoundElements<0, 1>(call, [is_exact = call.is_exact()](In up, In right, Out y) {
    if (is_exact && up.error + right.error == 0) return y.Roundings(kLibraryRoundings);
    if (up.Least() == 0 && right.value <= right.error) return kAnything;  // It may be π or −π.
    return (up.error + right.error) / std::hypot(up.Least(), right.Least()) +
           y.Roundings(kLibraryRoundings);
  });
}

// x · (1 + erf(x / √2)) / 2, or the same with a tanh, which cancels for x < 0. Its slope is
// below 1.13.
double GeluError(In x, Out y) {
  constexpr double kSaturated = 10;  // From here on the erf or the tanh is ±1 exactly.
  const double cancelled =
      x.Least() > kSaturated ? 0 : std::abs(x.value) * y.unit * (kLibraryRoundings + 4) / 2;
  // There the oracle has cancelled to 0 too, and a careful engine has not.
  const double vanished =
      x.value < 0 && x.Least() > kSaturated ? std::exp(-x.Least() * x.Least() / 2) : 0;
  return 1.13 * x.error + cancelled + vanished + y.Roundings(3);
}

// Below 0 it may be exp(x) − 1, which cancels.
Estimate Elu(const Call& call) {
  const double scale = std::abs(call.Number("scale"));
  const double depth = std::abs(call.Number("alpha")) * scale;
  const double rate = call.Number("input_scale");
  return BoundElements<0>(call, [=](In x, Out y) {
    if (x.value > x.error) return scale * x.error + y.Roundings(2);
    const double growth = std::exp(rate * std::min(x.value, 0.0) + std::abs(rate) * x.error);
    if (growth > y.largest) return kAnything;
    const double exponent =
        growth == 0 ? 0 : std::abs(rate) * (x.error + 2 * y.unit * std::abs(x.value));
    return scale * x.error + depth * growth * (exponent + kLibraryRoundings * y.unit) +
           y.Roundings(5);
  });
}

// It may be log(1 + exp(x)), whose sum rounds.
Estimate Softplus(const Call& call) {
  const double beta = call.Number("beta");
  const double threshold = call.Number("threshold");
  return BoundElements<0>(call, [=](In x, Out y) {
    const double z = beta * x.value;
    const double moved = std::isinf(z) ? 0 : std::abs(beta) * x.error + 2 * y.unit * std::abs(z);
    if (z - moved > threshold) return x.error + (beta == 1 ? 0 : y.Roundings(3));
    const double jump = z + moved > threshold ? std::log1p(std::exp(moved - threshold)) : 0;
    const double slope = std::exp(std::min(z + moved, 0.0));
    return (slope * (moved + kLibraryRoundings * y.unit) + y.unit + jump) / std::abs(beta) +
           y.Roundings(kLibraryRoundings + 2);
  });
}

Estimate LeakyRelu(const Call& call) {
  const double slope = std::max(std::abs(call[1].toScalar().toDouble()), 1.0);
  return BoundElements<0>(call, [slope](In x, Out y) {
    return slope * x.error + (x.value < x.error ? y.Roundings(2) : 0);
  });
}

}  // namespace

Estimate BoundDivision(const Call& call) {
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

RuleTable PointwiseRules() {
  return {
      {"abs", Unrounded([](In x, Out) { return x.error; })},
      {"acos", Library([](double x) { return std::acos(x); })},
      {"acosh", Library([](double x) { return std::acosh(x); })},
      {"add", Addition(0, 1)},
      {"asin", Library([](double x) { return std::asin(x); })},
      {"asinh", Library([](double x) { return std::asinh(x); })},
      {"atan", Library([](double x) { return std::atan(x); })},
      {"atan2", Angle},
      {"atanh", Library([](double x) { return std::atanh(x); })},
      {"clamp", Clamp},
      {"cos", Unary(GentleError)},
      {"cosh", Hyperbolic([](double x) { return std::cosh(x); })},
      {"div.Scalar", BoundDivision},
      {"div.Tensor", BoundDivision},
      {"elu", Elu},
      {"erf", Library([](double x) { return std::erf(x); })},
      {"erfc", Library([](double x) { return std::erfc(x); })},
      {"exp", Unary([](In x, Out y) {
         return (x.error == 0 ? 0 : std::exp(x.value + x.error) - y.value) +
                y.Roundings(kLibraryRoundings);
       })},
      {"exp2", Library([](double x) { return std::exp2(x); })},
      {"expm1", Library([](double x) { return std::expm1(x); })},
      {"gelu", Unary(GeluError, {.headroom = 2})},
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
      {"leaky_relu", LeakyRelu},
      {"log", Unary([](In x, Out y) {
         return -std::log1p(-x.error / x.value) + y.Roundings(kLibraryRoundings);
       })},
      {"log10", Library([](double x) { return std::log10(x); })},
      {"log1p", Library([](double x) { return std::log1p(x); })},
      {"log2", Library([](double x) { return std::log2(x); })},
      {"max.other", Extremum(1)},
      {"maximum", Extremum(1)},
      {"min.other", Extremum(-1)},
      {"minimum", Extremum(-1)},
      {"mul", Multiplication},
      {"neg", Unrounded([](In x, Out) { return x.error; })},
      {"pow", Power},
      {"reciprocal", PowerOf(-1, 1)},
      {"relu", Unrounded([](In x, Out) { return std::clamp(x.value + x.error, 0.0, x.error); })},
      {"rsqrt", PowerOf(-0.5, kLibraryRoundings)},
      {"rsub", Addition(1, -1)},
      {"sigmoid", Unary(SigmoidError)},
      {"silu", Unary(SiluError)},
      {"sin", Unary(GentleError)},
      {"sinh", Hyperbolic([](double x) { return std::sinh(x); })},
      {"softplus", Softplus},
      {"sqrt", PowerOf(0.5, 1)},
      {"sub", Addition(0, -1)},
      {"tan", Unary(TangentError)},
      {"tanh", Unary(GentleError)},
  };
}

}  // namespace difftest::reference
