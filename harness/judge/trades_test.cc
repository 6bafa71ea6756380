// Each trade is refused until a profile declares it, and a bug is refused even then.

#include "fuzz/data.h"
#include "harness/judge/profiles.h"
#include "harness/judge/testing.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

using enum Verdict;
using test::Builder;
using test::Floats;
using test::Ints;
using test::Noise;

void ExpectOnlyDeclared(Builder& b, const Builder::Ref& result, const Tensor& traded,
                        const std::string& profile, double bug = 1.3) {
  const Program program = b.Return({result});
  EXPECT_EQ(VerdictOn(program, b.inputs(), traded), kDiverge) << profile;
  EXPECT_TRUE(Passes(VerdictOn(program, b.inputs(), traded, ReadProfile(profile)))) << profile;
  EXPECT_EQ(VerdictOn(program, b.inputs(), Scaled(traded, bug), ReadProfile(profile)), kDiverge)
      << profile;
  const std::string other = profile == "flush-denormals" ? "tf32" : "flush-denormals";
  EXPECT_EQ(VerdictOn(program, b.inputs(), traded, ReadProfile(other)), kDiverge) << profile;
}

TEST(Trades, NarrowInputsAndAccumulators) {
  for (const auto& [profile, dot] : {std::pair<std::string, Adder>("tf32", DotOfNarrowed(10)),
                                     {"bf16-inputs", DotOfNarrowed(7)},
                                     {"f16-accumulator", DotIn(DType::kF16)},
                                     {"bf16-accumulator", DotIn(DType::kBF16)}}) {
    const Tensor x = Noise({12}, 1);
    const Tensor weight = Noise({64, 12}, 2);
    const Tensor y(DType::kF32, {64});
    for (int64_t n = 0; n < y.size(); ++n) y.Set(n, dot(RowAt(x, 0), RowAt(weight, n)));
    Builder b;
    ExpectOnlyDeclared(b, b("linear", {b.Input(x), b.Weight(weight)}), y, profile);
  }
}

Tensor Through(DType format, const Tensor& x) {
  return fuzz::Converted(fuzz::Converted(x, format), x.dtype());
}

TEST(Trades, OperandsInF16AreRoundedAndNeverCut) {
  const Tensor x = Noise({12}, 1);
  const Tensor weight = Noise({64, 12}, 2);
  const Tensor rounded(DType::kF32, {64});
  const Tensor cut(DType::kF32, {64});
  for (int64_t n = 0; n < rounded.size(); ++n) {
    rounded.Set(
        n, DotPairwise(RowAt(Through(DType::kF16, x), 0), RowAt(Through(DType::kF16, weight), n)));
    cut.Set(n, DotOfNarrowed(10)(RowAt(x, 0), RowAt(weight, n)));
  }
  Builder b;
  const auto y = b("linear", {b.Input(x), b.Weight(weight)});
  ExpectOnlyDeclared(b, y, rounded, "f16-inputs", 1.002);
  EXPECT_EQ(VerdictOn(b.Return({y}), b.inputs(), cut, ReadProfile("f16-inputs")), kDiverge);
}

TEST(Trades, NarrowStorage) {
  for (const auto& [format, own] : {std::pair(DType::kF16, DType::kF32),
                                    {DType::kBF16, DType::kF32},
                                    {DType::kF32, DType::kF64},
                                    {DType::kBF16, DType::kF64}}) {
    const Tensor x = fuzz::Converted(Noise({32, 64}, 1), own);
    const Tensor y(own, x.shape());
    for (int64_t i = 0; i < x.size(); ++i)
      y.Set(i, RoundTo(format, std::tanh(RoundTo(format, RoundTo(format, x.At(i)) * 0.7))));
    Builder b;
    ExpectOnlyDeclared(b, b("tanh", {b("mul.Scalar", {b.Input(x), 0.7})}), y,
                       Format("{}-storage", Name(format)), 1.00001 + 8 * UnitRoundoff(format));
  }
}

