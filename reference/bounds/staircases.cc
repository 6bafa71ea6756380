// Pointwise ops whose result jumps: roundings, remainders, logic and casts to integers.

#include "reference/bounds/formulas.h"

namespace difftest::reference {
namespace {

// Where an interval straddles a step, either side is right.
Rule Staircase(double (*step)(double)) {
  return Unrounded(
      [step](In x, Out y) { return Spread(step(x.value - x.error), y, step(x.value + x.error)); });
}

// 1 if it may be either zero or not.
double Doubt(In x) { return x.error > 0 && x.Least() == 0 ? 1 : 0; }

// How far the operands' errors, and a division's own roundings, can move a / b.
double QuotientError(In a, In b, double unit) {
  if (std::isinf(b.value)) return 0;
  const double quotient = std::abs(a.value / b.value);
  if (a.error + b.error == 0)
    return std::fmod(a.value, b.value) == 0 && quotient * unit < 0.25 ? 0 : 4 * unit * quotient;
  return (a.error + quotient * b.error) / b.Least() + 4 * unit * quotient;
}

// On exact operands, a rounding may take the result over a step only where it takes LibTorch's:
// 1 // 0.1 is 9, though the rounded quotient is 10. `bound` is told whether it may.
Estimate JumpingOnlyWithEager(const Call& call, const std::function<Estimate(bool)>& bound) {
  Estimate estimate = bound(true);
  if (!call.is_exact() || !estimate.error) return estimate;
  const at::Tensor wide = estimate.error(Tier::kWorst).flatten();
  const at::Tensor narrow = bound(false).error(Tier::kWorst).flatten();
  // A narrow result is rounded once more.
  const at::Tensor stored = estimate.value.to(call.result().scalar_type());
  const at::Tensor distance = (call.result().to(at::kDouble) - estimate.value).abs().flatten();
  const at::Tensor jumps = distance.gt(narrow).logical_and(stored.ne(call.result()).flatten());
  estimate.error = Fixed(wide.where(jumps, narrow));
  return estimate;
}

// From here on a step is no more than a few roundings.
bool IsStepTiny(double steps, double unit) { return std::abs(steps) * unit >= 0x1p-5; }

Estimate WholeQuotient(const Call& call, bool rounds_down) {
  return JumpingOnlyWithEager(call, [&](bool may_jump) {
    return BoundElements<0, 1>(call, [=](In a, In b, Out y) {
      const double quotient = a.value / b.value;
      const double reach =
          may_jump || IsStepTiny(quotient, y.unit) ? QuotientError(a, b, y.unit) : 0;
      const auto step = [&](double x) { return rounds_down ? std::floor(x) : std::trunc(x); };
      // A quotient that underflows has no sign left to round by.
      const double lost = rounds_down && std::abs(quotient) < y.tiny && a.value != 0 ? 1 : 0;
      return std::max(Spread(step(quotient - reach), y, step(quotient + reach)), lost);
    });
  });
}

Estimate DivisionByMode(const Call& call) {
  return call.Has("rounding_mode")
             ? WholeQuotient(call, call["rounding_mode"].toStringRef() == "floor")
             : BoundDivision(call);
}

// fmod is exact, and `remainder` may add the divisor to it.
Rule Remainder(double roundings) {
  return [roundings](const Call& call) {
    Estimate estimate = JumpingOnlyWithEager(call, [&](bool is_free_to_jump) {
      return BoundElements<0, 1>(call, [=](In a, In b, Out y) {
        if (a.error + b.error == 0) return y.Roundings(roundings);
        const double moved = a.error + (std::abs(a.value / b.value) + 1) * b.error;
        const double rest = std::abs(std::fmod(a.value, b.value));
        const bool may_jump = rest <= moved || rest + moved + b.error >= std::abs(b.value);
        if (b.Least() == 0) return kAnything;
        const double jump = std::abs(b.value) + b.error;
        if (!is_free_to_jump) return std::min(moved, jump) + y.Roundings(roundings);
        return (may_jump ? jump : moved) + y.Roundings(roundings);
      });
    });
    if (call.result().scalar_type() != at::kDouble) return estimate;
    // Where the quotient overflows, LibTorch's own fp64 gives NaN, and so there is no oracle.
    const at::Tensor a = call.At(0).Value().to(at::kDouble);
    return FreeWhere(call, estimate, (a / call.At(1).Value()).isinf().logical_and(a.isfinite()));
  };
}

// The operand is scaled by a rounded power of ten, made whole, and scaled back.
Estimate RoundToDecimals(const Call& call) {
  const double power = std::pow(10, static_cast<double>(call["decimals"].toInt()));
  return JumpingOnlyWithEager(call, [&](bool may_jump) {
    return BoundElements<0>(call, [=](In x, Out y) {
      const double scaled = x.value * power;
      if (std::max({std::abs(scaled) + x.error * power, power, 1 / power}) * 2 > y.largest)
        return kAnything;
      if (!may_jump && !IsStepTiny(scaled, y.unit)) return y.Roundings(3);
      const double reach = x.error * power + 3 * y.unit * std::abs(scaled);
      const double jump =
          Spread(std::nearbyint(scaled - reach) / power, y, std::nearbyint(scaled + reach) / power);
      return jump * (1 + 4 * y.unit) + y.Roundings(3);
    });
  });
}

// A count that f16 or bf16 cannot hold may go on unrounded, like any other value. Past 2^24,
// PyTorch rounds twice.
Estimate BeforeRounding(const Operand& whole, const at::Tensor& stored) {
  const at::Tensor value = whole.native.to(at::kDouble).expand(stored.sizes()).contiguous();
  const bool is_rounded_once =
      value.abs().le(0x1p24).logical_and(stored.isfinite()).all().item<bool>();
  return is_rounded_once && !value.equal(stored.to(at::kDouble)) ? Estimate{.value = value}
                                                                 : Estimate();
}

}  // namespace

Estimate BoundIntegerCast(const Call& call, size_t source) {
  const DType dtype = DTypeOf(call.result()).value_or(DType::kF64);
  const bool truncates = call.At(source).native.is_floating_point() && dtype != DType::kBool;
  if (call.is_exact() && !truncates)
    return IsHalf(dtype) ? BeforeRounding(call.At(source), call.result()) : Estimate();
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

RuleTable StaircaseRules() {
  const Rule logic = Binary([](In a, In b, Out) { return std::max(Doubt(a), Doubt(b)); });
  const Rule bits = Binary([](In a, In b, Out) { return a.error + b.error > 0 ? kAnything : 0; });
  // An operand that may have overflowed is allowed for as it is in any formula.
  const Rule classify = Unrounded([](In, Out) { return 0.0; });
  return {
      {"__and__", bits},
      {"__or__", bits},
      {"__xor__", bits},
      {"bitwise_and", bits},
      {"bitwise_not", Unrounded([](In x, Out) { return x.error; })},
      {"bitwise_or", bits},
      {"bitwise_xor", bits},
      {"ceil", Staircase([](double x) { return std::ceil(x); })},
      {"div.Scalar_mode", DivisionByMode},
      {"div.Tensor_mode", DivisionByMode},
      {"floor", Staircase([](double x) { return std::floor(x); })},
      {"floor_divide", [](const Call& call) { return WholeQuotient(call, true); }},
      {"fmod", Remainder(0)},
      {"isfinite", classify},
      {"isinf", classify},
      {"isnan", classify},
      {"logical_and", logic},
      {"logical_not", Unary([](In x, Out) { return Doubt(x); })},
      {"logical_or", logic},
      {"logical_xor", logic},
      {"remainder", Remainder(1)},
      {"round", Staircase([](double x) { return std::nearbyint(x); })},
      {"round.decimals", RoundToDecimals},
      {"sign", Staircase([](double x) { return (x > 0 ? 1.0 : 0.0) - (x < 0 ? 1.0 : 0.0); })},
      {"trunc", Staircase([](double x) { return std::trunc(x); })},
  };
}

}  // namespace difftest::reference
