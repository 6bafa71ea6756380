#include "ir/float_format.h"

#include <gtest/gtest.h>

#include <cfloat>
#include <utility>

#include "ir/files/file.h"
#include "ir/files/nibbles.h"
#include "ir/files/safetensors.h"
#include "ir/files/tensor_file.h"
#include "ir/testing.h"

namespace difftest {
namespace {

using namespace formats;

// As the OCP's specifications and ONNX's text list them.
TEST(FloatFormats, HaveTheirPublishedEnds) {
  const auto ends = [](const FloatFormat& x) { return std::pair(x.least_positive(), x.largest()); };
  EXPECT_EQ(ends(kF64), std::pair(DBL_TRUE_MIN, DBL_MAX));
  EXPECT_EQ(ends(kF32), std::pair(double{FLT_TRUE_MIN}, double{FLT_MAX}));
  EXPECT_EQ(ends(kF16), std::pair(0x1p-24, 65504.0));
  EXPECT_EQ(ends(kE5M2), std::pair(0x1p-16, 57344.0));
  EXPECT_EQ(ends(kE5M2Fnuz), std::pair(0x1p-17, 57344.0));
  EXPECT_EQ(ends(kE4M3Fn), std::pair(0x1p-9, 448.0));
  EXPECT_EQ(ends(kE4M3Fnuz), std::pair(0x1p-10, 240.0));
  EXPECT_EQ(ends(kE8M0), std::pair(0x1p-127, 0x1p127));
  EXPECT_EQ(ends(kE2M1), std::pair(0.5, 6.0));
}

TEST(FloatFormats, EachCodeComesBackAndOnlySomeAreNaN) {
  for (const auto& [format, count, nans] : {std::tuple(kE5M2, 256, 6),
                                            {kE5M2Fnuz, 256, 1},
                                            {kE4M3Fn, 256, 2},
                                            {kE4M3Fnuz, 256, 1},
                                            {kE8M0, 256, 1},
                                            {kE2M1, 16, 0}}) {
    int found = 0;
    for (int code = 0; code < count; ++code) {
      const double value = Decode(format, code);
      found += std::isnan(value) ? 1 : 0;
      EXPECT_TRUE(std::isnan(value) ? std::isnan(Decode(format, Encode(format, value)))
                                    : std::cmp_equal(Encode(format, value), code))
          << code;
    }
    EXPECT_EQ(found, nans);
  }
}

TEST(FloatFormats, RoundTiesToEvenAndSaturateWithoutAnInfinity) {
  EXPECT_EQ(RoundTo(kE4M3Fn, 17), 16);
  EXPECT_EQ(RoundTo(kE4M3Fn, -19), -20);
  EXPECT_EQ(RoundTo(kE4M3Fn, HUGE_VAL), 448);
  EXPECT_EQ(RoundTo(kE5M2, 61439), 57344);
  EXPECT_EQ(RoundTo(kE5M2, 61440), HUGE_VAL);
  EXPECT_EQ(RoundTo(kE2M1, 0.25), 0);
  EXPECT_EQ(RoundTo(kE2M1, 5), 4);
  EXPECT_EQ(RoundTo(kE8M0, 3), 4);
  EXPECT_EQ(Encode(kE4M3Fnuz, -1e-9), 0);
}

TEST(FloatFormats, SafetensorsHoldFloat8AndFloat4) {
  const test::Scratch scratch;
  const Tensor codes = Tensor::Of(DType::kF8E5M2Fnuz, {2}, {1.5, -57344});
  WriteFile(scratch / "eight.safetensors", SafetensorsBytes({{{"x", codes}}}));
  EXPECT_EQ(ReadTensorFile(scratch / "eight.safetensors").tensors.at("x"), codes);

  const std::string header = R"({"x":{"dtype":"F4","shape":[4],"data_offsets":[0,2]}})";
  WriteFile(scratch / "four.safetensors", static_cast<char>(header.size()) + std::string(7, '\0') +
                                              header + char{0x71} + char{0x3A});
  const Tensor four = ReadTensorFile(scratch / "four.safetensors").tensors.at("x");
  EXPECT_EQ(four, Tensor::Of(DType::kF8E4M3Fn, {4}, {0.5, 6, -1, 1.5}));
  EXPECT_EQ(ToNibbles(four), "\x71\x3A");
}

}  // namespace
}  // namespace difftest
