#include "fuzz/ops/float8.h"

#include <cmath>

#include "ir/random.h"

namespace difftest::fuzz {
namespace {

Tensor FillForCodes(DType dtype, const Shape& shape, const FloatFormat& format, uint64_t seed) {
  constexpr std::array kHalfSteps = {0, 1, 1, 1, -1, 2, 50};
  constexpr std::array kNudges = {0, 0, 0, 1, -1, 8, -8};
  Random random(seed, "");
  const auto pick = [&](const auto& list) { return list.at(random.Below(list.size())); };
  Tensor x(dtype, shape);
  for (int64_t i = 0; i < x.size(); ++i) {
    const double any =
        Decode(format, random.Below(1 << (format.exponent_bits + format.fraction_bits)));
    const double code = pick(std::array{any, any, any, format.largest(), format.least_positive()});
    const double size = code + format.HalfUlp(code) * pick(kHalfSteps);
    x.Set(i, size * (1 + 2 * UnitRoundoff(dtype) * pick(kNudges)) * pick(std::array{1, 1, -1}));
  }
  return x;
}

}  // namespace

Ref ToBeRounded(Builder& b, DTypes dtypes, const FloatFormat& format) {
  const Ref x = b.Self({dtypes});
  Variable& variable = b.result()[x];
  if (b.IsFresh(x) && variable.is_leaf() && IsFloat(variable.dtype) && b.Flip()) {
    variable.contents = FillForCodes(variable.dtype, variable.shape, format, b.Bits());
    variable.pattern = Pattern::kTies;
  }
  return x;
}

std::pair<Ref, DType> DrawCast(Builder& b, DTypes usual) {
  using namespace dtypes;
  static constexpr std::array kSmall = {kF8E4M3Fn, kF8E4M3Fnuz, kF8E5M2, kF8E5M2Fnuz, kF8E8M0};
  const DTypes small = DTypes(kSmall).first(b.op().starts_with("onnx") ? 4 : 5);
  if (!b.OneIn(4)) return {b.Self({usual}), b.Pick(usual)};
  if (b.Flip()) return {b.Self({small}), b.Pick(kFloats)};
  const DType dtype = b.Pick(small);
  return {ToBeRounded(b, kFloats, FormatOf(dtype)), dtype};
}

}  // namespace difftest::fuzz
