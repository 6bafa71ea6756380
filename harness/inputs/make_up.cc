#include "harness/inputs/make_up.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <type_traits>

#include "ir/random.h"

namespace difftest::harness {
namespace {

// Large enough that dropping a bias is plain, small enough not to drown the signal.
constexpr double kBiasDeviation = 0.2;
// A bias blurs the first measurement of a gain that is far off.
constexpr int kMaxAdjustments = 3;

// The 32-bit codes of a bias use a small part of their range.
Range CodesOf(Use use, DType dtype) {
  const Range held = IsFloat(dtype) ? Range{-0x1p15, 0x1p16} : RangeOf(dtype);
  const Range range = use.codes.value_or(IsFloat(dtype) ? RangeOf(DType::kI8) : held);
  const auto limited = [&](double x) {
    return std::clamp(x, std::max(held.lowest, -0x1p15), std::min(held.highest, 0x1p16));
  };
  return {limited(range.lowest),
          limited(std::min(range.highest, range.lowest < 0 ? 0x1p15 - 1 : range.highest))};
}

// Near the middle of the codes, but seldom at it, or a missing subtraction would go unnoticed.
double DrawZeroPoint(Range codes, Random& random) {
  const double reach = codes.highest - codes.lowest > 16 ? 2 : 1;
  const double middle = std::ceil((codes.lowest + codes.highest) / 2);
  return std::clamp(
      middle - reach + static_cast<double>(random.Below(2 * static_cast<int64_t>(reach) + 1)),
      codes.lowest, codes.highest);
}

template <typename T>
void Fill(const Tensor& tensor, Use use, Random& random) {
  const auto fill = [&](const auto& draw) {
    for (T& element : tensor.elements<T>()) element = FromDouble<T>(draw());
  };
  const auto whole = [&](double least, double count) {
    fill([&] { return least + static_cast<double>(random.Below(static_cast<int64_t>(count))); });
  };
  const Range codes = CodesOf(use, tensor.dtype());
  const double levels = codes.highest - codes.lowest + 1;
  // All channels share one, as in real models. Some engines' integer kernels take no other.
  if (use.role == Role::kZeroPoint) {
    const double zero_point = AnyFloat8<T> ? 0 : DrawZeroPoint(codes, random);
    return fill([&] { return zero_point; });
  }
  if (use.role == Role::kMask) return fill([&] { return random.Below(8) == 0 ? 0.0 : 1.0; });
  if constexpr (std::is_integral_v<T>) {
    if (use.role == Role::kCodes) return whole(codes.lowest, levels);
    // Where nothing is known, 0 and 1 are valid as a mask, an index and a label alike.
    const double least = use.role == Role::kPositive ? 1 : 0;
    whole(least, std::min(static_cast<double>(use.index_limit.value_or(2)),
                          RangeOf(tensor.dtype()).highest - least + 1));
  } else {
    if (use.role == Role::kCodes && AnyFloat8<T>)
      return fill([&] { return random.Normal() * codes.highest / 4; });
    // The codes then span about ±2.
    if (use.role == Role::kStep) return fill([&] { return (0.5 + random.Uniform()) * 4 / levels; });
    if (use.role == Role::kScale || use.role == Role::kPositive)
      return fill([&] { return 0.5 + random.Uniform(); });
    double deviation = use.role == Role::kBias ? kBiasDeviation : 1;
    if (use.role == Role::kFilter && tensor.size() > 0 && !tensor.shape().empty()) {
      const int64_t fan_in = tensor.size() / tensor.shape()[0];
      deviation = 1 / std::sqrt(static_cast<double>(fan_in));
    }
    fill([&] { return random.Normal() * deviation; });
  }
}

// The power of two that brings the RMS nearest to 1.
double GainFor(const Tensor& x) {
  double squares = 0;
  VisitDType(x.dtype(), [&]<typename T> {
    for (const T element : x.elements<T>()) squares += ToDouble(element) * ToDouble(element);
  });
  if (std::isinf(squares)) return 0x1p-8;
  const double rms = std::sqrt(squares / static_cast<double>(x.size()));
  return std::isnormal(rms) ? std::exp2(-std::round(std::log2(rms))) : 1;
}

void Scale(const Tensor& x, double gain) {
  VisitDType(x.dtype(), [&]<typename T> {
    for (T& element : x.elements<T>()) element = FromDouble<T>(ToDouble(element) * gain);
  });
}

}  // namespace

Tensor MakeUp(uint64_t seed, std::string_view name, DType dtype, const Shape& shape, Use use) {
  Random random(seed, name);
  Tensor tensor(dtype, shape);
  VisitDType(dtype, [&]<typename T> { Fill<T>(tensor, use, random); });
  return tensor;
}

void Calibrate(const reference::Job& job, const Roles& roles, std::set<size_t>& adjustable) {
  std::map<size_t, const Op*> first_users;
  std::map<const Op*, int> adjustments;
  const auto adjust = [&](const Op& op,
                          const Tensor& result) -> std::optional<reference::Rescaling> {
    const std::optional<Roles::Lever> lever = roles.LeverOf(op);
    if (!lever || !adjustable.contains(lever->weight)) return {};
    // A filter that layers share is set by the first of them.
    if (lever->is_own_filter && first_users.emplace(lever->weight, &op).first->second != &op)
      return {};
    int& count = adjustments[&op];
    const double gain = GainFor(result);
    // Attention scores only ever need taming: large ones make softmax one-hot.
    if (count >= kMaxAdjustments || gain == 1 || (!lever->is_own_filter && gain > 1)) {
      count = kMaxAdjustments;
      return {};
    }
    Scale(job.weights[lever->weight], gain);
    count += lever->is_own_filter ? 1 : kMaxAdjustments;
    if (!lever->is_own_filter) return {};
    return reference::Rescaling{lever->operand, gain};
  };
  reference::Native(job, adjust).Run();
  for (const auto& [weight, op] : first_users) adjustable.erase(weight);
}

}  // namespace difftest::harness