TEST(Trades, StorageExcusesNoOverflowAndNoRoundedPosition) {
  Builder large;
  const auto square = large("pow.Tensor_Scalar", {large.Input(Floats({2}, {300.5, 1.5})), 2});
  const Program squaring = large.Return({square});
  EXPECT_TRUE(Passes(
      VerdictOn(squaring, large.inputs(), Floats({2}, {90304, 2.25}), ReadProfile("f16-storage"))));
  EXPECT_EQ(VerdictOn(squaring, large.inputs(), Floats({2}, {INFINITY, 2.25}),
                      ReadProfile("f16-storage")),
            kDiverge);

  Builder places;
  const Program turning = places.Return({places("sin", {places.Input(Floats({2}, {1, 257}))})});
  EXPECT_EQ(VerdictOn(turning, places.inputs(), Floats({2}, {std::sin(1), std::sin(256)}),
                      ReadProfile("bf16-storage")),
            kDiverge);
}

TEST(Trades, AFoldedSumMayBeReshapedOnItsWay) {
  Builder b;
  const auto sums = b("linear", {b.Input(Tensor::Of(DType::kF16, {1, 3, 1}, {0.3, 0.7, 1.1})),
                                 b.Weight(Tensor::Full(DType::kF16, {1, 1}, 1))});
  const auto y = b("add.Tensor", {b("clone", {b("reshape", {sums, Ints{3}})}),
                                  b.Input(Tensor::Full(DType::kF16, {}, 0)), 1});
  EXPECT_EQ(VerdictOn(b.Return({y}), b.inputs(), Tensor::Of(DType::kF16, {3}, {0.3, 0.7, 1.1}),
                      ReadProfile("half-folding")),
            kAgree);
}

TEST(Trades, FlushedDenormals) {
  Builder b;
  const auto product = b("mul.Tensor", {b.Input(Floats({5}, {1e-20, 1e-40, 2, 1, 1})),
                                        b.Weight(Floats({5}, {1e-20, 1e30, 3, 4, 5}))});
  ExpectOnlyDeclared(b, product, Floats({5}, {0, 0, 6, 4, 5}), "flush-denormals", 1.001);
}

TEST(Trades, ApproximateActivations) {
  Builder b;
  const auto result = b("sigmoid", {b.Input(Floats({3}, {-20, 0, 1}))});
  ExpectOnlyDeclared(b, result, Floats({3}, {0, 0.500002, 0.731062}), "fast-activations", 1.001);
}

Tensor Halves(const Shape& shape, const std::vector<double>& values) {
  return Tensor::Of(DType::kF16, shape, values);
}

TEST(Trades, HalfArithmetic) {
  Builder b;
  // 4.5 · 88.6875 is rounded to 399 before the bias is added.
  const auto y = b("linear", {b.Input(Halves({1}, {4.5})), b.Weight(Halves({1, 1}, {88.6875})),
                              b.Weight(Halves({1}, {-103.875}))});
  ExpectOnlyDeclared(b, y, Halves({1}, {295}), "half-arithmetic", 1.01);
}

TEST(Trades, HalfFolding) {
  const Tensor factor = Halves({}, {0.1});
  const auto folded = [&](double weight) { return RoundTo(DType::kF16, weight * factor.At(0)); };
  Builder b;
  const auto sum =
      b("linear", {b.Input(Halves({2}, {1, 1})), b.Weight(Halves({1, 2}, {0.5, -0.625}))});
  ExpectOnlyDeclared(b, b("mul.Tensor", {sum, b.Weight(factor)}),
                     Halves({1}, {folded(0.5) + folded(-0.625)}), "half-folding", 1.02);
}

