// An engine that splits ops into steps and stores each in bf16, as OpenVINO does. A right one
// agrees under that profile alone, and a wrong one diverges even then.

#include <cfloat>

#include "fuzz/data.h"
#include "harness/judge/profiles.h"
#include "harness/judge/testing.h"

namespace difftest::harness {
namespace {

using enum Verdict;
using test::Builder;
using test::Floats;
using test::Noise;

double Half(double x) { return RoundTo(DType::kBF16, x); }

Verdict InBF16(Builder& b, const Builder::Ref& result, const Tensor& y) {
  return VerdictOn(b.Return({result}), b.inputs(), y,
                   ReadProfile("openvino,bf16-storage,bf16-inputs"));
}

TEST(StoredSteps, ABatchNormMayBecomeAScaleAndAShift) {
  constexpr int64_t kChannels = 64;
  constexpr int64_t kPixels = int64_t{56} * 56;
  const auto around = [](const Shape& shape, uint64_t seed, double mean, double spread) {
    Tensor x = fuzz::Converted(Noise(shape, seed), DType::kBF16);
    for (int64_t i = 0; i < x.size(); ++i) x.Set(i, mean + spread * x.At(i));
    return x;
  };
  const Tensor x = around({1, kChannels, kPixels}, 1, 3, 1);
  const Tensor gain = around({kChannels}, 2, 1, 0.5);
  const Tensor bias = around({kChannels}, 3, 0, 0.5);
  const Tensor mean = around({kChannels}, 4, 3, 0.1);
  const Tensor variance = around({kChannels}, 5, 1, 0.1);
  const auto folded = [&](double epsilon, int64_t last_channel) {
    Tensor y = x.Clone();
    for (int64_t i = 0; i < y.size(); ++i) {
      const int64_t c = std::min(i / kPixels, last_channel);
      const double scale = gain.At(c) / std::sqrt(variance.At(c) + epsilon);
      y.Set(i, Half(x.At(i) * Half(scale)) + Half(bias.At(c) - mean.At(c) * scale));
    }
    return y;
  };
  Builder b;
  const auto y = b("batch_norm", {b.Input(x), b.Weight(gain), b.Weight(bias), b.Weight(mean),
                                  b.Weight(variance), false, 0.1, 1e-5, false});
  EXPECT_EQ(VerdictOn(b.Return({y}), b.inputs(), folded(1e-5, kChannels)), kDiverge);
  EXPECT_EQ(InBF16(b, y, folded(1e-5, kChannels)), kAgree);
  EXPECT_EQ(InBF16(b, y, folded(0.1, kChannels)), kDiverge);
  EXPECT_EQ(InBF16(b, y, folded(1e-5, kChannels - 2)), kDiverge);
}

TEST(StoredSteps, AWideCodeMayBeStoredBeforeItIsScaled) {
  const auto verdict = [](double given, const reference::Profile& profile) {
    constexpr int kShort = 2;
    constexpr int kBFloat16 = 15;
    Builder b;
    const auto y = b("quantized_decomposed.dequantize_per_tensor",
                     {b.Input(Tensor::Full(DType::kI16, {1}, -32690)), 3.9091563, 0, -32768, 32767,
                      kShort, kBFloat16});
    return VerdictOn(b.Return({y}), b.inputs(), Tensor::Full(DType::kBF16, {1}, given), profile);
  };
  const double stored = Half(Half(-32690) * 3.9091563);
  EXPECT_EQ(verdict(stored, {}), kDiverge);
  EXPECT_EQ(verdict(stored, ReadProfile("half-steps")), kAgree);
  EXPECT_EQ(verdict(stored * 0.98, ReadProfile("half-steps")), kDiverge);
}

TEST(StoredSteps, TheFactorsOfAProductMayBeStored) {
  Builder one;
  const auto small = one("addmm", {one.Weight(Floats({1}, {-3})), one.Input(Floats({1, 1}, {-2})),
                                   one.Weight(Floats({1, 1}, {-2})), 1, 1.470898});
  EXPECT_EQ(InBF16(one, small, Floats({1, 1}, {2.875})), kAgree);
  EXPECT_EQ(InBF16(one, small, Floats({1, 1}, {3})), kDiverge);

  Builder folded;
  const auto half = [](const Tensor& x) { return test::As(DType::kBF16, x); };
  const auto rest = folded("addmm", {folded.Weight(half(Floats({1}, {0}))),
                                     folded.Input(half(Floats({1, 2}, {0.75, -1}))),
                                     folded.Weight(half(Floats({2, 1}, {-1.75, -1.25}))), 1, 0.1});
  EXPECT_NE(InBF16(folded, rest, half(Floats({1, 1}, {-0.00585938}))), kDiverge);
  EXPECT_EQ(InBF16(folded, rest, half(Floats({1, 1}, {-0.0125}))), kDiverge);

  constexpr int64_t kWidth = 768;
  const Tensor x = Noise({32, kWidth}, 1);
  const Tensor weight = Noise({kWidth, kWidth}, 2);
  const Tensor bias = Noise({kWidth}, 3);
  const auto engine = [&](double alpha, int64_t depth) {
    const Tensor y(DType::kF32, x.shape());
    for (int64_t i = 0; i < y.size(); ++i) {
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k)
        sum += Half(x.At(i / kWidth * kWidth + k)) * Half(weight.At(k * kWidth + i % kWidth));
      y.Set(i, Half(Half(Half(sum) * Half(alpha)) + Half(Half(bias.At(i % kWidth)) * Half(0.7))));
    }
    return y;
  };
  Builder b;
  const auto y = b("addmm", {b.Weight(bias), b.Input(x), b.Weight(weight), 0.7, 0.3});
  EXPECT_EQ(InBF16(b, y, engine(0.3, kWidth)), kAgree);
  EXPECT_EQ(InBF16(b, y, engine(0.31, kWidth)), kDiverge);
  EXPECT_EQ(InBF16(b, y, engine(0.3, kWidth - 1)), kDiverge);
}

// Each operand is rounded to the nearest, and the result stays in f32.
Tensor RoundedProduct(const Tensor& x, const Tensor& weight, double scale, int64_t dropped = 0) {
  const int64_t depth = x.shape()[1];
  const int64_t width = weight.shape()[0];
  Row folded(weight.size());
  for (int64_t i = 0; i < weight.size(); ++i)
    folded[i] = static_cast<float>(Half(weight.At(i) * scale));
  const Tensor y(DType::kF32, {x.shape()[0], width});
  for (int64_t i = 0; i < x.shape()[0]; ++i) {
    Row row = RowAt(x, i);
    for (float& value : row) value = static_cast<float>(Half(value));
    for (int64_t j = 0; j < width; ++j) {
      y.Set(i * width + j,
            std::inner_product(row.begin(), row.end() - dropped, folded.begin() + j * depth, 0.0));
    }
  }
  return y;
}

TEST(StoredSteps, RoundingToTheNearestIsNotTakenForAShareOfTruncation) {
  for (uint64_t seed = 1; seed <= 4; ++seed) {
    const Tensor x = Noise({175, 512}, seed);
    const Tensor weight = Noise({256, 512}, seed + 10);
    Builder b;
    const auto y = b("linear", {b.Input(x), b.Weight(weight), std::monostate()});
    EXPECT_EQ(InBF16(b, y, RoundedProduct(x, weight, 1)), kAgree);
    EXPECT_EQ(InBF16(b, y, RoundedProduct(x, weight, 1.005)), kDiverge);
  }
}

TEST(StoredSteps, OperandsThatAreStoredMayStillBeTruncated) {
  const Tensor x = Noise({64, 256}, 1);
  const Tensor weight = Noise({64, 256}, 2);
  const auto engine = [&](int bits) {
    const Tensor y(DType::kF32, {64, 64});
    for (int64_t i = 0; i < y.size(); ++i)
      y.Set(i, Half(DotOfNarrowed(bits)(RowAt(x, i / 64), RowAt(weight, i % 64))));
    return y;
  };
  Builder b;
  const auto y = b("linear", {b.Input(x), b.Input(weight), std::monostate()});
  EXPECT_EQ(InBF16(b, y, engine(7)), kAgree);
  EXPECT_EQ(InBF16(b, y, engine(6)), kDiverge);
}

// As PyTorch's does on the CPU, where each tap of the filter is added to the result.
TEST(StoredSteps, ATransposedConvolutionMayRoundOnceForEachTap) {
  constexpr int64_t kTaps = 25;
  constexpr int64_t kPixels = 4096;
  const Tensor x = test::As(DType::kF16, Noise({1, 1, kPixels}, 1));
  const Tensor filter = test::As(DType::kF16, Noise({1, 1, kTaps}, 2));
  for (const Tensor* each : {&x, &filter}) {
    for (int64_t i = 0; i < each->size(); ++i) each->Set(i, std::abs(each->At(i)));
  }
  const auto engine = [&](double gain) {
    const Tensor y = Tensor::Full(DType::kF16, {1, 1, kPixels + kTaps - 1}, 0);
    for (int64_t i = 0; i < kTaps * kPixels; ++i) {
      const int64_t place = i / kPixels + i % kPixels;
      const double term = gain * filter.At(i / kPixels) * x.At(i % kPixels);
      y.Set(place, y.At(place) + RoundTo(DType::kF16, term));
    }
    return y;
  };
  Builder b;
  const auto y = b("conv_transpose1d", {b.Input(x), b.Weight(filter), std::monostate(), Ints{1},
                                        Ints{0}, Ints{0}, 1, Ints{1}});
  const auto verdict = [&](double gain) {
    return VerdictOn(b.Return({y}), b.inputs(), engine(gain), ReadProfile("half-steps"));
  };
  EXPECT_EQ(verdict(1), kAgree);
  EXPECT_EQ(verdict(1.005), kDiverge);
}

TEST(StoredSteps, AScaleMayBeFoldedIntoWholeNumbers) {
  const auto whole = [](const Shape& shape, uint64_t seed) {
    Tensor x = Noise(shape, seed);
    for (int64_t i = 0; i < x.size(); ++i) x.Set(i, std::round(3 * x.At(i)));
    return x;
  };
  for (const int64_t depth : {3, 768}) {
    const Tensor x = whole({32, depth}, 1);
    const Tensor weight = whole({256, depth}, 2);
    Builder b;
    const auto y =
        b("div.Scalar", {b("linear", {b.Input(x), b.Weight(weight), std::monostate()}), 0.99});
    EXPECT_EQ(InBF16(b, y, RoundedProduct(x, weight, 1 / 0.99)), kAgree) << depth;
    EXPECT_EQ(InBF16(b, y, RoundedProduct(x, weight, 1 / 0.94)), kDiverge) << depth;
    EXPECT_EQ(InBF16(b, y, RoundedProduct(x, weight, 1 / 0.99, 2)), kDiverge) << depth;
  }
}

TEST(StoredSteps, AScaleMayBeFoldedPastAnAdditionThatBroadcasts) {
  Builder b;
  const auto product =
      b("mm", {b.Input(Floats({1, 3}, {-3, -1, -4})), b.Weight(Floats({3, 1}, {-4, -1, 3}))});
  const auto y =
      b("mul.Scalar", {b("add.Tensor", {product, b.Weight(Floats({2}, {0, -1})), 1}), 316.2});
  EXPECT_NE(InBF16(b, y, Floats({1, 2}, {316, -0.228})), kDiverge);
  EXPECT_EQ(InBF16(b, y, Floats({1, 2}, {316, -316})), kDiverge);
}

TEST(StoredSteps, AScaleMayBeAppliedToEachTermOfAWholeSum) {
  Builder b;
  const auto y = b("mul.Scalar", {b("sub.Scalar", {b.Input(Floats({2}, {3, 5})), 3, 1}), 0.001});
  EXPECT_EQ(InBF16(b, y, Floats({2}, {1e-10, 0.002})), kAgree);
  EXPECT_EQ(InBF16(b, y, Floats({2}, {1e-4, 0.002})), kDiverge);

  Builder masking;
  const auto mask = masking(
      "mul.Scalar", {masking("rsub.Scalar", {masking.Input(Floats({2}, {1, 0})), 1, 1}), -FLT_MAX});
  EXPECT_EQ(InBF16(masking, mask, Floats({2}, {0, -FLT_MAX})), kAgree);
  EXPECT_EQ(InBF16(masking, mask, Floats({2}, {-FLT_MAX, 0})), kDiverge);
}

TEST(StoredSteps, AShortRunningSumMayBeStoredAndALongOneMayNotStall) {
  for (const auto& [count, is_refused] : {std::pair(6, false), {1000, true}}) {
    const Tensor x = Tensor::Full(DType::kBF16, {count}, 1.01);
    const Tensor y = x.Clone();
    for (int64_t i = 1; i < count; ++i) y.Set(i, y.At(i - 1) + x.At(i));
    Builder b;
    const auto sums = b("cumsum", {b.Input(x), 0, std::monostate()});
    EXPECT_EQ(InBF16(b, sums, y) == kDiverge, is_refused) << count;
  }
}

TEST(StoredSteps, ALongSumMayNotDropTerms) {
  constexpr int64_t kUpdates = 8192;
  const Tensor updates = test::As(DType::kBF16, Noise({kUpdates, 16}, 1));
  const Tensor rows(DType::kI64, {kUpdates});
  for (int64_t i = 0; i < kUpdates; ++i) rows.Set(i, i % 4 == 0 ? 0 : static_cast<double>(i % 509));
  // Only the busiest row lacks any.
  const auto engine = [&](int64_t dropped) {
    const Tensor y = Tensor::Full(DType::kF32, {512, 16}, 0);
    for (int64_t i = 0; i < updates.size(); ++i) {
      const int64_t place = static_cast<int64_t>(rows.At(i / 16)) * 16 + i % 16;
      if (place >= 16 || i / 16 >= 4 * dropped) y.Set(place, y.At(place) + updates.At(i));
    }
    return test::As(DType::kBF16, y);
  };
  Builder b;
  const auto y = b("index_add", {b.Input(Tensor::Full(DType::kBF16, {512, 16}, 0)), 0,
                                 b.Input(rows), b.Input(updates), 1});
  const auto verdict = [&](int64_t dropped) {
    return VerdictOn(b.Return({y}), b.inputs(), engine(dropped), ReadProfile("half-steps"));
  };
  EXPECT_EQ(verdict(0), kAgree);
  EXPECT_EQ(verdict(16), kDiverge);
}

TEST(StoredSteps, ANumberIsStoredLikeATensor) {
  Builder b;
  const auto y = b("clamp_min", {b.Input(Floats({2}, {0.3, 2.5})), 1.30293});
  EXPECT_EQ(InBF16(b, y, Floats({2}, {Half(1.30293), 2.5})), kAgree);
  EXPECT_EQ(InBF16(b, y, Floats({2}, {1.32, 2.5})), kDiverge);
}

TEST(StoredSteps, TheEndsOfF32MayBeSaturatedAndFlushed) {
  Builder b;
  const auto y = b("mul.Tensor", {b.Input(Floats({3}, {0.867241, 0.5, 1})),
                                  b.Weight(Floats({3}, {FLT_MAX, 0.3, 1e-39}))});
  const double most = Half(Half(0.867241) * formats::kBF16.largest());
  EXPECT_NE(InBF16(b, y, Floats({3}, {most, Half(0.15), 0})), kDiverge);
  EXPECT_EQ(InBF16(b, y, Floats({3}, {0.97 * most, Half(0.15), 0})), kDiverge);
}

}  // namespace
}  // namespace difftest::harness
