#include "reference/bounds/trades.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "ir/op_name.h"
#include "reference/bounds/elements.h"
#include "reference/bounds/intrinsics.h"
#include "reference/bounds/sum.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference {
namespace {

// `x` with `more(value, error)` as its error, unless that changes nothing.
template <typename Formula>
Operand WithError(const Operand& x, const Formula& more) {
  const at::Tensor value = x.Value().contiguous();
  const at::Tensor before = x.Error().contiguous();
  const at::Tensor error =
      Generate(value, [&, y = value.const_data_ptr<double>(), e = before.const_data_ptr<double>()](
                          int64_t i) { return std::isfinite(y[i]) ? more(y[i], e[i]) : e[i]; });
  if (error.equal(before)) return x;
  return {x.native, {.value = value, .error = Fixed(error), .products = x.estimate.products}};
}

// What rounding to the nearest adds to a value that may be off by `error` already.
double ErrorOfStoring(double y, double error, DType dtype) {
  if (error == 0 && RoundTo(dtype, y) == y) return 0;
  const double size = std::abs(y) + error;
  if (!std::isfinite(size)) return 0;
  // The largest f32, which masks have, may become the largest bf16.
  const bool may_saturate = dtype == DType::kBF16 && size > FormatOf(dtype).largest();
  return FormatOf(dtype).HalfUlp(size) * (may_saturate ? 2 : 1);
}

// It is 0 unless the profile lets the steps that lead to such a tensor be stored in half precision.
double RoundoffOfSteps(const at::Tensor& x, const Profile& profile) {
  if (!profile.stores_steps || !x.is_floating_point()) return 0;
  double u = 0;
  for (const std::optional<DType> dtype : {DTypeOf(x), profile.storage}) {
    if (dtype && IsHalf(*dtype)) u = std::max(u, UnitRoundoff(*dtype));
  }
  return u;
}

bool IsTransposed(const Call& call) {
  return call.Has("transposed") && call["transposed"].toBool();
}

// As a batch norm does that becomes a scale and a shift, or an op that adds up in its result.
bool StoresPartialSums(const Call& call) {
  if (call.name() == "aten.einsum") {  // An axis that only one operand has is summed first.
    const std::string& equation = call[0].toStringRef();
    const auto is_alone = [&](unsigned char axis) {
      return std::isalpha(axis) != 0 && std::ranges::count(equation, static_cast<char>(axis)) == 1;
    };
    return call.All(1).size() > 2 ||
           (call.All(1).size() == 2 && equation.find("->") != std::string::npos &&
            std::ranges::any_of(equation, is_alone));
  }
  return call.Is(Trait::kRescales) || call.Is(Trait::kAccumulates) || IsTransposed(call);
}

// A transposed convolution may round its sum once for each tap of the filter that reaches a pixel.
// Those errors grow as their root, and the usual allowance has room for four.
double ShareOfTaps(const Call& call) {
  if (!IsTransposed(call)) return 1;
  const at::IntArrayRef filter = call.At(1).native.sizes().slice(2);
  const std::vector<int64_t> strides = call["stride"].toIntVector();
  const std::vector<int64_t> dilations = call["dilation"].toIntVector();
  double taps = 1;
  for (size_t axis = 0; axis < filter.size(); ++axis) {
    const int64_t stride = strides[std::min(axis, strides.size() - 1)];
    const int64_t period =
        stride / std::gcd(stride, dilations[std::min(axis, dilations.size() - 1)]);
    const int64_t reaching = std::min((filter[axis] + period - 1) / period,
                                      call.At(0).native.size(2 + static_cast<int64_t>(axis)));
    taps *= static_cast<double>(reaching);
  }
  return std::max(std::sqrt(taps + 1) / 2, 1.0);
}

// What the roundings of a sum's terms or partial sums add up to, in units of one. A long sum gets
// no more of them than a short one, or it could drop terms or stall unseen.
at::Tensor SizeOfRoundings(const Sum& sum, const at::Tensor& value) {
  const at::Tensor size = sum.magnitude.to(at::kDouble);
  const at::Tensor partial =
      value.reshape_as(size).abs().nan_to_num(0, 0) + size / std::sqrt(sum.count);
  return size.minimum(2 * partial);
}

at::Tensor LostIfFolded(const Operand& x, const Profile& profile) {
  const auto& sum = x.estimate.sum;
  if (!sum || !sum->has_whole_factors || !profile.folds_in_half || !profile.storage ||
      !IsHalf(*profile.storage))
    return {};
  // The scale's own steps allow for all but what cancels.
  const at::Tensor cancelled =
      SizeOfRoundings(*sum, x.Value()).view(x.native.sizes()) - x.Value().abs();
  return cancelled.nan_to_num(0, 0, 0).clamp_min(0) * UnitRoundoff(*profile.storage);
}

}  // namespace

