#include "harness/data/make_up.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <type_traits>

#include "harness/data/random.h"

namespace difftest::harness {
namespace {

// Large enough that dropping a bias is plain, small enough not to drown the signal.
constexpr double kBiasDeviation = 0.2;
// A bias blurs the first measurement of a gain that is far off.
constexpr int kMaxAdjustments = 3;

template <typename T>
void FillFloats(const Tensor& tensor, Role role, Random& random) {
  const auto fill = [&](const auto& draw) {
    for (T& element : tensor.elements<T>()) element = static_cast<T>(draw());
  };
  if (role == Role::kScale || role == Role::kPositive)
    return fill([&] { return 0.5 + random.Uniform(); });
  double deviation = role == Role::kBias ? kBiasDeviation : 1;
  if (role == Role::kFilter && tensor.size() > 0 && !tensor.shape().empty()) {
    const int64_t fan_in = tensor.size() / tensor.shape()[0];
    deviation = 1 / std::sqrt(static_cast<double>(fan_in));
  }
  fill([&] { return random.Normal() * deviation; });
}

double RootMeanSquare(const Tensor& x) {
  double squares = 0;
  VisitDType(x.dtype(), [&]<typename T> {
    for (const T element : x.elements<T>())
      squares += static_cast<double>(element) * static_cast<double>(element);
  });
  return std::sqrt(squares / static_cast<double>(x.size()));
}

void Scale(const Tensor& x, double gain) {
  VisitDType(x.dtype(), [&]<typename T> {
    for (T& element : x.elements<T>())
      element = static_cast<T>(static_cast<double>(element) * gain);
  });
}

}  // namespace

Tensor MakeUp(uint64_t seed, std::string_view name, DType dtype, const Shape& shape, Use use) {
  Random random(seed, name);
  Tensor tensor(dtype, shape);
  VisitDType(dtype, [&]<typename T> {
    if constexpr (std::is_integral_v<T>) {
      // Where nothing is known, 0 and 1 are valid as a mask, an index and a label alike.
      const int64_t least = use.role == Role::kPositive ? 1 : 0;
      const int64_t limit = std::min<int64_t>(use.index_limit.value_or(2) - 1,
                                              std::numeric_limits<T>::max() - least) +
                            1;
      for (T& element : tensor.elements<T>()) element = static_cast<T>(least + random.Below(limit));
    } else {
      FillFloats<T>(tensor, use.role, random);
    }
  });
  return tensor;
}

void Calibrate(const reference::Job& job, const Roles& roles, std::set<size_t>& adjustable) {
  std::map<size_t, const Op*> first_users;
  std::map<const Op*, int> adjustments;
  const auto adjust = [&](const Op& op, const Tensor& result) {
    const std::optional<Roles::Lever> lever = roles.LeverOf(op);
    if (!lever || !adjustable.contains(lever->weight)) return false;
    // A filter that layers share is set by the first of them.
    if (lever->is_own_filter && first_users.emplace(lever->weight, &op).first->second != &op)
      return false;
    int& count = adjustments[&op];
    const double rms = RootMeanSquare(result);
    const double gain = std::isnormal(rms) ? std::exp2(-std::round(std::log2(rms))) : 1;
    // Attention scores only ever need taming: large ones make softmax one-hot.
    if (count >= kMaxAdjustments || gain == 1 || (!lever->is_own_filter && gain > 1)) {
      count = kMaxAdjustments;
      return false;
    }
    Scale(job.weights[lever->weight], gain);
    count += lever->is_own_filter ? 1 : kMaxAdjustments;
    return lever->is_own_filter;
  };
  reference::Native(job, adjust).Run();
  for (const auto& [weight, op] : first_users) adjustable.erase(weight);
}

}  // namespace difftest::harness