TEST(Trades, AnIntegerBiasOnlyBesideCodes) {
  Builder b;
  const auto real = [&](const Builder::Ref& codes) {
    return b("quantized_decomposed.dequantize_per_tensor", {codes, 0.5, 0, -128, 127, 1});
  };
  const Tensor codes = Tensor::Full(DType::kI8, {1, 1}, 8);
  const auto y =
      b("linear", {real(b.Input(codes)), real(b.Weight(codes)), b.Weight(Floats({1}, {0.3}))});
  ExpectOnlyDeclared(b, y, Floats({1, 1}, {16.25}), "integer-bias", 1.02);

  Builder floats;
  const Tensor four = Floats({1, 1}, {4});
  const Program program = floats.Return({floats(
      "linear", {floats.Input(four), floats.Weight(four), floats.Weight(Floats({1}, {0.3}))})});
  EXPECT_EQ(
      VerdictOn(program, floats.inputs(), Floats({1, 1}, {16.25}), ReadProfile("integer-bias")),
      kDiverge);
}

TEST(Trades, MovedScales) {
  Builder b;
  // The operand is 136 times a scale, and the engine multiplies the two scales first.
  const auto y = b(
      "mm", {b.Input(Floats({1, 1}, {136 * 2.3951199F})), b.Weight(Floats({1, 1}, {0.005859375}))});
  ExpectOnlyDeclared(b, y, Floats({1, 1}, {136 * (2.3951199F * 0.005859375F)}), "moved-scales",
                     1.000001);
}

TEST(Trades, ExcessPrecision) {
  Builder b;
  const auto third = b("div.Scalar", {b.Input(Halves({1}, {1})), 3});
  const auto rest = b("sub.Scalar", {third, 0.3125, 1});
  const Program program = b.Return({rest});
  const auto verdict = [&](double result, const std::string& profile) {
    reference::Job job = JobOf(program, b.inputs());
    job.profile = ReadProfile(profile);
    return RowOf(JudgeJob(job, {{{third.name, Halves({1}, {1.0 / 3})},
                                 {rest.name, Halves({1}, {result})}}})
                     .ops,
                 rest.name)
        .verdict;
  };
  EXPECT_EQ(verdict(1.0 / 3 - 0.3125, "default"), kDiverge);
  EXPECT_EQ(verdict(1.0 / 3 - 0.3125, "excess-precision"), kAgree);
  EXPECT_EQ(verdict(0.0212, "excess-precision"), kDiverge);
}

TEST(Trades, AFusedKernelMayKeepANumberWide) {
  const Tensor x = test::As(DType::kBF16, Floats({1}, {2}));
  Builder b;
  const auto padded = b("constant_pad_nd", {b.Input(x), Ints{0, 1}, 1.003});
  const auto y = b("sub.Scalar", {padded, 0.875, 1});
  ExpectOnlyDeclared(b, y, test::As(DType::kBF16, Floats({2}, {1.125, 0.128})), "excess-precision");
}

TEST(Regions, ASumInF32KeepsItsErrorWhenItGoesOnInF64) {
  Builder b;
  const auto sum = b("linear", {b.Input(Floats({1}, {98})), b.Weight(Floats({1, 1}, {10000.472}))});
  const Program program =
      b.Return({b("mul.Tensor", {b.Input(Tensor::Full(DType::kF64, {1}, 1)), sum})});
  EXPECT_EQ(VerdictOn(program, b.inputs(), Tensor::Full(DType::kF64, {1}, 980046.25)), kAgree);
  EXPECT_EQ(VerdictOn(program, b.inputs(), Tensor::Full(DType::kF64, {1}, 980047)), kDiverge);
}

TEST(Regions, AnOverflowInF32StaysOneInF64) {
  Builder b;
  const Program program =
      b.Return({b("_to_copy", {b("mul.Scalar", {b.Input(Floats({3}, {3e38, 1, 2})), 3}), 7})});
  EXPECT_EQ(VerdictOn(program, b.inputs(), Tensor::Of(DType::kF64, {3}, {HUGE_VAL, 3, 6})),
            kInconclusive);
  EXPECT_EQ(VerdictOn(program, b.inputs(), Tensor::Of(DType::kF64, {3}, {HUGE_VAL, 3, HUGE_VAL})),
            kDiverge);
}