Call WithFlushedOperands(const Call& call) {
  if (!call.profile().flushes_denormals) return call;
  return call.WithOperands([](const Operand& x) {
    if (!x.native.is_floating_point()) return x;
    return WithError(x, [least = x.native.scalar_type() == at::kDouble ? DBL_MIN : FLT_MIN](
                            double y, double error) {
      return std::abs(y) - error < least ? std::max(error, std::abs(y)) : error;
    });
  });
}

Call WithRegroupedOperands(const Call& call) {
  if (!call.profile().stores_steps || !call.Is(Trait::kRegroups)) return call;
  return call.WithOperands([&](const Operand& x) {
    const double u = RoundoffOfSteps(x.native, call.profile());
    // A product's sum stays open, so that what follows may be folded into its weights.
    if (u == 0 || (x.estimate.sum && x.estimate.products > 0)) return x;
    return WithError(x, [u](double y, double error) {
      return y == std::trunc(y) && error == 0 ? 0 : error + u * std::abs(y);
    });
  });
}

bool IsNarrowedBy(Profile::Inputs inputs, const Call& product) {
  const DType dtype = DTypeOf(product.result()).value_or(DType::kF64);
  if (IsHalf(dtype)) return dtype == DType::kF16 && inputs == Profile::Inputs::kBF16;
  return product.working_type() == DType::kF32 && inputs != Profile::Inputs::kExact;
}

Operand Narrowed(const Operand& x, Profile::Inputs inputs) {
  if (inputs == Profile::Inputs::kF16) {
    return WithError(
        x, [](double y, double error) { return error + ErrorOfStoring(y, error, DType::kF16); });
  }
  return WithError(x, [format = FormatOfInputs(inputs)](double y, double error) {
    const double size = std::abs(y) + error;
    if (size == 0 || !std::isfinite(size)) return error;
    const double gap = 2 * format.HalfUlp(size);
    const double below = std::fmod(size, gap);
    if (error > 0) return error + gap;
    return below == 0 ? 0 : std::max(below, gap - below);
  });
}

at::Tensor ErrorOfStorage(const Operand& x, const Profile& profile) {
  const std::optional<DType> dtype = DTypeOf(x.native);
  if (!profile.storage || !dtype || !IsFloat(*dtype) ||
      UnitRoundoff(*dtype) >= UnitRoundoff(*profile.storage))
    return {};
  const at::Tensor value = x.Value().contiguous();
  // Positions and counts are no measurements, and an engine that rounds them is wrong.
  // Past 2²⁴ every f32 is a whole number.
  const at::Tensor finite = value.nan_to_num(0, 0, 0);
  if (x.estimate.is_exact() &&
      finite.frac().eq(0).logical_and(finite.abs().le(0x1p24)).all().item<bool>())
    return {};
  const at::Tensor before = x.Error().contiguous();
  const at::Tensor error = Generate(
      value, [storage = *profile.storage, flushes = profile.flushes_denormals,
              y = value.const_data_ptr<double>(), e = before.const_data_ptr<double>()](int64_t i) {
        const double lost = flushes && std::abs(y[i]) < FLT_MIN ? std::abs(y[i]) : 0;
        return std::max(lost, ErrorOfStoring(y[i], e[i], storage));
      });
  return x.estimate.is_exact() && !error.any().item<bool>() ? at::Tensor() : error;
}

std::shared_ptr<Sum> StillOpen(const Operand& x, const at::Tensor& error) {
  const auto& before = x.estimate.sum;
  if (!before || !before->has_whole_factors) return nullptr;
  const auto sum = std::make_shared<Sum>(*before);
  const at::Tensor lost = error.reshape(sum->magnitude.sizes());
  sum->carried = sum->carried.defined() ? sum->carried + lost : lost;
  return sum;
}

