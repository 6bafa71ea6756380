#include "reference/bounds/sum.h"

#include <c10/core/DynamicCast.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>

#include "reference/bounds/elements.h"
#include "reference/bounds/rules.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// How many times the typical error a right implementation is allowed.
constexpr double kMargin = 8;
constexpr double kUsualShare = 0.3;

// The bound of one element, from its value y and its magnitude S.
class SumBound {
 public:
  SumBound(const Sum& sum, const Call& call) {
    const DType accumulator = AccumulatorOf(call);
    const double unit = std::max(call.unit(), UnitRoundoff(accumulator));
    const double tiny = std::max(call.tiny(), FormatOf(accumulator).least_positive());
    const bool is_scaled = sum.roundings > 1;
    per_term_ = unit * sum.roundings;
    per_addition_ = unit * std::max(sum.count - 1, 0.0);
    // A further rounding of every term moves the sum by no more than S, which is 2P at most.
    typical_ =
        kMargin * unit * std::sqrt((std::max(sum.count - 1, 1.0) + 4 * (sum.roundings - 1)) / 3);
    shared_ = unit * sum.shared;
    underflow_ = tiny * sum.count * (sum.roundings + 1) * (is_scaled ? sum.gain : 1);
    largest_ = RangeOf(accumulator).highest;
    if (is_scaled && sum.gain > largest_) largest_ = -1;  // A folded factor may overflow.
    exact_below_ = sum.is_whole ? 1 / unit : 0;
    // Folding may round a factor to 0, and so turn an infinity into NaN.
    for_special_ = is_scaled && sum.has_special_factor ? kInfinity : 0;
    if (!sum.truncation) return;
    const TensorCore& core = sum.truncation->core;
    worst_loss_ = sum.truncation->WorstShare(sum.count);
    scattered_loss_ = 2 * std::sqrt(sum.count) * PowerOfTwo(-core.aligned_bits);
    subnormal_terms_ = sum.truncation->subnormal_terms;
    exact_below_ =
        std::min(exact_below_, PowerOfTwo(std::min(core.aligned_bits, core.kept_bits) + 1));
  }

  // `replayed` is the largest error that a replay made; infinity gives the worst case.
  // `lost` is the same for a tensor core.
  double operator()(double y, double magnitude, double replayed, double lost) const {
    const bool is_special = !std::isfinite(y);
    const double size = is_special ? magnitude : std::max(magnitude, std::abs(y));
    const double partial =
        is_special ? size : size / 2 + std::abs(y) / 2;  // None, in any order, is larger.
    const double worst = per_term_ * size + per_addition_ * partial;
    const bool cannot_overflow = size + worst <= largest_;
    if (!cannot_overflow) return kInfinity;
    if (is_special) return for_special_;
    if (size < exact_below_) return 0;
    const double likely = std::max(typical_ * partial, kMargin * replayed);
    // Partial sums grow toward y, and lose half a step on average: a quarter of the worst case.
    const double usual_loss = kUsualShare * worst_loss_ * std::abs(y) + scattered_loss_ * partial;
    const double loss =
        std::min(worst_loss_ * (partial + subnormal_terms_), std::max(usual_loss, 2 * lost));
    return size == 0 ? 0 : std::min(worst, likely) + loss + shared_ * size + underflow_;
  }

 private:
  double per_term_;
  double per_addition_;
  double typical_;
  double shared_;
  double underflow_;
  double largest_;
  double exact_below_;
  double for_special_;
  double worst_loss_ = 0;
  double scattered_loss_ = 0;
  double subnormal_terms_ = 0;
};

template <typename T>
at::Tensor BoundEach(const SumBound& bound, const at::Tensor& value, const at::Tensor& magnitude,
                     double replayed) {
  return Generate(value,
                  [=, y = value.const_data_ptr<double>(), size = magnitude.const_data_ptr<T>()](
                      int64_t i) { return bound(y[i], size[i], replayed, replayed); });
}