TEST(Regions, ACodeIsJudgedByTheOracleWhereLibTorchRoundsTwice) {
  Builder b;
  const auto sum =
      b("add.Tensor", {b.Input(Halves({1}, {-2.3183594})), b.Weight(Halves({1}, {1.4277344})), 7});
  const Program program =
      b.Return({b("quantized_decomposed.quantize_per_tensor", {sum, 1.1802905, 0, -128, 127, 1})});
  EXPECT_TRUE(Passes(VerdictOn(program, b.inputs(), Tensor::Full(DType::kI8, {1}, 7))));
  EXPECT_EQ(VerdictOn(program, b.inputs(), Tensor::Full(DType::kI8, {1}, 6)), kDiverge);
}

TEST(Regions, RerunsLeaveTheCodeOfNaNFree) {
  Builder b;
  const auto one = b.Weight(Floats({1, 1}, {1}));
  const auto codes = b("quantized_decomposed.quantize_per_tensor",
                       {b("mm", {b.Input(Floats({1, 1}, {NAN})), one}), 1.0, 0, -128, 127, 1});
  const Program program = b.Return({b("mm", {b("_to_copy", {codes, 6}), one})});
  EXPECT_NE(VerdictOn(program, b.inputs(), Floats({1, 1}, {-128})), kDiverge);
}

TEST(Regions, AnIntegerInDoubtMayWrap) {
  Builder b;
  const auto near_one = b("mul.Scalar", {b.Input(Floats({3}, {-10, 25, 35})), 0.0999999999});
  const Program program = b.Return({b("_to_copy", {b("_to_copy", {near_one, 3}), 0})});
  for (const double first : {0, 255})
    EXPECT_TRUE(Passes(VerdictOn(program, b.inputs(), Tensor::Of(DType::kU8, {3}, {first, 2, 3}))));
  EXPECT_EQ(VerdictOn(program, b.inputs(), Tensor::Of(DType::kU8, {3}, {0, 3, 3})), kDiverge);
}

TEST(Regions, AFactorOfZeroMayOrMayNotHideNaN) {
  Builder b;
  const Tensor one = Floats({1, 1}, {1});
  const Program program =
      b.Return({b("addmm", {b.Input(one), b.Input(one), b.Weight(Floats({1, 1}, {NAN})), 1, 0})});
  for (const double result : {1.0F, NAN})
    EXPECT_NE(VerdictOn(program, b.inputs(), Floats({1, 1}, {result})), kDiverge);
}

using Matrix = std::vector<Row>;

// m · x · mᵀ
Matrix Transform(const Matrix& m, const Matrix& x) {
  const auto times_transposed = [&](const Matrix& y) {
    Matrix product(m.size(), Row(y.size()));
    for (size_t i = 0; i < m.size(); ++i) {
      for (size_t j = 0; j < y.size(); ++j) product[i][j] = DotInLanes(1, false)(m[i], y[j]);
    }
    return product;
  };
  return times_transposed(times_transposed(x));
}

Matrix MatrixOf(const Tensor& x) {
  Matrix rows;
  for (int64_t row = 0; row < x.shape()[2]; ++row) rows.push_back(RowAt(x, row));
  return rows;
}

struct Winograd {
  std::string profile;
  Matrix input;
  Matrix filter;
  Matrix output;
};

