#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "subject/testing.h"

namespace difftest::subject {
namespace {

using test::Floats;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

double Gate(double x) { return std::isnan(x) ? x : std::clamp(x + 3, 0.0, 6.0) / 6; }

using Functions = test::OnEveryTarget;

TEST_P(Functions, MatchTheCLibraryAtTheEdges) {
  const std::vector<std::pair<std::string, std::function<double(double)>>> functions = {
      {"abs", [](double x) { return std::abs(x); }},
      {"exp", [](double x) { return std::exp(x); }},
      {"hardsigmoid", Gate},
      {"hardswish", [](double x) { return x * Gate(x); }},
      {"log", [](double x) { return std::log(x); }},
      {"neg", std::negate()},
      {"reciprocal", [](double x) { return 1 / x; }},
      {"relu", [](double x) { return x < 0 ? 0 : x; }},
      {"rsqrt", [](double x) { return 1 / std::sqrt(x); }},
      {"sqrt", [](double x) { return std::sqrt(x); }},
      {"tanh", [](double x) { return std::tanh(x); }},
      {"ceil", [](double x) { return std::ceil(x); }},
      {"floor", [](double x) { return std::floor(x); }},
      {"round", [](double x) { return std::nearbyint(x); }},
  };
  const Tensor x = Floats({19}, {kNaN, kInfinity, -kInfinity, 0, -0.0, 1e-42, 1e-30, 0.5, 1, -1, 3,
                                 -3, 88, 89, -100, -104.5, 200, 3e38, -3e38});
  for (const auto& [name, function] : functions) {
    test::Builder b;
    const Tensor y = Run(b, b(name, {b.Input(x)}));
    for (int64_t i = 0; i < x.size(); ++i) {
      EXPECT_THAT(y.data<float>()[i],
                  testing::NanSensitiveFloatEq(static_cast<float>(function(x.At(i)))))
          << name << " of " << x.At(i);
    }
  }
}

TEST_P(Functions, ADivisorWrapsToTheIntegersWidth) {
  test::Builder b;
  const auto x = b.Input(Tensor::Of(DType::kI8, {2}, {100, -100}));
  // 300 is 44 in eight bits.
  EXPECT_EQ(Run(b, b("remainder.Scalar", {x, 300})), Tensor::Of(DType::kI8, {2}, {12, 32}));
  EXPECT_EQ(Run(b, b("floor_divide.Scalar", {x, 300})), Tensor::Of(DType::kI8, {2}, {2, -3}));
}

TEST_P(Functions, NaNWinsAnExtremumAndEqualsNothing) {
  test::Builder b;
  const auto left = b.Input(Floats({3}, {kNaN, 1, 2}));
  const auto right = b.Input(Floats({3}, {1, kNaN, 2}));
  for (const std::string name : {"maximum", "minimum"}) {
    EXPECT_THAT(test::ValuesOf(Run(b, b(name, {left, right}))),
                testing::ElementsAre(testing::IsNan(), testing::IsNan(), 2));
  }
  EXPECT_EQ(Run(b, b("ne.Tensor", {left, right})), Tensor::Of(DType::kBool, {3}, {1, 1, 0}));
  EXPECT_EQ(Run(b, b("ge.Tensor", {left, right})), Tensor::Of(DType::kBool, {3}, {0, 0, 1}));
}

TEST_P(Functions, BroadcastStrideAndConvertAcrossChunks) {
  constexpr int64_t kRows = 37;
  constexpr int64_t kColumns = 1031;
  const Tensor matrix = test::Noise({kColumns, kRows}, 1, true);
  const Tensor column(DType::kI32, {kRows, 1});
  for (int64_t i = 0; i < kRows; ++i) column.Set(i, static_cast<double>(i + 1));
  const Tensor expected(DType::kF32, {kRows, kColumns});
  for (int64_t i = 0; i < expected.size(); ++i) {
    expected.Set(i, matrix.At(i % kColumns * kRows + i / kColumns) * column.At(i / kColumns));
  }
  test::Builder b;
  EXPECT_EQ(Run(b, b("mul.Tensor", {b("t", {b.Input(matrix)}), b.Input(column)})), expected);
}

TEST_P(Functions, IntegersWrap) {
  test::Builder b;
  const auto x = b.Input(Tensor::Of(DType::kI8, {2}, {100, -128}));
  EXPECT_EQ(Run(b, b("mul.Scalar", {x, 3})), Tensor::Of(DType::kI8, {2}, {44, -128}));
}

RUN_ON_EVERY_TARGET(Functions);

}  // namespace
}  // namespace difftest::subject
