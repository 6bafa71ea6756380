#pragma once

#include <functional>
#include <optional>

#include "reference/bounds/call.h"
#include "reference/bounds/matrices.h"
#include "reference/bounds/replay.h"
#include "reference/bounds/truncation.h"

namespace difftest::reference {

// The places of a product's operands. It is linear in each of the two, plus the bias.
struct Factors {
  size_t a = 0;
  size_t b = 1;
  std::optional<size_t> bias = {};
  bool is_convolution = false;
};

// Each element of a tensor as a sum of terms. It stays open while it is not observed, since an
// engine may fold a scale into the terms, or start its accumulator from what is added later.
struct Sum {
  at::Tensor magnitude;     // S, the sum of the terms' absolute values. It needs few digits.
  double count = 1;         // K, the number of terms.
  double roundings = 1;     // How often each term may be rounded before it is added.
  double shared = 0;        // Roundings of a factor that all terms share, which do not average out.
  at::Tensor carried = {};  // Error that the operands brought, in fp64. Undefined if none.
  std::function<Terms(int64_t)> terms = {};  // If empty, only the worst case is used.
  // The most that anything is multiplied by after a rounding that may have underflowed, if a scale
  // is folded into either factor or applied last. At least 1.
  double gain = 1;
  bool is_whole = false;                // Every term is a whole number, and nothing has scaled it.
  bool has_special_factor = false;      // An infinity or a NaN is multiplied in some term.
  bool is_running = false;              // Each element goes on from its neighbour, and its error.
  std::optional<Factors> factors = {};  // Of the call that began it, if that is a product.
  std::optional<Truncation> truncation = {};  // If it may be added up on a tensor core.
  ByMatrices by_matrices = {};                // If it is a product's terms and its bias, unchanged.
  at::Tensor start = {};  // The size of the bias of the call that began it, if any. It broadcasts.
  bool has_whole_factors = false;  // It has the terms of a product of whole numbers.
  bool may_be_split = false;  // It has a product's terms, and no parts have been allowed for yet.

  // Whether the operand is a sum that an op with this result may go on with. One in a wider dtype
  // may not, since it would count the earlier roundings at its own, finer unit.
  static bool IsOpen(const Operand& x, const at::Tensor& result);

  // The operand's own sum if it has one, else the operand as a single term. In `like`'s shape.
  static Sum Of(const Operand& x, const at::Tensor& like);

  // Multiplies every term by `factor`, an fp64 tensor that broadcasts.
  Sum Scaled(const at::Tensor& factor) const;
  Sum Plus(const Sum& other) const;

  // `value` is the true result.
  Estimate Bound(const at::Tensor& value, const Call& call) const;
};

// |x| in the precision that Sum::magnitude is kept in. An infinity or a NaN counts as 0, so that
// the magnitude tells whether the other terms can overflow.
struct Magnitude {
  explicit Magnitude(const Operand& x);

  at::Tensor sizes;
  double largest = 0;
  bool is_whole = true;
  bool has_special = false;
};

// A mean may multiply by a rounded reciprocal, or divide by one side of its window at a time.
inline constexpr double kDivisionRoundings = 2;

// An op that adds up `sum.count` elements of the `data` operands. With the `fixed` operands in
// place of its own, their weights have one sign.
Estimate BoundLinear(const Call& call, Sum sum, const std::vector<size_t>& data = {0},
                     const Call::Replacements& fixed = {});

DType AccumulatorOf(const Call& call);

std::vector<double> ToVector(const at::Tensor& x);

// The element at a row-major index, without making `x` dense.
double ElementAt(const at::Tensor& x, int64_t index);
// `offset` is from its first element, in the units of its strides.
double StoredAt(const at::Tensor& x, int64_t offset);

}  // namespace difftest::reference
