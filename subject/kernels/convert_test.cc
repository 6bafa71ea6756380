#include <cmath>

#include "subject/testing.h"

namespace difftest::subject {
namespace {

using test::Builder;

constexpr int kToF32 = 6;

class Conversions : public test::OnEveryTarget {
 protected:
  static Tensor Cast(const Tensor& x, int scalar_type) {
    Builder b;
    return Run(b, b("_to_copy", {b.Input(x), scalar_type}));
  }

  static void ExpectSame(const Tensor& actual, const Tensor& expected, const Tensor& from) {
    for (int64_t i = 0; i < actual.size(); ++i) {
      if (std::isnan(actual.At(i)) && std::isnan(expected.At(i))) continue;
      ASSERT_EQ(std::bit_cast<uint64_t>(actual.At(i)), std::bit_cast<uint64_t>(expected.At(i)))
          << from.At(i);
    }
  }
};

TEST_P(Conversions, OfHalfTypesAreExactAndRoundTiesToEven) {
  for (const auto& [dtype, scalar_type] :
       {std::pair(DType::kF16, 5), std::pair(DType::kBF16, 15)}) {
    const Tensor all(dtype, {0x10000});
    for (uint16_t bits = 0; uint16_t& element : all.elements<uint16_t>()) element = bits++;
    ExpectSame(Cast(all, kToF32), test::As(DType::kF32, all), all);

    // Each value, the tie above it, and the tie's two neighbours.
    std::vector<double> values = {1e30, -1e30, 1e-30, 3.4e38};
    for (int64_t i = 1; i < all.size(); ++i) {
      const auto tie = static_cast<float>(all.At(i) + (all.At(i) - all.At(i - 1)) / 2);
      values.insert(values.end(),
                    {all.At(i), tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie)});
    }
    const Tensor wide = test::Floats({std::ssize(values)}, values);
    ExpectSame(Cast(wide, scalar_type), test::As(dtype, wide), wide);
  }
}

TEST_P(Conversions, TakeRowsOfAnyLengthAndStride) {
  for (const auto& [dtype, scalar_type] :
       {std::pair(DType::kF16, 5), std::pair(DType::kBF16, 15), std::pair(DType::kI8, 1)}) {
    for (const int64_t length : {1, 3, 7, 15, 16, 17, 65, 256}) {
      const Tensor wide = test::Noise({length, 9}, 1, true);
      const Tensor narrow = test::As(dtype, wide);
      EXPECT_EQ(Cast(wide, scalar_type), narrow);
      Builder b;
      const auto transposed = b("t", {b.Input(narrow)});
      const auto mirrored =
          b("mul.Tensor", {b.Input(Tensor::Full(DType::kF32, {9, length}, 1)), transposed});
      EXPECT_EQ(Run(b, b("t", {mirrored})), wide) << Name(dtype) << " " << length;
    }
  }
}

RUN_ON_EVERY_TARGET(Conversions);

}  // namespace
}  // namespace difftest::subject
