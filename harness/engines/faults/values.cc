// Faults in what an op makes of particular values and dtypes.

#include <cfloat>
#include <cmath>

#include "fuzz/data.h"
#include "harness/engines/faults/fault.h"

namespace difftest::harness::faults {
namespace {

// For an op whose result has its first operand's shape: `change(x, y)` of each element.
Strike OnElements(const std::function<double(double, double)>& change, int64_t least = 1) {
  return [=](const Site& s) -> Wrong {
    if (s.x().shape() != s.y().shape() || s.y().size() < least) return {};
    return Mapped(s.y(), [&, x = s.x()](int64_t i, double y) { return change(x.At(i), y); });
  };
}

Wrong OnlyAFirstNanIsKept(const Site& s) {
  if (s.y().size() != 1) return {};
  return s.WithMapped("self",
                      [](int64_t i, double x) { return i > 0 && std::isnan(x) ? -HUGE_VAL : x; });
}

Wrong SecondNanIsDropped(const Site& s) {
  return s.WithMapped("other", [](int64_t, double x) { return std::isnan(x) ? -HUGE_VAL : x; });
}

// For a binary op whose two operands are alike: `change(a, b, y)` of each element.
Strike OnPairs(std::string_view second, DType dtype,
               const std::function<double(double, double, double)>& change) {
  return [=](const Site& s) -> Wrong {
    const Tensor a = s.x();
    if (a.dtype() != dtype) return {};
    const Tensor b = s[second];
    if (Describe(b) != Describe(a) || s.Number("alpha", 1) != 1) return {};
    return Mapped(s.y(), [&](int64_t i, double y) { return change(a.At(i), b.At(i), y); });
  };
}

Wrong ByteSignExtended(const Site& s) {
  const Tensor other = s["other"];
  if (other.dtype() != DType::kU8 || SizeOf(s.x().dtype()) == 1) return {};
  return s.With({{"other", Mapped(fuzz::Converted(other, DType::kI16),
                                  [](int64_t, double x) { return x < 128 ? x : x - 256; })}});
}

Wrong ComparedAsFloats(const Site& s) {
  if (IsFloat(s.x().dtype()) || IsFloat(s["other"].dtype())) return {};
  return s.With({{"self", fuzz::Converted(s.x(), DType::kF32)},
                 {"other", fuzz::Converted(s["other"], DType::kF32)}});
}

Wrong ScalarTensorPromotes(const Site& s) {
  const bool is_scalar = s["other"].shape().empty() && s["other"].dtype() == DType::kF32;
  return is_scalar && IsHalf(s.y().dtype()) ? fuzz::Converted(s.y(), DType::kF32) : Wrong();
}

}  // namespace

Faults SpecialValues() {
  return {
      {"silu-infinity",
       "+inf gives NaN, except in a tensor of one element",
       {"aten.silu", "mil.silu"},
       OnElements([](double x, double y) { return x == HUGE_VAL ? NAN : y; }, 2)},
      {"amax-late-nan",
       "a NaN is kept only if it stands first",
       {"aten.amax"},
       OnlyAFirstNanIsKept},
      {"softmax-without-maximum",
       "the maximum is not subtracted, so values above 88.7 overflow",
       {"aten._softmax", "aten.softmax.int"},
       OnElements([](double x, double y) { return x > 88.73 ? NAN : y; })},
      {"relu-drops-nan", "NaN becomes 0", {"aten.relu"}, OnElements([](double x, double y) {
         return std::isnan(x) ? 0 : y;
       })},
      {"maximum-drops-second-nan",
       "a NaN in the second operand loses",
       {"aten.maximum", "aten.max.other"},
       SecondNanIsDropped},
      {"tanh-overflows",
       "exp(2x) overflows above 44.4, and inf / inf is NaN",
       {"aten.tanh"},
       OnElements([](double x, double y) { return x > 44.37 ? NAN : y; })},
      {"mul-flushes-denormals",
       "a denormal product becomes 0, and no profile says so",
       {"aten.mul.Tensor"},
       OnPairs("other", DType::kF32,
               [](double, double, double y) { return std::abs(y) < FLT_MIN ? 0 : y; })},
  };
}

Faults DTypeSemantics() {
  return {
      {"add-int8-saturates",
       "int8 saturates in place of wrapping",
       {"aten.add.Tensor"},
       OnPairs("other", DType::kI8, [](double a, double b, double) { return a + b; })},
      {"uint8-sign-extended",
       "a uint8 operand is widened with a sign",
       {"aten.add.Tensor", "aten.sub.Tensor"},
       ByteSignExtended},
      {"floor-div-rounds-in-half",
       "the quotient is rounded to f16 before it is floored",
       {"mil.floor_div"},
       OnPairs("y", DType::kF16,
               [](double a, double b, double) { return std::floor(RoundTo(DType::kF16, a / b)); })},
      {"floor-div-truncates",
       "a negative integer quotient is rounded toward zero",
       {"mil.floor_div"},
       OnPairs("y", DType::kI32,
               [](double a, double b, double y) { return b == 0 ? y : std::trunc(a / b); })},
      {"integers-compared-as-floats",
       "integers above 2^24 are compared through f32",
       {"aten.eq.Tensor", "aten.ne.Tensor", "aten.lt.Tensor", "aten.le.Tensor", "aten.gt.Tensor",
        "aten.ge.Tensor"},
       ComparedAsFloats},
      {"scalar-tensor-promotes",
       "an f32 tensor of rank 0 makes a half product f32",
       {"aten.mul.Tensor", "aten.add.Tensor"},
       ScalarTensorPromotes},
  };
}

}  // namespace difftest::harness::faults
