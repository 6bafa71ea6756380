#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

namespace difftest::reference {

struct RegionNode;
struct Sum;
struct Unordered;

// A sum has two bounds. The typical one judges, with replay for the few elements outside it. The
// worst case is what is carried on wherever replay cannot follow.
enum class Tier : uint8_t { kTypical, kWorst };

// Where 2 to a whole number, or the logarithm of such a power, counts as exact to the op that
// scales or rounds by it. A kernel that missed there would build a wrong scale. Alone it may be an
// ulp off.
struct ExactPowers {
  at::Tensor where;
  bool are_logarithms;
};

// The true value of a tensor, and how far from it a right implementation can be. Its tensors are
// row-major and are never written; only their number of elements matters, not their shape.
struct Estimate {
  // In fp64 for floats, or in a large weight's own dtype. Undefined if LibTorch's result is exact.
  at::Tensor value;
  std::function<at::Tensor(Tier)> error = {};  // In fp64. Empty if there is none.
  std::function<double(int64_t)> replay = {};  // See Expectation::replay.
  std::shared_ptr<const Sum> sum = {};         // Set while further terms may join it.
  int products = 0;  // Convolutions and matrix products in series, since an exact value.
  int steps = 1;     // The ops that `error` and `replay` go through each time they are called.
  bool is_bounded = true;  // If not, it has no `error`.
  // `error` leaves out the rounding to the tensor's dtype, as it always does for f16 and bf16.
  bool is_unrounded = false;
  // How to compute it again from exact values. Without one, reruns take `value` as it is.
  std::shared_ptr<RegionNode> node = {};
  std::shared_ptr<const Unordered> unordered = {};
  std::optional<ExactPowers> exact_powers = {};
  at::Tensor lost_if_scaled = {};  // By an addition, if a later scale is applied to each addend.

  bool is_exact() const { return !value.defined(); }
};

// An error that has only one tier.
inline std::function<at::Tensor(Tier)> Fixed(const at::Tensor& error) {
  return [dense = error.contiguous()](Tier /*tier*/) { return dense; };
}

// What a tensor was made of, which tells how a GPU may multiply it or add it up.
enum class Origin : uint8_t {
  kOther,
  kScaledHalves,      // Values that f16 or TF32 has the digits for, times a scale.
  kProductsOfHalves,  // Those times others, element by element.
  kCodes,             // It holds float8 values, in whichever dtype.
  kScaledCodes,       // Those times a scale.
  kProductsOfCodes,
};

inline bool IsOfFloat8(Origin origin) { return origin >= Origin::kCodes; }

// A tensor as an op finds it.
struct Operand {
  at::Tensor native;
  Estimate estimate = {};
  double scale = 0;  // The largest scale that it was dequantized with, if it was.
  Origin origin = Origin::kOther;

  // These have the tensor's shape.
  at::Tensor Value() const {
    const at::Tensor value = Unwidened();
    return value.is_floating_point() ? value.to(at::kDouble) : value;
  }
  // The same, but left in its own dtype where that is exact.
  at::Tensor Unwidened() const {
    return estimate.is_exact() ? native : estimate.value.view(native.sizes());
  }
  at::Tensor Error(Tier tier = Tier::kWorst) const {
    return has_error() ? estimate.error(tier).view(native.sizes())
                       : native.new_zeros({}, at::kDouble).expand(native.sizes());
  }
  bool has_error() const { return static_cast<bool>(estimate.error); }
};

// A result whose order along an axis is open. What reads it has to allow for any, but it is itself
// judged as if it were sorted.
struct Unordered {
  Operand sorted;
  size_t axis;
};

}  // namespace difftest::reference
