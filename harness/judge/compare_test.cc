#include "harness/judge/compare.h"

#include <limits>

#include "harness/tests/testing.h"

namespace difftest::harness {
namespace {

using enum Verdict;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// Each tensor has a second element that is exactly right, so that the first decides alone.
reference::Expectation Expecting(double oracle, double bound, DType dtype = DType::kF32) {
  return {.native = Tensor::Of(dtype, {2}, {oracle, 1}),
          .oracle = Tensor::Of(DType::kF64, {2}, {oracle, 1}),
          .bound = Tensor::Of(DType::kF64, {2}, {bound, 0})};
}

Comparison Judged(double value, const reference::Expectation& expected) {
  return Compare(Tensor::Of(expected.native.dtype(), {2}, {value, 1}), expected);
}

TEST(Compare, TheRatioIsAboveOneExactlyOutsideTheBound) {
  EXPECT_EQ(Judged(8.25, Expecting(8, 0.5)).ratio, 0.5);
  EXPECT_EQ(Judged(7.5, Expecting(8, 0.5)).verdict, kAgree);
  const Comparison outside = Judged(9, Expecting(8, 0.5));
  EXPECT_EQ(outside.verdict, kDiverge);
  EXPECT_EQ(outside.ratio, 2);
  EXPECT_EQ(outside.worst.value_or(WorstElement()).subject, 9);
  EXPECT_EQ(outside.statistics.value_or(ErrorStatistics()).outside, 1);
}

TEST(Compare, RoundsTheEndsSoThatATruncatingStoreShows) {
  const double ulp = 0x1p-10;
  const reference::Expectation expected = Expecting(1 + 0.9 * ulp, 1e-7, DType::kF16);
  EXPECT_EQ(Judged(1 + ulp, expected).verdict, kAgree);
  EXPECT_EQ(Judged(1, expected).verdict, kDiverge);
}

TEST(Compare, SpecialValuesMustMatchInClassAndSign) {
  EXPECT_EQ(Judged(kNaN, Expecting(kNaN, 0)).verdict, kAgree);
  EXPECT_EQ(Judged(kInfinity, Expecting(1e39, 1e32)).verdict, kAgree);
  EXPECT_EQ(Judged(kNaN, Expecting(2, 1)).verdict, kDiverge);
  EXPECT_EQ(Judged(0, Expecting(kNaN, 0)).verdict, kDiverge);
  EXPECT_EQ(Judged(-kInfinity, Expecting(kInfinity, 0)).verdict, kDiverge);
  EXPECT_EQ(Judged(kNaN, Expecting(2, kInfinity)).verdict, Verdict::kInconclusive);
}

TEST(Compare, IntegersAreComparedAsIntegers) {
  const Tensor right(DType::kI64, {});
  *right.data<int64_t>() = int64_t{1} << 60;
  const Tensor wrong = right.Clone();
  ++*wrong.data<int64_t>();
  EXPECT_EQ(Compare(wrong, {right, right, {}}).verdict, kDiverge);
}

TEST(Compare, NamesAWrongShapeOrDType) {
  EXPECT_EQ(Compare(test::Floats({1, 2}, {8, 1}), Expecting(8, 0)).cause,
            "it is 1x2 f32, and should be 2 f32");
  EXPECT_EQ(Compare(Tensor::Of(DType::kF64, {2}, {8, 1}), Expecting(8, 0)).verdict, kDiverge);
}

TEST(Compare, ACheckThatCannotFailIsNoVerdict) {
  const auto alone = [](double value, double bound) {
    const Tensor x = test::Floats({}, {value});
    return Compare(x,
                   {x, Tensor::Full(DType::kF64, {}, value), Tensor::Full(DType::kF64, {}, bound)})
        .verdict;
  };
  EXPECT_EQ(alone(1, 2), kInconclusive);
  EXPECT_EQ(alone(kNaN, 0), kInconclusive);
  EXPECT_EQ(alone(0, 0), kAgree);
}

TEST(Compare, BlamesLibTorchWhenOnlyItIsOutside) {
  const reference::Expectation expected = Expecting(8, 0.5);
  expected.native.Set(0, 10);
  EXPECT_EQ(Judged(8, expected).verdict, kReferenceWrong);
  EXPECT_EQ(Judged(10, expected).verdict, kDiverge);
}

TEST(Compare, ReplaysOnlyWhatIsOutside) {
  reference::Expectation expected = Expecting(8, 0.5);
  int replays = 0;
  expected.replay = [&](int64_t) { return ++replays, 2.0; };
  EXPECT_EQ(Judged(8.25, expected).verdict, kAgree);
  EXPECT_EQ(replays, 0);
  EXPECT_EQ(Judged(9, expected).ratio, 0.5);
  EXPECT_EQ(Judged(11, expected).verdict, kDiverge);
}

}  // namespace
}  // namespace difftest::harness
