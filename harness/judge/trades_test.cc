// Each trade is refused until a profile declares it, and a bug is refused even then.

#include "harness/files/profile.h"
#include "harness/judge/testing.h"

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
  EXPECT_TRUE(Passes(verdict({3e38, 3e38, -3e38}, HUGE_VAL)));
  EXPECT_TRUE(Passes(verdict({3e38, 3e38, -HUGE_VAL}, NAN)));
  EXPECT_EQ(verdict({1, 2, -HUGE_VAL}, NAN), kDiverge);
  EXPECT_EQ(verdict({1, 2, -HUGE_VAL}, HUGE_VAL), kDiverge);
  EXPECT_EQ(verdict({1, 2, NAN}, 3), kDiverge);
}

TEST(SpecialValues, AnIntegerDividedByZeroMayBeAnything) {
  const Program program =
      ParseProgram(test::MilText("tensor<int32, [3]> a, tensor<int32, [3]> b",
                                 "tensor<int32, [3]> y = floor_div(x = a, y = b);", "y"));
  const auto whole = [](const std::vector<double>& values) {
    return Tensor::Of(DType::kI32, {3}, values);
  };
  const std::vector inputs = {whole({7, -0x1p31, -7}), whole({0, -1, 2})};
  EXPECT_EQ(VerdictOn(program, inputs, whole({123, 456, -4})), kAgree);
  EXPECT_EQ(VerdictOn(program, inputs, whole({0, 0, -3})), kDiverge);
}

}  // namespace
}  // namespace difftest::harness
