#include "reference/bounds/storage.h"

#include <algorithm>
#include <cmath>

#include "ir/op_name.h"
#include "reference/bounds/elements.h"
#include "reference/bounds/sum.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference {
namespace {

double WidenedByRounding(DType dtype, double y, double error) {
  if (!std::isfinite(y)) return error;
  return std::max({error, RoundTo(dtype, y + error) - y, y - RoundTo(dtype, y - error)});
}

// The most that rounding moves a value of up to that size.
double LargestRounding(DType dtype, double size) {
  if (!std::isfinite(RoundTo(dtype, size))) return HUGE_VAL;
  return size == 0 ? 0 : UnitRoundoff(dtype) * std::max(size, FormatOf(dtype).least_normal());
}

// Element i is `formula(value[i], error[i])`.
template <typename Formula>
at::Tensor MapErrors(const Estimate& estimate, Tier tier, const Formula& formula) {
  const at::Tensor errors = estimate.error ? estimate.error(tier) : at::Tensor();
  return Generate(estimate.value,
                  [&, y = estimate.value.const_data_ptr<double>(),
                   error = errors.defined() ? errors.const_data_ptr<double>() : nullptr](
                      int64_t i) { return formula(y[i], error != nullptr ? error[i] : 0); });
}

Estimate MaybeRounded(const Estimate& before, DType dtype, bool at_any_scale) {
  const auto widened = [=](double y, double error) {
    const double here = WidenedByRounding(dtype, y, error);
    if (!at_any_scale || here == 0 || !std::isfinite(y)) return here;
    return std::max(here, error + UnitRoundoff(dtype) * (std::abs(y) + error));
  };
  Estimate after = before;
  after.is_unrounded = false;
  after.error = [=](Tier tier) { return MapErrors(before, tier, widened); };
  if (before.replay) {
    after.replay = [=](int64_t i) {
      return widened(before.value.const_data_ptr<double>()[i], before.replay(i));
    };
  }
  if (before.sum) {
    const auto sum = std::make_shared<Sum>(*before.sum);
    const at::Tensor rounding = MapErrors(before, Tier::kWorst, [dtype](double y, double error) {
                                  return LargestRounding(dtype, std::abs(y) + error);
                                }).view_as(sum->magnitude);
    sum->carried = sum->carried.defined() ? sum->carried + rounding : rounding;
    after.sum = sum;
  }
  return after;
}

}  // namespace

Call WithStorageRounding(const Call& call) {
  const bool is_product = call.Is(Trait::kProduct) || call.Is(Trait::kRescales);
  return call.WithOperands([&](const Operand& x) -> Operand {
    const DType dtype = DTypeOf(x.native).value_or(DType::kF64);
    // An op in f64 would not notice that an f32 operand may have overflowed.
    const bool is_widened = dtype == DType::kF32 && DTypeOf(call.result()) == DType::kF64;
    if (x.estimate.is_exact() || (!IsHalf(dtype) && !x.estimate.is_unrounded && !is_widened))
      return x;
    // Left to the end, it costs the bound nothing, and a store that truncates is still exposed.
    if (IsHalf(dtype) && dtype == DTypeOf(call.result()) && call.Is(Trait::kPicks)) return x;
    return {x.native, MaybeRounded(x.estimate, dtype, is_product && IsHalf(dtype)), x.scale};
  });
}

}  // namespace difftest::reference