// Gives the largest size, and whether an element is not finite. Sizes are ordered as their bits
// are, and compilers vectorize a maximum of integers.
template <typename T, typename Size>
std::pair<T, bool> WriteSizes(std::span<const T> values, Size* __restrict sizes) {
  using Bits = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  constexpr auto kInfinite = std::bit_cast<Bits>(std::numeric_limits<T>::infinity());
  Bits most = 0;
  Bits special = 0;
  const size_t count = values.size();
#pragma omp simd reduction(max : most) reduction(| : special)
  for (size_t i = 0; i < count; ++i) {
    const Bits bits = std::bit_cast<Bits>(values[i]) & std::numeric_limits<Bits>::max();
    const Bits size = bits < kInfinite ? bits : 0;
    special |= bits ^ size;
    most = size > most ? size : most;
    sizes[i] = static_cast<Size>(std::bit_cast<T>(size));
  }
  return {std::bit_cast<T>(most), special != 0};
}

at::Tensor Add(const at::Tensor& a, const at::Tensor& b) {
  if (a.defined() && b.defined()) return a + b;
  return a.defined() ? a : b;
}

}  // namespace

Magnitude::Magnitude(const Operand& x) {
  const auto measure = [&]<typename Size, typename T>(const at::Tensor& given) {
    constexpr int64_t kGrain = 1 << 16;
    // A transposed weight stays so: its order does not matter here.
    const at::Tensor values = given.is_non_overlapping_and_dense() ? given : given.contiguous();
    sizes = values.new_empty_strided(values.sizes(), values.strides(),
                                     c10::CppTypeToScalarType<Size>::value);
    std::mutex mutex;
    at::parallel_for(0, values.numel(), kGrain, [&](int64_t begin, int64_t end) {
      const std::span part(values.const_data_ptr<T>() + begin, end - begin);
      const auto [most, is_any_special] = WriteSizes(part, sizes.mutable_data_ptr<Size>() + begin);
      const bool are_whole =
          std::ranges::all_of(part, [](T y) { return std::isnan(y) || y == std::floor(y); });
      const std::scoped_lock lock(mutex);
      largest = std::max<double>(largest, most);
      has_special |= is_any_special;
      is_whole &= are_whole;
    });
  };
  const at::Tensor values = x.Unwidened();
  if (x.native.scalar_type() == at::kDouble) {
    measure.operator()<double, double>(values);
  } else if (values.scalar_type() == at::kDouble) {
    measure.operator()<float, double>(values);
  } else {
    measure.operator()<float, float>(values.to(at::kFloat));
  }
}

DType AccumulatorOf(const Call& call) {
  return call.working_type() == DType::kF32 ? call.profile().accumulator : call.working_type();
}

std::vector<double> ToVector(const at::Tensor& x) {
  const at::Tensor dense = x.to(at::kDouble).contiguous();
  return {dense.const_data_ptr<double>(), dense.const_data_ptr<double>() + dense.numel()};
}

double StoredAt(const at::Tensor& x, int64_t offset) {
  const auto* first = static_cast<const char*>(x.const_data_ptr());
  return c10::fetch_and_cast<double>(x.scalar_type(), first + offset * x.element_size());
}

double ElementAt(const at::Tensor& x, int64_t index) {
  return StoredAt(x, StorageIndex(x, index) - x.storage_offset());
}

bool Sum::IsOpen(const Operand& x, const at::Tensor& result) {
  const bool is_widened = result.scalar_type() != x.native.scalar_type() &&
                          result.element_size() >= x.native.element_size();
  return x.estimate.sum && x.native.numel() == result.numel() && !is_widened;
}

Sum Sum::Of(const Operand& x, const at::Tensor& like) {
  const at::IntArrayRef shape = like.sizes();
  if (IsOpen(x, like)) {
    Sum sum = *x.estimate.sum;
    sum.magnitude = sum.magnitude.reshape(shape);
    if (sum.carried.defined()) sum.carried = sum.carried.reshape(shape);
    return sum;
  }
  const at::Tensor term = x.Unwidened().expand(shape);
  const Magnitude magnitude(x);
  return {.magnitude = magnitude.sizes.expand(shape),
          .carried = x.has_error() ? x.Error().expand(shape) : at::Tensor(),
          .terms = [term](int64_t i) { return Terms{.main = {}, .addends = {ElementAt(term, i)}}; },
          .gain = std::max(magnitude.largest, 1.0),
          .is_whole = magnitude.is_whole};
}

Sum Sum::Scaled(const at::Tensor& factor) const {
  Sum result = *this;
  result.magnitude = magnitude * factor.abs().to(magnitude.scalar_type());
  result.roundings += 1;
  result.gain *= std::max(Magnitude({factor}).largest, 1.0);
  result.is_whole = false;
  result.has_whole_factors = false;
  result.by_matrices = nullptr;
  if (carried.defined()) result.carried = carried * factor.abs();
  if (!terms) return result;
  result.terms = [inner = terms, each = factor.expand(magnitude.sizes())](int64_t i) {
    return inner(i).Scaled(ElementAt(each, i));
  };
  return result;
}