void NoteAddends(const Call& call, Estimate& estimate) {
  const std::string_view stem = StemOf(call.name());
  if (!call.profile().stores_steps || estimate.sum || !call.result().is_floating_point() ||
      (stem != "add" && stem != "sub" && stem != "rsub"))
    return;
  const DType dtype = DTypeOf(call.result()).value_or(DType::kF64);
  const double u =
      UnitRoundoff(dtype == DType::kF64 && call.profile().storage ? DType::kF32 : dtype);
  const auto lost = [&](size_t i) {
    const at::Tensor x = call.Promoted(i).Value().to(at::kDouble).abs().nan_to_num(0, 0);
    // A power of two is scaled exactly, so (1 - mask)·lowest keeps its zeros.
    const at::Tensor own = x.masked_fill(std::get<0>(x.frexp()).eq(0.5), 0) * u;
    const at::Tensor before =
        call[i].isTensor() ? LostIfFolded(call.At(i), call.profile()) : at::Tensor();
    return before.defined() ? own + before : own;
  };
  estimate.lost_if_scaled = (lost(0) + lost(1)).expand(call.result().sizes()).contiguous();
}

at::Tensor ErrorOfFolding(const Operand& x, std::string_view op_name, const Profile& profile) {
  const std::string_view stem = StemOf(op_name);
  if (stem != "mul" && stem != "div" && !HasTrait(op_name, Trait::kRescales)) return {};
  const at::Tensor& lost = x.estimate.lost_if_scaled;
  return lost.defined() && lost.numel() == x.native.numel() ? lost.view(x.native.sizes())
                                                            : LostIfFolded(x, profile);
}

void AllowApproximation(const Call& call, Estimate& estimate) {
  if (!estimate.error) return;
  at::Tensor allowance = ErrorOfIntrinsic(call, estimate.value);
  const double relative = call.profile().activation_relative;
  const double absolute = call.profile().activation_absolute;
  if (relative + absolute > 0 && call.Is(Trait::kActivation)) {
    const at::Tensor declared = estimate.value.abs() * relative + absolute;
    allowance = allowance.defined() ? allowance.view_as(declared) + declared : declared;
    // These are their operand times a gate, or plus a term that cancels it.
    if (call.name() == "aten.silu" || call.name() == "aten.gelu" || call.name() == "aten.softplus")
      allowance += call.At(0).Value().abs() * absolute;
  }
  if (const double u = RoundoffOfSteps(call.result(), call.profile());
      u > 0 && !call.Is(Trait::kProduct) && !call.Is(Trait::kPicks) && !call.Is(Trait::kCopy)) {
    const at::Tensor steps = estimate.value.abs() * u;
    allowance = allowance.defined() ? allowance.view_as(steps) + steps : steps;
  }
  if (!allowance.defined()) return;
  allowance = allowance.nan_to_num(0, 0).contiguous();
  estimate.error = [allowance, own = estimate.error](Tier tier) {
    return own(tier).view_as(allowance) + allowance;
  };
  if (!estimate.replay) return;
  estimate.replay = [allowance, own = estimate.replay](int64_t i) {
    return own(i) + allowance.const_data_ptr<double>()[i];
  };
}

void AllowHalfFolding(const Call& call, Estimate& estimate) {
  const DType dtype = DTypeOf(call.result()).value_or(DType::kF64);
  const auto is_product = [](const Operand& x) {
    return x.estimate.sum && x.estimate.products > 0;
  };
  if (!call.profile().folds_in_half || !IsHalf(dtype) || !estimate.sum || estimate.products > 0 ||
      !call.Any(is_product))
    return;
  Sum sum = *estimate.sum;
  // Each step of a shared factor, such as batch norm's, is rounded to that dtype too.
  const double underflow = FormatOf(dtype).HalfUlp(0) * sum.count * sum.gain;
  const at::Tensor lost = sum.magnitude.to(at::kDouble) * (UnitRoundoff(dtype) * (1 + sum.shared)) +
                          (sum.gain > RangeOf(dtype).highest ? HUGE_VAL : underflow);
  sum.carried = sum.carried.defined() ? sum.carried + lost : lost;
  estimate = sum.Bound(estimate.value, call);
}

