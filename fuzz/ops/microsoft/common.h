#pragma once

#include "fuzz/ops/quantizer.h"
#include "fuzz/ops/windows.h"

namespace difftest::fuzz {

inline constexpr std::string_view kMicrosoftPrefix = "onnx.com.microsoft.";
inline constexpr std::array kOnlyF32 = {DType::kF32};
inline constexpr std::array kMostlyF32 = {DType::kF32, DType::kF32, DType::kF32, DType::kF16};

// Whole numbers, both ends included.
inline Tensor DrawWholes(Builder& b, DType dtype, const Shape& shape, int64_t least, int64_t most) {
  const Tensor x(dtype, shape);
  for (int64_t i = 0; i < x.size(); ++i) x.Set(i, static_cast<double>(b.Between(least, most)));
  return x;
}

inline Operand MaybeParameter(Builder& b, DType dtype, const Shape& shape) {
  return b.Flip() ? Operand() : b.Parameter(dtype, shape);
}

// The codes, a scale and a zero point.
inline std::vector<Operand> WithScale(Builder& b, Ref codes, const Shape& of_scale = {}) {
  const Quantizer q =
      DrawQuantizer(b, RangeOf(b.dtype(codes)), of_scale, DType::kF32, b.dtype(codes));
  return {codes, b.Constant(q.scales), b.Constant(q.zero_points)};
}

}  // namespace difftest::fuzz
