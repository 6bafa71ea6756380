#pragma once

#include <optional>
#include <string>

#include "ir/tensor.h"

namespace difftest {

// A declared type. Declarations are often vague, so every part of a tensor's type is optional.
struct Type {
  enum class Kind : uint8_t { kTensor, kInt, kFloat, kBool, kList, kTuple, kOther };

  Kind kind = Kind::kOther;
  std::optional<Shape> shape = {};  // May hold kDynamic.
  std::optional<DType> dtype = {};  // Empty too for element types that have no DType.
  bool is_mutable = false;          // A tensor that can be written in place.
  std::string text = {};            // The type in today's syntax, and so its identity.

  bool is_tensor() const { return kind == Kind::kTensor; }

  // Whether a tensor of this dtype and shape is of this type.
  bool Admits(std::optional<DType> actual_dtype, const Shape& actual_shape) const;
};

}  // namespace difftest
