// Each row or channel of the result has a factor or an offset of its own.

#include <algorithm>

#include "harness/explain/regions/mistakes.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// One number for each index of `slices`, which broadcasts, by least squares.
Tensor FitEachSlice(const Example& example, const Shape& slices, bool is_factor) {
  const Shape& shape = example.observed.shape();
  const int64_t count = ElementCount(slices);
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis > 0 && slices[axis - 1] == 1; --axis)
    stride *= shape[axis - 1];
  std::vector<double> products(count);
  std::vector<double> squares(count);
  for (int64_t i = 0; i < example.observed.size(); ++i) {
    const double basis = is_factor ? example.oracle.At(i) : 1;
    const double error = example.observed.At(i) - example.oracle.At(i);
    if (!std::isfinite(error)) continue;
    products[i / stride % count] += error * basis;
    squares[i / stride % count] += basis * basis;
  }
  const Tensor numbers(example.observed.dtype() == DType::kF64 ? DType::kF64 : DType::kF32, slices);
  for (int64_t i = 0; i < count; ++i)
    numbers.Set(i, (is_factor ? 1 : 0) + (squares[i] > 0 ? products[i] / squares[i] : 0));
  return numbers;
}

}  // namespace

std::vector<Mistake> MistakesOfEachSlice(const Region& region, const Example& example) {
  constexpr int64_t kFewestInASlice = 8;
  const Shape& shape = example.observed.shape();
  if (shape.size() < 2 || !IsFloat(example.observed.dtype())) return {};
  std::vector<std::pair<std::string, Shape>> ways;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis == 0 && shape.size() == 2) continue;
    Shape slices(shape.size(), 1);
    slices[axis] = shape[axis];
    ways.emplace_back(Format("each index of axis {}", axis), slices);
  }
  ways.emplace_back("each row", shape).second.back() = 1;

  std::vector<Mistake> mistakes;
  for (const auto& [each, slices] : ways) {
    const int64_t count = ElementCount(slices);
    if (count == 1 || count * kFewestInASlice > example.observed.size()) continue;
    for (const bool is_factor : {true, false}) {
      const Tensor numbers = FitEachSlice(example, slices, is_factor);
      double least = HUGE_VAL;
      double most = -HUGE_VAL;
      for (int64_t i = 0; i < count; ++i)
        std::tie(least, most) =
            std::pair(std::min(least, numbers.At(i)), std::max(most, numbers.At(i)));
      const std::string text =
          Format("{} is {} of its own, from {:.6g} to {:.6g}", each,
                 is_factor ? "scaled by a factor" : "off by a constant", least, most);
      const Change change = [=](Editor& e, Ref y) {
        return e.Cast(e(is_factor ? "mul.Tensor" : "add.Tensor", {y, e.Constant(numbers)}),
                      e.DTypeOf(y));
      };
      mistakes.push_back({{"", std::nullopt, each},
                          is_factor ? "factor" : "offset",
                          Rarity::kFarFetched,
                          {},
                          [=](double) { return std::string(text); },
                          [=, y = region.result](double) { return Changes{{y, change}}; }});
    }
  }
  return mistakes;
}

}  // namespace difftest::harness
