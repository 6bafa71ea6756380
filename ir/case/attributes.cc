#include "ir/case/attributes.h"

#include <algorithm>
#include <array>

namespace difftest {

std::optional<Operand> AsMilAttribute(std::string_view name, const Tensor& x) {
  constexpr auto kData = std::to_array<std::string_view>(
      {"a", "b", "cond", "indices", "input", "start", "step", "values", "x", "y"});
  const bool is_factor = name.starts_with("scale_factor");
  if (!x.defined() || x.shape().size() > 1 || std::ranges::count(kData, name) > 0 ||
      (x.dtype() != DType::kI32 && x.dtype() != DType::kBool && !is_factor))
    return std::nullopt;
  if (IsFloat(x.dtype())) return x.At(0);
  Ints ints(x.size());
  for (int64_t i = 0; i < x.size(); ++i) ints[i] = static_cast<int64_t>(x.At(i));
  if (!x.shape().empty()) return ints;
  return x.dtype() == DType::kBool ? Operand(ints[0] != 0) : ints[0];
}

std::optional<Operand> AsOnnxAttribute(std::string_view op, std::string_view name,
                                       const Tensor& x) {
  constexpr auto kSizes =
      std::to_array<std::string_view>({"K", "axes", "axis", "ends", "k", "pads", "repeats", "shape",
                                       "sizes", "split", "starts", "steps"});
  if (!x.defined() || x.shape().size() > 1) return std::nullopt;
  if (name == "scales" && x.dtype() == DType::kF32 && x.size() > 0)
    return Reals(x.elements<float>().begin(), x.elements<float>().end());
  if (x.dtype() != DType::kI64 ||
      (std::ranges::count(kSizes, name) == 0 && (op != "onnx.ConstantOfShape" || name != "input")))
    return std::nullopt;
  const Ints ints(x.elements<int64_t>().begin(), x.elements<int64_t>().end());
  return x.shape().empty() ? Operand(ints[0]) : ints;
}

}  // namespace difftest
