// Float8 codes from both sides: alone, behind other ops, and before them.

#include "harness/judge/testing.h"
#include "ir/torch_dtypes.h"

namespace difftest::harness {
namespace {

using enum DType;

int Code(DType dtype) { return static_cast<int>(ScalarTypeCode(dtype)); }

// Each tie of e4m3fn between 16 and 32, over and over, times `scale`.
Tensor Ties(double scale) {
  Tensor x(kF32, {256});
  for (int64_t i = 0; i < x.size(); ++i) x.Set(i, static_cast<double>(17 + 2 * (i % 8)) * scale);
  return x;
}

Tensor AsCodes(const Tensor& x, double factor) { return test::As(kF8E4M3Fn, Scaled(x, factor)); }

TEST(Float8, ATieHasOneRightCodeOnExactOperands) {
  const Tensor x = Ties(1);
  test::Builder p;
  const Program program = p.Return({p("_to_copy", {p.Input(x), Code(kF8E4M3Fn)})});
  EXPECT_EQ(VerdictOn(program, p.inputs(), AsCodes(x, 1)), Verdict::kAgree);
  EXPECT_EQ(VerdictOn(program, p.inputs(), AsCodes(x, 1.001)), Verdict::kDiverge);
}

TEST(Float8, InsideARegionATieMayGoEitherWayAndNothingElseMay) {
  Tensor x = test::Noise({4096}, 1);
  for (int64_t i = 0; i < 256; ++i) x.Set(i, Ties(0.003).At(i));
  test::Builder p;
  const Program program =
      p.Return({p("_to_copy", {p("div.Scalar", {p.Input(x), 0.003}), Code(kF8E4M3Fn)})});
  const auto codes = [&](double gain) {
    Tensor y(kF8E4M3Fn, x.shape());
    for (int64_t i = 0; i < x.size(); ++i) y.Set(i, x.At(i) / 0.003 * gain);
    return y;
  };
  ASSERT_NE(codes(1 + 6e-8), codes(1 - 6e-8));
  for (const double gain : {1 + 6e-8, 1 - 6e-8})
    EXPECT_EQ(VerdictOn(program, p.inputs(), codes(gain)), Verdict::kAgree);
  EXPECT_EQ(VerdictOn(program, p.inputs(), codes(1.001)), Verdict::kDiverge);
}

// As they do when a scale is found from data in bf16, and is then rounded.
TEST(Float8, ManyTiesMayAllGoOneWay) {
  Tensor x = test::Noise({1024}, 1);
  for (int64_t i = 0; i < 256; ++i) x.Set(i, Ties(0x1p-5 * 3).At(i));
  test::Builder p;
  const auto scaled = p("div.Scalar", {p("mul.Scalar", {p.Input(x), 32.0}), 3.0});
  const Program program = p.Return({p("_to_copy", {scaled, Code(kF8E4M3Fn)})});
  for (const double gain : {1 + 6e-8, 1 - 6e-8}) {
    Tensor y(kF8E4M3Fn, x.shape());
    for (int64_t i = 0; i < x.size(); ++i) y.Set(i, x.At(i) * 32 / 3 * gain);
    EXPECT_EQ(VerdictOn(program, p.inputs(), y), Verdict::kAgree);
  }
}

TEST(Float8, ACastBeforeAProductMayNotBeSkipped) {
  const Tensor x = test::Noise({16, 512}, 1);
  const Tensor w = test::Noise({16, 512}, 2);
  test::Builder p;
  const auto codes = p("_to_copy", {p("mul.Scalar", {p.Input(x), 100.0}), Code(kF8E4M3Fn)});
  const Program program = p.Return({p("linear", {p("_to_copy", {codes, Code(kF32)}), p.Input(w)})});
  const auto product = [&](DType rounded) {
    const Tensor a = test::As(rounded, Scaled(x, 100));
    Tensor y(kF32, {16, 16});
    for (int64_t i = 0; i < y.size(); ++i)
      y.Set(i, DotPairwise(RowAt(a, i / 16), RowAt(w, i % 16)));
    return y;
  };
  EXPECT_EQ(VerdictOn(program, p.inputs(), product(kF8E4M3Fn)), Verdict::kAgree);
  for (const DType other : {kF32, kF8E5M2})
    EXPECT_EQ(VerdictOn(program, p.inputs(), product(other)), Verdict::kDiverge);
}

// A right kernel tips so many codes here that these faults are only twice as noisy as it is.
TEST(Float8, ACastOfRoundedValuesMayNotBeSkippedOrHaveAnotherScale) {
  constexpr int64_t kRows = 64;
  for (const uint64_t seed : {1, 2, 3}) {
    const Tensor x = test::As(kBF16, test::Noise({kRows, 1024}, seed));
    const Tensor w = test::Noise({kRows, 1024}, seed + 10);
    test::Builder p;
    const auto codes = p("_to_copy", {p("mul.Scalar", {p.Input(x), 100.0}), Code(kF8E4M3Fn)});
    const Program program =
        p.Return({p("linear", {p("_to_copy", {codes, Code(kF32)}), p.Input(w)})});
    const auto verdict = [&](DType first, DType second, double scale) {
      const Tensor a = test::As(second, test::As(first, Scaled(test::As(kF32, x), 100 * scale)));
      Tensor y(kF32, {kRows, kRows});
      for (int64_t i = 0; i < y.size(); ++i)
        y.Set(i, DotPairwise(RowAt(a, i / kRows), RowAt(w, i % kRows)) / scale);
      return VerdictOn(program, p.inputs(), y);
    };
    EXPECT_EQ(verdict(kBF16, kF8E4M3Fn, 1), Verdict::kAgree);
    EXPECT_EQ(verdict(kF32, kF8E4M3Fn, 1), Verdict::kAgree);
    EXPECT_EQ(verdict(kBF16, kBF16, 1), Verdict::kDiverge);
    EXPECT_EQ(verdict(kBF16, kF8E4M3Fn, 0.7), Verdict::kDiverge);
  }
}

// The oracle of a long region has no bound, so the reruns alone have to tell a wrong code.
TEST(Float8, OneWrongCodeShowsBehindManyProducts) {
  test::Builder p;
  auto x = p.Input(test::Noise({8, 256}, 1));
  const auto weights = p.Input(Scaled(test::Noise({256, 256}, 2), 0.11));
  for (int layer = 0; layer < 8; ++layer) x = p("linear", {x, weights});
  const Program program = p.Return({p("_to_copy", {x, Code(kF8E4M3Fn)})});
  const Tensor y = EngineSubject({})
                       .Run(JobOf(program, p.inputs()), {})
                       .outputs.value_or(Outputs())
                       .results.at(0)
                       .Clone();
  EXPECT_EQ(VerdictOn(program, p.inputs(), y), Verdict::kAgree);
  y.data<uint8_t>()[100] ^= 1;
  EXPECT_EQ(VerdictOn(program, p.inputs(), y), Verdict::kDiverge);
}

}  // namespace
}  // namespace difftest::harness