TEST(Trades, Winograd) {
  constexpr float kSixth = 1.0F / 6;
  const Winograd two = {"winograd-2",
                        {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}},
                        {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}},
                        {{1, 1, 1, 0}, {0, 1, -1, -1}}};
  const Winograd four = {
      "winograd-4",
      {{4, 0, -5, 0, 1, 0},
       {0, -4, -4, 1, 1, 0},
       {0, 4, -4, -1, 1, 0},
       {0, -2, -1, 2, 1, 0},
       {0, 2, -1, -2, 1, 0},
       {0, 4, 0, -5, 0, 1}},
      {{0.25, 0, 0},
       {-kSixth, -kSixth, -kSixth},
       {-kSixth, kSixth, -kSixth},
       {kSixth / 4, kSixth / 2, kSixth},
       {kSixth / 4, -kSixth / 2, kSixth},
       {0, 0, 1}},
      {{1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}}};
  for (const Winograd& winograd : {two, four}) {
    const int64_t side = std::ssize(winograd.input);
    // One bright pixel spoils even the output that gives it a weight of 0.
    const Tensor image = Noise({1, 1, side, side}, 1);
    image.Set(side + 1, 300);
    const Tensor filter = Noise({1, 1, 3, 3}, 2);
    filter.Set(4, 0);
    Matrix mixed = Transform(winograd.input, MatrixOf(image));
    const Matrix taps = Transform(winograd.filter, MatrixOf(filter));
    for (int64_t i = 0; i < side; ++i)
      std::ranges::transform(mixed[i], taps[i], mixed[i].begin(), std::multiplies());
    std::vector<double> y;
    for (const Row& row : Transform(winograd.output, mixed))
      y.insert(y.end(), row.begin(), row.end());
    Builder b;
    ExpectOnlyDeclared(b, b("conv2d", {b.Input(image), b.Weight(filter)}),
                       Floats({1, 1, side - 2, side - 2}, y), winograd.profile);
  }
}

// A 3×3 layer on our engine, judged by what that declares.
class OurWinograd : public testing::Test {
 protected:
  static Program Layer(const Tensor& image, const Tensor& filter) {
    Builder b;
    return b.Return(
        {b("conv2d", {b.Input(image), b.Weight(filter), test::kNone, Ints{1}, Ints{1}})});
  }
  static Tensor Computed(const Tensor& image, const Tensor& filter) {
    return subject::Engine(Layer(image, filter)).Run({image}).results.at(0);
  }
  static Verdict Of(const Tensor& y, const Tensor& image, const Tensor& filter,
                    const Profile& profile = EngineSubject({}).profile()) {
    return VerdictOn(Layer(image, filter), {image}, y, profile);
  }
};

TEST_F(OurWinograd, HasToBeDeclared) {
  const Tensor image = Noise({1, 16, 4, 4}, 1);
  const Tensor filter = Noise({16, 16, 3, 3}, 2);
  image.Set(5, 1e6);
  for (int64_t centre = 4; centre < filter.size(); centre += 9) filter.Set(centre, 0);
  EXPECT_EQ(Of(Computed(image, filter), image, filter), kAgree);
  EXPECT_EQ(Of(Computed(image, filter), image, filter, {}), kDiverge);
  EXPECT_TRUE(EngineSubject({.disabled_passes = {"winograd"}}).profile() == Profile());
}

TEST_F(OurWinograd, StillShowsInputsThatLostBits) {
  // TF32 drops 13 bits, and bf16 16.
  for (const auto& [channels, dropped] : {std::pair(16, 13), {128, 13}, {256, 13}, {2048, 16}}) {
    const Tensor image = Noise({1, channels, 6, 6}, 1);
    const Tensor filter = Noise({16, channels, 3, 3}, 2);
    const Tensor cut = image.Clone();
    for (uint32_t& bits : cut.elements<uint32_t>()) bits = bits >> dropped << dropped;
    EXPECT_EQ(Of(Computed(image, filter), image, filter), kAgree) << channels;
    EXPECT_EQ(Of(Computed(cut, filter), image, filter), kDiverge) << channels;
  }
}

TEST_F(OurWinograd, IsExactOnWholeNumbers) {
  const Tensor image = Noise({1, 64, 5, 5}, 1, true);
  const Tensor filter = Noise({16, 64, 3, 3}, 2, true);
  const Tensor y = Computed(image, filter);
  EXPECT_EQ(Of(y, image, filter), kAgree);
  y.Set(7, std::nextafter(static_cast<float>(y.At(7)), HUGE_VALF));
  EXPECT_EQ(Of(y, image, filter), kDiverge);
}

