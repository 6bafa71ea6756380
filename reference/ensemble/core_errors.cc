#include "reference/ensemble/core_errors.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/op_name.h"
#include "reference/bounds/elements.h"
#include "reference/bounds/likely.h"
#include "reference/bounds/trades.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference {
namespace {

// On average a value's binade is 0.72 of it, and cutting it off loses half a step.
constexpr double kMeanLoss = 0.36;
constexpr double kRmsLoss = 0.42;
// A sum that is this many times √Σt² is no random walk: its terms lean to one sign.
constexpr double kFurthestWalk = 7;

at::Tensor Flat(const at::Tensor& x) { return x.to(at::kDouble).flatten().nan_to_num(0, 0, 0); }

// The mean square of how far the partial sums stray from the straight way to the result.
double DetourOf(const std::vector<double>& terms) {
  const auto count = static_cast<double>(terms.size());
  const double mean = std::reduce(terms.begin(), terms.end()) / count;
  double detour = 0;
  for (double off = 0; const double term : terms) {
    off += term - mean;
    detour += off * off / count;
  }
  return detour;
}

// How far each element's partial sums wander, told from its magnitude and from the terms of a few.
struct Walks {
  at::Tensor sizes = {};    // √Σt², or more
  bool are_sorted = false;  // if they rise and fall as no chance would.
};

Walks WalksOf(const Sum& sum, const std::vector<int64_t>& samples) {
  constexpr double kMostDetour = 1.7;  // Over Σt², which is ten times what is usual.
  double unevenness = 2.5;             // K·Σt² / S², for products of normal factors.
  Walks walks;
  for (const int64_t i : sum.terms ? samples : std::vector<int64_t>()) {
    const std::vector<double> terms = sum.terms(i).main;
    const double squares = std::inner_product(terms.begin(), terms.end(), terms.begin(), 0.0);
    const double detour = DetourOf(terms);
    const bool is_sorted = detour > kMostDetour * squares;
    const double own =
        sum.count * (is_sorted ? 4 * detour : squares) / std::pow(ElementAt(sum.magnitude, i), 2);
    if (std::isfinite(own)) unevenness = std::max(unevenness, own);
    walks.are_sorted |= is_sorted;
  }
  walks.sizes = Flat(sum.magnitude) * std::sqrt(unevenness / sum.count);
  return walks;
}

// Each term loses toward zero, however small it is. So it is their number that has to balance: in
// each element, and more closely in all together.
bool AreSignsUneven(const Sum& sum) {
  constexpr double kMostOnAverage = 0.15;
  const at::Tensor excess = sum.by_matrices([](const at::Tensor& a, const at::Tensor& b) {
                                 return a.sign().to(at::kFloat).mm(b.sign().to(at::kFloat));
                               })
                                .nan_to_num(0) /
                            std::sqrt(sum.count);
  return excess.abs().max().item<double>() > kFurthestWalk ||
         std::abs(excess.mean().item<double>()) > kMostOnAverage;
}

// The RMS of the partial sums, which grow toward `y` and wander.
at::Tensor PartialSums(const at::Tensor& y, const at::Tensor& walks) {
  return (y.square() / 3 + walks.square() / 2).sqrt();
}

// The share of the partial sums that is cut off after the blocks. A sum with no more bits than are
// kept loses only where it grows past a power of two.
double DriftOf(const TensorCore& core, double count) {
  const double spare_bits = 1 - PowerOfTwo(core.kept_bits - core.aligned_bits);
  return kMeanLoss * PowerOfTwo(-core.kept_bits) * std::max(count / core.block * spare_bits, 2.0);
}

// Of terms with mixed signs. Each is cut toward zero, which scatters; so is each block's sum, which
// follows the partial sums. Both make the result a little smaller.
CoreErrors OfRandomWalk(const TensorCore& core, double count, const at::Tensor& y,
                        const at::Tensor& walks) {
  const double aligned = PowerOfTwo(-core.aligned_bits) * std::sqrt(count);
  const double drift = DriftOf(core, count);
  const at::Tensor size = y.abs().minimum(walks * (kFurthestWalk / 2));
  const at::Tensor shrinking = size * (drift / 2 + kMeanLoss * aligned / 2);
  const at::Tensor scatter = (PartialSums(size, walks) * (kRmsLoss * aligned)).square() +
                             (walks * drift).square() / 12 + shrinking.square();
  return {scatter.sqrt(), shrinking / 3};
}

// By the model, for every element.
at::Tensor LossOf(const Sum& sum, const TensorCore& core, bool is_backward) {
  return Flat(sum.by_matrices([&](const at::Tensor& a, const at::Tensor& b) {
    const at::Tensor left = (is_backward ? a.flip(1) : a).contiguous();
    const at::Tensor right = (is_backward ? b.flip(0) : b).contiguous();
    const auto all = [](const at::Tensor& x) { return std::span(x.data_ptr<double>(), x.numel()); };
    const at::Tensor sums = a.new_zeros({a.size(0), b.size(1)});
    MultiplyAndAdd(core, {all(left), all(right), a.size(1)}, all(sums));
    return sums - left.mm(right);
  }));
}

// Of terms that lean to one sign, whose losses add up.
void AddLosses(const Sum& sum, const Truncation& truncation, const at::Tensor& y,
               const at::Tensor& walks, CoreErrors& errors) {
  const int64_t span = truncation.core.span;
  if (!sum.by_matrices) {
    const double terms = span > 0 ? std::min(sum.count, static_cast<double>(span)) : sum.count;
    errors.losses.truncated = y * (-truncation.WorstShare(terms) / 2);
    return;
  }
  // Another scale moves the binades, and so the steps.
  const double margin = truncation.is_scaled ? 1.3 : 1.02;
  const at::Tensor forward = LossOf(sum, truncation.core, false);
  if (span > 0) {
    errors.losses = {forward * margin, LossOf(sum, truncation.core.WithSpan(0), false)};
    // Where the loss tells a promoted sum from one that is not, the noise need not serve both.
    const double share = std::min(static_cast<double>(span) / sum.count, 1.0);
    const double steps =
        kRmsLoss * PowerOfTwo(-truncation.core.aligned_bits) * std::sqrt(sum.count);
    const at::Tensor promoted = PartialSums(y * share, walks * std::sqrt(share)) * steps;
    const at::Tensor leans = y.abs() > walks * kFurthestWalk;
    errors.scatter = promoted.where(leans, errors.scatter);
    errors.lean.masked_fill_(leans, 0);
    return;
  }
  const at::Tensor backward = LossOf(sum, truncation.core, true);
  errors.losses.truncated = forward.where(forward.abs() > backward.abs(), backward) * margin;
  // The order decides which way these go.
  const at::Tensor other_way =
      forward.abs().minimum(backward.abs()).where(forward * backward < 0, 0);
  errors.scatter += other_way;
  errors.lean += other_way;
}

at::Tensor ErrorOfNarrowParts(const Call& call, const Estimate& estimate) {
  const auto has_parts = [](const Operand& x) {
    return x.estimate.sum && x.estimate.sum->may_be_split;
  };
  if (estimate.sum->may_be_split || !(call.Is(Trait::kProduct) || call.Any(has_parts))) return {};
  const Sum& sum = *estimate.sum;
  const double roundings = RoundingsOfParts(call, sum);
  if (roundings == 0) return {};
  const at::Tensor walks =
      WalksOf(sum, SampledElements(call.result().sizes(), sum.magnitude)).sizes;
  const double unit = UnitRoundoff(DTypeOf(call.result()).value_or(DType::kF32));
  return PartialSums(Flat(estimate.value), walks) * (kRmsLoss * unit * std::sqrt(roundings));
}

// Whether all that the core loses would vanish in the rounding of the store.
bool IsNegligible(const Call& call, const Truncation& truncation, double count) {
  const DType dtype = DTypeOf(call.result()).value_or(DType::kF32);
  return IsHalf(dtype) && truncation.WorstShare(count) < UnitRoundoff(dtype) / 4;
}

// What a core may start from, in place of adding it last; and how many terms it then adds.
std::pair<at::Tensor, double> StartOf(const Call& call, const Sum& sum, const TensorCore& core) {
  if (call.Is(Trait::kProduct)) return {sum.start, sum.count};
  if (StemOf(call.name()) != "add" && StemOf(call.name()) != "sub") return {};
  const Operand a = call.At(0);
  const Operand b = call.At(1);
  const auto is_product = [](const Operand& x) {
    return x.estimate.sum && x.estimate.sum->truncation;
  };
  if (!is_product(a) || !is_product(b)) return {(is_product(a) ? b : a).Value().abs(), sum.count};
  if (core.span > 0) return {};
  // The reference adds up chunks. With this count, their errors come to those of one long sum.
  const double chunk = std::min(a.estimate.sum->count, b.estimate.sum->count);
  return {a.Value().abs().maximum(b.Value().abs()), std::sqrt(chunk * sum.count)};
}

// Every term and every block is then cut off at the start's size.
at::Tensor ErrorOfStart(const Call& call, const Sum& sum) {
  if (!sum.truncation || IsNegligible(call, *sum.truncation, sum.count)) return {};
  const TensorCore& core = sum.truncation->core;
  const auto [start, added] = StartOf(call, sum, core);
  if (!start.defined()) return {};
  double imbalance = sum.terms ? 0 : 1;  // Of the terms' signs.
  for (const int64_t i :
       sum.terms ? SampledElements(call.result().sizes(), sum.magnitude) : std::vector<int64_t>()) {
    const std::vector<double> terms = sum.terms(i).main;
    const auto positive = std::ranges::count_if(terms, [](double t) { return t > 0; });
    const auto negative = std::ranges::count_if(terms, [](double t) { return t < 0; });
    imbalance = std::max(imbalance, static_cast<double>(std::abs(positive - negative)) / sum.count);
  }
  const double count = core.span > 0 ? std::min(added, static_cast<double>(core.span)) : added;
  const double share = DriftOf(core, count) + kMeanLoss * PowerOfTwo(-core.aligned_bits) *
                                                  std::max(count * imbalance, std::sqrt(count));
  return Flat(start.expand(call.result().sizes())) * share;
}

}  // namespace

CoreErrors ErrorsOnCore(const Call& call, const Estimate& own, const Truncation& truncation) {
  const Sum& sum = *own.sum;
  const at::Tensor y = Flat(own.value);
  const TensorCore& core = truncation.core;
  if (IsNegligible(call, truncation, sum.count)) return {};
  const std::vector<int64_t> samples = SampledElements(call.result().sizes(), sum.magnitude);
  const auto [walks, are_sorted] = WalksOf(sum, samples);
  CoreErrors errors = OfRandomWalk(core, sum.count, y, walks);
  if (are_sorted || y.abs().gt(walks * kFurthestWalk).any().item<bool>() ||
      (sum.by_matrices && AreSignsUneven(sum)))
    AddLosses(sum, truncation, y, walks, errors);
  return errors;
}

CoreErrors ErrorsOfOpenSum(const Call& call, const Estimate& estimate) {
  if (!estimate.sum) return {};
  const at::Tensor parts = ErrorOfNarrowParts(call, estimate);
  const at::Tensor start = ErrorOfStart(call, *estimate.sum);
  if (!start.defined()) return {parts};
  return {parts.defined() ? parts.hypot(start) : start, start / 3};
}

}  // namespace difftest::reference
