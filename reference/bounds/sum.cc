#include "reference/bounds/sum.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>

#include "reference/bounds/elements.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// How many times the typical error a right implementation is allowed.
constexpr double kMargin = 8;

// The bound of one element, from its value y and its magnitude S.
class SumBound {
 public:
  SumBound(const Sum& sum, const Call& call)
      : per_term_(call.unit() * sum.roundings),
        per_addition_(call.unit() * std::max(sum.count - 1, 0.0)),
        // A further rounding of every term moves the sum by no more than S, which is 2P at most.
        typical_(kMargin * call.unit() *
                 std::sqrt((std::max(sum.count - 1, 1.0) + 4 * (sum.roundings - 1)) / 3)),
        shared_(call.unit() * sum.shared),
        underflow_(call.tiny() * sum.count * (sum.roundings + 1)) {}

  // `replayed` is the largest error that a replay made; infinity gives the worst case.
  double operator()(double y, double magnitude, double replayed) const {
    if (!std::isfinite(y)) return 0;
    const double size = std::max(magnitude, std::abs(y));
    const double partial = (size + std::abs(y)) / 2;  // No partial sum, in any order, is larger.
    const double worst = per_term_ * size + per_addition_ * partial;
    const double likely = std::max(typical_ * partial, kMargin * replayed);
    return size == 0 ? 0 : std::min(worst, likely) + shared_ * size + underflow_;
  }

 private:
  double per_term_;
  double per_addition_;
  double typical_;
  double shared_;
  double underflow_;
};

template <typename T>
at::Tensor BoundEach(const SumBound& bound, const at::Tensor& value, const at::Tensor& magnitude,
                     double replayed) {
  return Generate(value,
                  [=, y = value.const_data_ptr<double>(), size = magnitude.const_data_ptr<T>()](
                      int64_t i) { return bound(y[i], size[i], replayed); });
}

at::Tensor Add(const at::Tensor& a, const at::Tensor& b) {
  if (a.defined() && b.defined()) return a + b;
  return a.defined() ? a : b;
}

}  // namespace

at::Tensor Magnitude(const Operand& x) {
  const at::ScalarType precision = x.native.scalar_type() == at::kDouble ? at::kDouble : at::kFloat;
  return x.Unwidened().to(precision).abs();
}

std::vector<double> ToVector(const at::Tensor& x) {
  const at::Tensor dense = x.to(at::kDouble).contiguous();
  return {dense.const_data_ptr<double>(), dense.const_data_ptr<double>() + dense.numel()};
}

double ElementAt(const at::Tensor& x, int64_t index) {
  return x.as_strided({}, {}, StorageIndex(x, index)).item<double>();
}

Sum Sum::Of(const Operand& x, const at::Tensor& like) {
  const at::IntArrayRef shape = like.sizes();
  if (x.estimate.sum && x.native.numel() == like.numel()) {
    Sum sum = *x.estimate.sum;
    sum.magnitude = sum.magnitude.reshape(shape);
    if (sum.carried.defined()) sum.carried = sum.carried.reshape(shape);
    return sum;
  }
  const at::Tensor term = x.Unwidened().expand(shape);
  return {
      .magnitude = Magnitude(x).expand(shape),
      .carried = x.has_error() ? x.Error().expand(shape) : at::Tensor(),
      .terms = [term](int64_t i) { return Terms{.main = {}, .addends = {ElementAt(term, i)}}; }};
}

Sum Sum::Scaled(const at::Tensor& factor) const {
  Sum result = *this;
  result.magnitude = magnitude * factor.abs().to(magnitude.scalar_type());
  result.roundings += 1;
  if (carried.defined()) result.carried = carried * factor.abs();
  if (!terms) return result;
  result.terms = [inner = terms, each = factor.expand(magnitude.sizes())](int64_t i) {
    return inner(i).Scaled(ElementAt(each, i));
  };
  return result;
}

Sum Sum::Plus(const Sum& other) const {
  Sum result = {.magnitude = magnitude + other.magnitude,
                .count = count + other.count,
                .roundings = std::max(roundings, other.roundings),
                .shared = std::max(shared, other.shared),
                .carried = Add(carried, other.carried)};
  if (!terms || !other.terms) return result;
  result.terms = [first = terms, second = other.terms](int64_t i) {
    return first(i).Plus(second(i));
  };
  return result;
}

Estimate Sum::Bound(const at::Tensor& value, const Call& call) const {
  auto open = std::make_shared<Sum>(*this);
  open->magnitude = magnitude.contiguous();
  const SumBound bound(*this, call);
  const bool replays = terms && call.result().scalar_type() != at::kDouble;

  Estimate estimate = {.value = value, .sum = open};
  estimate.error = [=](Tier tier) {
    const double replayed = tier == Tier::kTypical && replays ? 0 : kInfinity;
    at::Tensor own = open->magnitude.scalar_type() == at::kFloat
                         ? BoundEach<float>(bound, value, open->magnitude, replayed)
                         : BoundEach<double>(bound, value, open->magnitude, replayed);
    if (!open->carried.defined()) return own;
    return own.add_(open->carried.nan_to_num(kInfinity, kInfinity))
        .masked_fill_(value.isfinite().logical_not(), 0);
  };
  if (replays) {
    estimate.replay = [=](int64_t i) {
      return bound(ElementAt(value, i), ElementAt(open->magnitude, i),
                   LargestReplayedError(open->terms(i))) +
             (open->carried.defined() ? ElementAt(open->carried, i) : 0);
    };
  }
  return estimate;
}

}  // namespace difftest::reference
