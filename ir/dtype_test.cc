#include "ir/dtype.h"

#include <gtest/gtest.h>

#include <cmath>

namespace difftest {
namespace {

// The compiler's own conversions are slow, but right.
template <typename Half>
void ExpectTheCompilersConversions() {
  for (uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
    const auto element = std::bit_cast<Half>(static_cast<uint16_t>(bits));
    const auto value = static_cast<double>(element);
    if (std::isnan(value)) {
      ASSERT_TRUE(std::isnan(ToDouble(element)) && std::isnan(ToDouble(FromDouble<Half>(value))));
      continue;
    }
    ASSERT_EQ(std::bit_cast<uint64_t>(ToDouble(element)), std::bit_cast<uint64_t>(value)) << bits;
    const auto previous = static_cast<double>(std::bit_cast<Half>(static_cast<uint16_t>(bits - 1)));
    if (!std::isfinite(previous) || std::isinf(value)) continue;
    const double tie = value + (value - previous) / 2;
    for (const double x : {value, tie, std::nextafter(tie, 0), std::nextafter(tie, 2 * tie)}) {
      ASSERT_EQ(std::bit_cast<uint16_t>(FromDouble<Half>(x)),
                std::bit_cast<uint16_t>(static_cast<Half>(x)))
          << x;
    }
  }
}

TEST(DTypes, F16IsConvertedAsTheCompilerDoes) { ExpectTheCompilersConversions<Float16>(); }

TEST(DTypes, BF16IsConvertedAsTheCompilerDoes) { ExpectTheCompilersConversions<BFloat16>(); }

TEST(DTypes, HaveTheirRanges) {
  EXPECT_EQ(RangeOf(DType::kF16).highest, 65504);
  EXPECT_EQ(RangeOf(DType::kI8, 4).lowest, -8);
  EXPECT_EQ(RangeOf(DType::kU16).highest, 65535);
}

}  // namespace
}  // namespace difftest