double RoundoffOfOwnSteps(const Call& call) {
  const bool is_half = c10::isReducedFloatingType(call.result().scalar_type());
  return is_half ? RoundoffOfSteps(call.result(), call.profile()) : 0;
}

void AllowStoredSums(const Call& call, Estimate& estimate) {
  const double u = RoundoffOfOwnSteps(call);
  if (u == 0 || !estimate.sum) return;
  Sum sum = *estimate.sum;
  const at::Tensor value = estimate.value.view_as(sum.magnitude).abs().nan_to_num(0, 0);
  at::Tensor lost;
  if (StoresPartialSums(call)) {
    const double underflow = FormatOf(DTypeOf(call.result()).value_or(DType::kF32)).HalfUlp(0);
    at::Tensor partial = value;
    if (IsTransposed(call)) {  // A tap's own sum is larger where a few terms stand out.
      const at::Tensor squares =
          call.Run({{0, call.At(0).Value().square()}, {1, call.At(1).Value().square()}, {2, {}}});
      const at::Tensor usual = sum.magnitude.to(at::kDouble) / std::sqrt(sum.count);
      partial =
          value + (squares.view_as(value).sqrt() / 2 - usual).nan_to_num(0, 0, 0).clamp_min(0);
    }
    lost = SizeOfRoundings(sum, partial) * (2 * u * ShareOfTaps(call)) +
           sum.magnitude.to(at::kDouble).clamp_max(underflow * sum.count);
  } else if (call.Is(Trait::kProduct) && sum.start.defined()) {  // The bias may be added later.
    lost = (value + sum.start) * u;
  } else {
    return;
  }
  sum.carried = sum.carried.defined() ? sum.carried + lost : lost;
  const int products = estimate.products;
  estimate = sum.Bound(estimate.value, call);
  estimate.products = products;
}

double RoundingsOfParts(const Call& call, const Sum& sum) {
  // Real kernels make up to four times as many parts, which the ensemble's margin covers.
  constexpr double kTermsPerPart = 256;
  constexpr double kMostParts = 8;
  const at::ScalarType type = call.result().scalar_type();
  const bool is_allowed = (type == at::kHalf && call.profile().narrows_f16_parts) ||
                          (type == at::kBFloat16 && call.profile().narrows_bf16_parts);
  return is_allowed && sum.count >= kTermsPerPart ? std::min(sum.count / kTermsPerPart, kMostParts)
                                                  : 0;
}

void AllowNarrowParts(const Call& call, Estimate& estimate) {
  if (!estimate.sum || !estimate.sum->may_be_split) return;
  const double roundings = RoundingsOfParts(call, *estimate.sum);
  if (roundings == 0) return;
  Sum sum = *estimate.sum;
  const FloatFormat format = FormatOf(DTypeOf(call.result()).value_or(DType::kF32));
  const at::Tensor size = sum.magnitude.to(at::kDouble);
  at::Tensor lost = (size * format.unit_roundoff() + format.least_positive()) * (roundings + 1);
  lost = lost.where(size > (sum.is_whole ? 1 / format.unit_roundoff() : 0), 0);
  sum.carried = sum.carried.defined() ? sum.carried + lost : lost;
  sum.may_be_split = false;
  const int products = estimate.products;
  estimate = sum.Bound(estimate.value, call);
  estimate.products = products;
}

Estimate AsAdopted(const at::Tensor& x, const Profile& profile) {
  const DType dtype = DTypeOf(x).value_or(DType::kF64);
  if (!profile.keeps_excess_precision || !IsHalf(dtype)) return {};
  const at::Tensor value = x.to(at::kDouble).contiguous();
  const double least = FormatOf(dtype).least_normal();
  return {.value = value,
          .error = Fixed(Generate(value, [&, y = value.const_data_ptr<double>()](int64_t i) {
            if (!std::isfinite(y[i])) return std::isnan(y[i]) ? 0 : HUGE_VAL;
            return UnitRoundoff(dtype) * std::max(std::abs(y[i]), least);
          }))};
}

}  // namespace difftest::reference
