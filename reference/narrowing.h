#pragma once

#include <functional>
#include <optional>
#include <string>

#include "reference/reference.h"

// Runs on LibTorch in which each op loses precision or not, as the caller chooses.
namespace difftest::reference {

// What is done to an op.
struct Narrowing {
  std::optional<DType> half = {};  // Its float operands and results are rounded to this.
  bool spares_codes = false;       // If it quantizes, it neither rounds nor clips.
};

// A tensor that an op has computed.
struct ComputedTensor {
  const Op* op;
  size_t number;  // Of the op, among the operators of all functions, in source order.
  std::string key;
  Tensor value;
  // These two are for an op that quantizes.
  std::optional<double> clipped = {};  // The share of its elements.
  double zero_point = 0;               // Their mean.
};

// Whether sizes come from that named operand, so that rounding it would change a shape.
bool GivesSizes(const Op& op, size_t operand);

// `narrowing_of` takes an op's number. Declared types are not checked.
Outputs RunNarrowed(const Job& job, const std::function<Narrowing(size_t)>& narrowing_of,
                    const std::function<void(const ComputedTensor&)>& see = {});

}  // namespace difftest::reference