TEST_F(OurWinograd, SpreadsAnInfinityNoFurtherThanItsWindows) {
  const Tensor image = Noise({1, 16, 8, 8}, 1);
  const Tensor filter = Noise({16, 16, 3, 3}, 2);
  image.Set(3 * 8 + 3, HUGE_VAL);
  const Tensor y = Computed(image, filter);
  EXPECT_EQ(Of(y, image, filter), kInconclusive);  // A seventh of it may be anything.
  y.Set(3 * 8 + 5, NAN);
  EXPECT_EQ(Of(y, image, filter), kDiverge);
}

TEST(ExactData, OneDroppedTermInAMillionShows) {
  const Tensor x = Noise({1 << 20}, 1, true);
  const std::vector<double> terms = test::ValuesOf(x);
  const double sum = std::accumulate(terms.begin(), terms.end(), 0.0);
  Builder b;
  const Program program = b.Return({b("sum", {b.Input(x)})});
  EXPECT_EQ(VerdictOn(program, b.inputs(), Floats({}, {sum})), kAgree);
  EXPECT_EQ(VerdictOn(program, b.inputs(), Floats({}, {sum + 1})), kDiverge);
}

TEST(SpecialValues, ASumThatCanOverflowMayAndOneThatCannotMustNot) {
  const auto verdict = [](const std::vector<double>& row, double result) {
    const Tensor x = Floats({2, 3}, {row[0], row[1], row[2], 1, 2, 3});
    Builder b;
    const Program program = b.Return({b("sum.dim_IntList", {b.Input(x), Ints{1}})});
    return VerdictOn(program, b.inputs(), Floats({2}, {result, 6}));
  };
  EXPECT_TRUE(Passes(verdict({3e38, 3e38, -3e38}, 3e38)));
  EXPECT_EQ(verdict({3e38, 3e38, -3e38}, HUGE_VAL), kInconclusive);
  EXPECT_EQ(verdict({3e38, 3e38, -HUGE_VAL}, NAN), kInconclusive);
  EXPECT_EQ(verdict({1, 2, -HUGE_VAL}, NAN), kDiverge);
  EXPECT_EQ(verdict({1, 2, -HUGE_VAL}, HUGE_VAL), kDiverge);
  EXPECT_EQ(verdict({1, 2, NAN}, 3), kDiverge);
}

TEST(SpecialValues, AHalfPowerMayBeARootOrAPower) {
  Builder b;
  const Program program =
      b.Return({b("pow.Tensor_Scalar", {b.Input(Floats({3}, {-HUGE_VAL, 4, -1})), 0.5})});
  EXPECT_EQ(VerdictOn(program, b.inputs(), Floats({3}, {HUGE_VAL, 2, NAN})), kInconclusive);
  EXPECT_EQ(VerdictOn(program, b.inputs(), Floats({3}, {NAN, 2, NAN})), kAgree);
  EXPECT_EQ(VerdictOn(program, b.inputs(), Floats({3}, {NAN, 2, 1})), kDiverge);
}

TEST(SpecialValues, AnIntegerDividedByZeroMayBeAnything) {
  const Program program =
      ParseProgram(test::MilText("tensor<int32, [3]> a, tensor<int32, [3]> b",
                                 "tensor<int32, [3]> y = floor_div(x = a, y = b);", "y"));
  const auto whole = [](const std::vector<double>& values) {
    return Tensor::Of(DType::kI32, {3}, values);
  };
  const std::vector inputs = {whole({7, -0x1p31, -7}), whole({0, -1, 2})};
  EXPECT_EQ(VerdictOn(program, inputs, whole({123, 456, -4})), kInconclusive);
  EXPECT_EQ(VerdictOn(program, inputs, whole({0, 0, -3})), kDiverge);
}

}  // namespace
}  // namespace difftest::harness