Sum Sum::Plus(const Sum& other) const {
  Sum result = {
      .magnitude = magnitude + other.magnitude,
      .count = count + other.count,
      .roundings = std::max(roundings, other.roundings),
      .shared = std::max(shared, other.shared),
      .carried = Add(carried, other.carried),
      .gain = std::max(gain, other.gain),
      .is_whole = is_whole && other.is_whole && !carried.defined() && !other.carried.defined(),
      .has_special_factor = has_special_factor || other.has_special_factor,
      .truncation = truncation && !(other.truncation && other.truncation->core.is_short())
                        ? truncation
                        : other.truncation,
      .has_whole_factors = has_whole_factors || other.has_whole_factors,
      .may_be_split = may_be_split || other.may_be_split};
  if (!terms || !other.terms) return result;
  result.terms = [first = terms, second = other.terms](int64_t i) {
    return first(i).Plus(second(i));
  };
  return result;
}

Estimate Sum::Bound(const at::Tensor& value, const Call& call) const {
  auto open = std::make_shared<Sum>(*this);
  open->magnitude = magnitude.contiguous();
  open->is_whole &= !carried.defined();
  const SumBound bound(*open, call);
  const bool replays = terms && call.result().scalar_type() != at::kDouble;

  Estimate estimate = {.value = value, .sum = open};
  estimate.error = [=](Tier tier) {
    const double replayed = tier == Tier::kTypical && replays ? 0 : kInfinity;
    at::Tensor own = open->magnitude.scalar_type() == at::kFloat
                         ? BoundEach<float>(bound, value, open->magnitude, replayed)
                         : BoundEach<double>(bound, value, open->magnitude, replayed);
    if (!open->carried.defined()) return own;
    const at::Tensor brought =
        DenseLike(open->carried.expand_as(open->magnitude).reshape(own.sizes()), own);
    return Generate(own, [y = value.const_data_ptr<double>(), a = own.const_data_ptr<double>(),
                          b = brought.const_data_ptr<double>()](int64_t i) {
      return std::isfinite(b[i]) ? a[i] + (std::isfinite(y[i]) ? b[i] : 0) : kInfinity;
    });
  };
  if (replays) {
    // A sum that is broadcast, as a mean is, is asked for once by each element that reads it.
    estimate.replay = [=, accumulator = AccumulatorOf(call),
                       known = std::make_shared<std::unordered_map<int64_t, double>>()](int64_t i) {
      const auto [entry, is_new] = known->try_emplace(i);
      if (is_new) {
        const Terms own = open->terms(i);
        entry->second = bound(ElementAt(value, i), ElementAt(open->magnitude, i),
                              LargestReplayedError(own, accumulator),
                              open->truncation ? open->truncation->Replay(own) : 0) +
                        (open->carried.defined() ? ElementAt(open->carried, i) : 0);
      }
      return entry->second;
    };
  }
  return estimate;
}

Estimate BoundLinear(const Call& call, Sum sum, const std::vector<size_t>& data,
                     const Call::Replacements& fixed) {
  if (!call.result().is_floating_point()) return call.is_exact() ? Estimate() : Unbounded(call);
  Call::Replacements sizes = fixed;
  Call::Replacements errors = fixed;
  bool has_error = false;
  sum.is_whole = sum.shared == 0;
  for (const size_t i : data) {
    const Operand x = call.Promoted(i);
    const Magnitude magnitude(x);
    sizes[i] = magnitude.sizes;
    errors[i] = x.Error();
    has_error |= x.has_error();
    sum.gain = std::max(sum.gain, magnitude.largest);
    sum.is_whole &= magnitude.is_whole;
  }
  sum.magnitude = call.Run(sizes).abs();
  // The sum may come before the division.
  if (sum.shared > 0 && sum.gain * sum.count > call.largest())
    sum.magnitude = sum.magnitude.where(sum.magnitude * sum.count < call.largest(), HUGE_VAL);
  if (has_error) {
    const at::Tensor brought = call.Run(errors).abs();
    sum.carried = sum.carried.defined() ? sum.carried + brought : brought;
  }
  return sum.Bound(call.Oracle(), call);
}

}  // namespace difftest::reference
