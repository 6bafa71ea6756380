#pragma once

#include <optional>

#include "reference/bounds/call.h"
#include "reference/bounds/replay.h"
#include "reference/tensor_core.h"

namespace difftest::reference {

// What a sum may lose on a tensor core.
struct Truncation {
  TensorCore core;
  bool is_scaled = false;  // The kernel adds up other numbers, whose binades are not known.
  double subnormal_terms =
      0;  // A product with a subnormal factor may be aligned as one this large.

  // Empty if the profile has no GPU, or that would multiply such operands on its plain cores.
  static std::optional<Truncation> OfProduct(const Call& call, const Operand& a, const Operand& b,
                                             Profile::Inputs inputs);
  // For a sum along an axis, which may be that of a product that is written out.
  static std::optional<Truncation> OfReduction(const Call& call, const Operand& terms);

  // The share of its largest partial sum that a sum of so many terms loses at worst.
  double WorstShare(double count) const;
  // The model's error in adding the terms forward or backward, with no promotion, whichever is
  // larger.
  double Replay(const Terms& terms) const;
};

// Whether a kernel may give it to a tensor core unrounded. A reference often widens and scales it
// first.
bool FitsTensorCore(const Operand& x);

}  // namespace difftest::reference
