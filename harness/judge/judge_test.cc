// The judge and the bounds from both sides, on values that the tests compute themselves.

#include "harness/judge/judge_job.h"

#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>

#include <numbers>
#include "harness/explain/causes/diagnose.h"
#include "harness/judge/testing.h"

namespace difftest::harness {
namespace {

using enum Verdict;
using test::Builder;
using test::Floats;
using test::Ints;
using test::Noise;
using testing::ElementsAre;
using testing::IsEmpty;

std::vector<OpResult> JudgeDump(Builder& b, const Builder::Ref& result,
                                const NamedTensors& values) {
  const Program program = b.Return({result});
  return JudgeJob(JobOf(program, b.inputs()), {values}).ops;
}

Verdict JudgeLinear(const Tensor& x, const Tensor& weight, const Adder& dot) {
  const Tensor y(DType::kF32, {weight.shape()[0]});
  for (int64_t n = 0; n < y.size(); ++n) y.Set(n, dot(RowAt(x, 0), RowAt(weight, n)));
  Builder b;
  const auto result = b("linear", {b.Input(x), b.Weight(weight)});
  return JudgeDump(b, result, {{result.name, y}}).at(0).verdict;
}

TEST(Sums, NoRightOrderIsRefusedOnHostileData) {
  const std::vector<std::function<double(double, int64_t)>> kinds = {
      [](double noise, int64_t) { return noise; },
      [](double noise, int64_t) { return noise * 1e-20; },
      [](double noise, int64_t) { return noise * 1e15; },
      [](double noise, int64_t) { return noise + 100; },
      [](double, int64_t) { return 0.1; },
      [](double noise, int64_t k) { return (k % 2 == 0 ? 1 : -1) * (1 + noise / 8); },
  };
  for (const int64_t depth : {2, 9, 64, 4608, 65536}) {
    for (size_t kind = 0; kind < kinds.size(); ++kind) {
      const Tensor x = Noise({depth}, 1);
      const Tensor weight = Noise({4, depth}, 2);
      for (int64_t k = 0; k < depth; ++k) x.Set(k, kinds[kind](x.At(k), k));
      for (int64_t k = 0; k < weight.size(); ++k) weight.Set(k, kinds[kind](weight.At(k), 0));
      for (const size_t lanes : {1, 4, 16, 64}) {
        for (const bool fused : {false, true}) {
          EXPECT_NE(JudgeLinear(x, weight, DotInLanes(lanes, fused)), kDiverge)
              << depth << " terms of kind " << kind << " in " << lanes;
        }
      }
    }
  }
}

TEST(Sums, NarrowedInputsAndADroppedTermAreCaught) {
  const Adder tf32 = [](const Row& a, const Row& b) {
    const auto narrow = [](float x) {
      return std::bit_cast<float>((std::bit_cast<uint32_t>(x) + 0x1000) & ~0x1FFFU);
    };
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0F, std::plus(),
                              [&](float x, float y) { return narrow(x) * narrow(y); });
  };
  const Adder drops_last = [](const Row& a, const Row& b) {
    return DotInLanes(16, true)(Row(a.begin(), a.end() - 1), b);
  };
  for (const int64_t depth : {9, 64, 576, 4608}) {
    for (const Adder& wrong : {tf32, drops_last}) {
      EXPECT_EQ(JudgeLinear(Noise({depth}, 1), Noise({256, depth}, 2), wrong), kDiverge) << depth;
    }
  }
}

// On constant data our engine's sums in order lean one way, and only replay can clear them.
TEST(Sums, ReplayFollowsAConvolutionThroughBatchNormAndAnActivation) {
  const auto constant = [](const Shape& shape, double value) {
    return Tensor::Full(DType::kF32, shape, value);
  };
  Builder b;
  const auto statistic = b.Weight(constant({2}, 0.7));
  const auto sum =
      b("conv2d", {b.Input(constant({1, 4096, 3, 3}, 0.1)),
                   b.Weight(constant({2, 4096, 3, 3}, 0.3)), statistic, Ints{1}, Ints{1}});
  const auto result = b("relu", {b("batch_norm", {sum, statistic, statistic, statistic, statistic,
                                                  false, 0.1, 1e-5, false})});
  const Program program = b.Return({result});
  const reference::Job job = JobOf(program, b.inputs());
  Observations seen = EngineSubject({}).Run(job, {});
  EXPECT_THAT(KeysWith(kDiverge, JudgeJob(job, seen).ops), IsEmpty());

  int outside_without_replay = 0;
  reference::LockStep lock_step;
  lock_step.Run(job, [&](const reference::Site& site) {
    if (site.kind == reference::Site::Kind::kResult) {
      const reference::Expectation expected = lock_step.Expect(site);
      const Tensor& y = seen.values.at(result.name);
      for (int64_t i = 0; i < y.size(); ++i)
        outside_without_replay +=
            std::abs(y.At(i) - expected.oracle.At(i)) > expected.bound.At(i) ? 1 : 0;
    }
  });
  EXPECT_GT(outside_without_replay, 0);
}

TEST(Sums, AnAccumulatorMayStartFromAResidualThatIsAddedLater) {
  const Tensor x = Noise({2048}, 1);
  const Tensor weight = Noise({64, 2048}, 2);
  const Tensor y = Tensor::Full(DType::kF32, {64}, 1e5);
  Builder b;
  const auto result =
      b("add.Tensor", {b("linear", {b.Input(x), b.Weight(weight)}), b.Input(y.Clone())});
  for (int64_t k = 0; k < weight.size(); ++k)
    y.data<float>()[k / 2048] += x.data<float>()[k % 2048] * weight.data<float>()[k];
  EXPECT_THAT(Complaints(JudgeDump(b, result, {{result.name, y}})), IsEmpty());
}

class Chain : public testing::Test {
 protected:
  std::vector<OpResult> Given(const NamedTensors& values) { return JudgeDump(b_, last_, values); }

  Builder b_;
  Builder::Ref first_ = b_("mul.Scalar", {b_.Input(Floats({2}, {1, 2})), 2});
  Builder::Ref second_ = b_("add.Scalar", {first_, 1});
  Builder::Ref last_ = b_("neg", {second_});
};

TEST_F(Chain, OnePassFindsEveryFaultyOpAndBlamesNothingDownstream) {
  const auto ops = Given({{first_.name, Floats({2}, {2, 5})},
                          {second_.name, Floats({2}, {3, 6})},
                          {last_.name, Floats({2}, {-3, 6})}});
  EXPECT_THAT(KeysWith(kDiverge, ops), ElementsAre(first_.name, last_.name));
  EXPECT_THAT(KeysWith(kAgree, ops), ElementsAre(second_.name));
}

TEST_F(Chain, ARegionAgreesWithItsObservedValueOrIsInconclusive) {
  const auto right = Given({{second_.name, Floats({2}, {3, 5})}});
  EXPECT_EQ(RowOf(right, first_.name).verdict, kAgree);
  EXPECT_EQ(RowOf(right, first_.name).evidence, Evidence::kRegion);
  EXPECT_EQ(RowOf(right, last_.name).cause, "no observed value depends on it");

  const auto wrong = Given({{second_.name, Floats({2}, {3, 6})}});
  EXPECT_THAT(KeysWith(kDiverge, wrong), ElementsAre(second_.name));
  EXPECT_EQ(RowOf(wrong, first_.name).verdict, kInconclusive);
  EXPECT_EQ(RowOf(wrong, first_.name).region, second_.name);
}

TEST_F(Chain, AWrongOutputIsCaughtThoughEveryValueWasRight) {
  const Program program = b_.Return({last_});
  const reference::Job job = JobOf(program, b_.inputs());
  Observations seen = EngineSubject({}).Run(job, {});
  seen.outputs = Outputs{{Floats({2}, {0, 0})}};
  EXPECT_EQ(JudgeJob(job, seen).ops.back().op, "return");
  EXPECT_EQ(JudgeJob(job, seen).ops.back().verdict, kDiverge);
}

TEST(Judge, AMutatedInputIsAnOutput) {
  Builder b;
  const auto x = b.Input(Floats({2}, {1, 2}));
  const auto copy = b("clone", {x});
  b("neg_", {x});
  const Program program = b.Return({copy});
  const Observations forgets_to_write = {{}, Outputs{{Floats({2}, {1, 2})}}};
  EXPECT_THAT(KeysWith(kDiverge, JudgeJob(JobOf(program, b.inputs()), forgets_to_write).ops),
              testing::SizeIs(1));
}

TEST(Judge, AWrongViewDoesNotSpoilItsBase) {
  Builder b;
  const auto x = b.Input(Floats({2}, {1, 2}));
  const auto view = b("view", {x, Ints{2, 1}});
  const auto result = b("neg", {x});
  const auto ops = JudgeDump(
      b, result, {{view.name, Floats({2, 1}, {7, 7})}, {result.name, Floats({2}, {-1, -2})}});
  EXPECT_THAT(KeysWith(kDiverge, ops), ElementsAre(view.name));
}

TEST(Judge, TheOracleFollowsUnobservedWritesThroughViews) {
  Builder b;
  const auto base = b("div.Scalar", {b.Input(Floats({2, 2}, {1, 2, 3, 4})), 3});
  b("mul_.Scalar", {b("select.int", {base, 1, 0}), 30});
  const auto result = b("clone", {b("t", {base})});
  EXPECT_THAT(
      Complaints(JudgeDump(b, result, {{result.name, Floats({2, 2}, {10, 30, 2.0 / 3, 4.0 / 3})}})),
      IsEmpty());
  EXPECT_THAT(
      KeysWith(kDiverge,
               JudgeDump(b, result, {{result.name, Floats({2, 2}, {10, 30, 0.66667, 4.0 / 3})}})),
      ElementsAre(result.name));
}

TEST(Judge, AnUndefinedOrStraddledCastMayGiveEitherValue) {
  Builder b;
  const Tensor x = Tensor::Full(DType::kF32, {20}, 5);
  x.Set(0, 0);
  x.Set(1, std::exp(2.0));
  const auto real = b("log", {b.Input(x)});
  const auto whole = b("_to_copy", {real, 4});
  const auto verdict = [&](std::vector<double> values) {
    values.resize(20, 1);
    return RowOf(JudgeDump(b, whole, {{whole.name, Tensor::Of(DType::kI64, {20}, values)}}),
                 whole.name)
        .verdict;
  };
  EXPECT_EQ(verdict({123, 1, 1}), kAgree);
  EXPECT_EQ(verdict({0, 2, 1}), kAgree);
  EXPECT_EQ(verdict({0, 2, 2}), kDiverge);
}

TEST(Judge, AnOpWithNoBoundIsJudgedOnWeakEvidence) {
  Builder b;
  const auto result = b("lgamma", {b.Input(Floats({2}, {0.5, 4}))});
  const Tensor right = Floats({2}, {std::log(std::numbers::pi) / 2, std::log(6.0)});
  const OpResult row = JudgeDump(b, result, {{result.name, right}}).at(0);
  EXPECT_EQ(row.verdict, kAgree);
  EXPECT_EQ(row.evidence, Evidence::kWeak);
  EXPECT_EQ(JudgeDump(b, result, {{result.name, Scaled(right, 1.0001)}}).at(0).verdict, kDiverge);
}

// What LibTorch itself gives for the builder's result.
Tensor Right(Builder& b, const Builder::Ref& result) {
  const Program program = b.Return({result});
  return reference::Native(JobOf(program, b.inputs())).Run().results.at(0);
}

// With only the result observed: LibTorch's own passes, and one that is 0.1% off does not.
void ExpectRegionTellsRightFromWrong(Builder& b, const Builder::Ref& result) {
  const Tensor right = Right(b, result);
  EXPECT_EQ(RowOf(JudgeDump(b, result, {{result.name, right}}), result.name).verdict, kAgree);
  const Tensor wrong = right.Clone();
  for (float& element : wrong.elements<float>()) element *= std::abs(element) < 1e6F ? 1.001F : 1;
  EXPECT_EQ(RowOf(JudgeDump(b, result, {{result.name, wrong}}), result.name).verdict, kDiverge);
}

class Region : public testing::Test {
 protected:
  Builder::Ref Product(int64_t depth) {
    return b_("mm", {b_.Input(Noise({16, depth}, 1)), b_.Weight(Noise({depth, 16}, 2))});
  }

  // `value` above the diagonal, and zero elsewhere.
  Builder::Ref Mask(double value) {
    const Tensor mask(DType::kF32, {16, 16});
    for (int64_t i = 0; i < mask.size(); ++i) mask.Set(i, i % 16 > i / 16 ? value : 0);
    return b_.Weight(mask);
  }

  Builder b_;
};

TEST_F(Region, StaysTightThroughAViewAndADivision) {
  ExpectRegionTellsRightFromWrong(b_, b_("div.Scalar", {b_("t", {Product(4096)}), 3}));
}

TEST_F(Region, AnInfiniteMaskIsExact) {
  const auto scores =
      b_("add.Tensor", {Product(8), Mask(-std::numeric_limits<double>::infinity())});
  ExpectRegionTellsRightFromWrong(b_, b_("softmax.int", {b_("mul.Scalar", {scores, 0.3}), 1}));
}

TEST_F(Region, AHugeMaskDoesNotBlurADecomposedSoftmax) {
  const auto scores = b_("add.Tensor", {Product(8), Mask(-3e38)});
  ExpectRegionTellsRightFromWrong(
      b_, b_("exp", {b_("sub.Tensor", {scores, b_("amax", {scores, Ints{1}, true})})}));
}

TEST_F(Region, AHugeMaskDoesNotBlindWeakEvidence) {
  ExpectRegionTellsRightFromWrong(b_, b_("add.Tensor", {b_("atan", {Product(8)}), Mask(-1e9)}));
}

TEST_F(Region, AnIntermediateMayOverflow) {
  const auto x = b_.Input(Floats({3}, {100, 1, 2}));
  ExpectRegionTellsRightFromWrong(b_, b_("reciprocal", {b_("add.Scalar", {b_("exp", {x}), 1})}));
}

TEST_F(Region, IsNotClearedByAValueThatDoesNotTestIt) {
  const auto product = Product(8);
  const auto zeros = b_("zeros_like", {product});
  const auto row = b_("select.int", {product, 0, 0});
  const auto result = b_("relu", {product});
  const NamedTensors only_zeros = {{zeros.name, Right(b_, zeros)}};
  EXPECT_EQ(RowOf(JudgeDump(b_, result, only_zeros), product.name).verdict, kInconclusive);
  const NamedTensors right_row = {{row.name, Right(b_, row)},
                                  {result.name, Scaled(Right(b_, result), 2)}};
  EXPECT_EQ(RowOf(JudgeDump(b_, result, right_row), product.name).verdict, kInconclusive);
}

TEST_F(Region, AMaskBehindAnOpWithoutABoundIsDecided) {
  const auto product = Product(8);
  const auto result = b_("gt.Scalar", {b_("digamma", {product}), 0});
  const Program program = b_.Return({result});
  const Observations seen = {
      {{product.name, Right(b_, product)}, {result.name, Tensor::Full(DType::kBool, {16, 16}, 1)}}};
  EXPECT_THAT(KeysWith(kDiverge, JudgeJob(JobOf(program, b_.inputs()), seen).ops),
              ElementsAre(result.name));
}

// Wrong only while the activation is fused.
class BadFusion : public SlightlyWrongEngine {
 public:
  using SlightlyWrongEngine::SlightlyWrongEngine;
  bool streams() const override { return false; }

 protected:
  Observations RunOnce(const reference::Job& job, const std::set<std::string>& without) override {
    return without.contains("fuse-activation") ? EngineSubject({}).Run(job, without)
                                               : SlightlyWrongEngine::RunOnce(job, without);
  }
};

TEST(Narrow, NamesTheOpOrThePassBehindARegion) {
  Builder b;
  const auto result = b("relu", {b("mm", {b.Input(Noise({4, 8}, 1)), b.Weight(Noise({8, 4}, 2))})});
  const Program program = b.Return({result});
  const reference::Job job = JobOf(program, b.inputs());
  const auto cause = [&](Subject& subject) {
    const Observations seen = subject.Run(job, {});
    Judgement judgement = JudgeJob(job, seen);
    Diagnose(job, seen, &subject, judgement);
    return RowOf(judgement.ops, result.name).cause;
  };
  SlightlyWrongEngine bad_op(result.name, {});
  BadFusion bad_pass(result.name, {});
  EXPECT_THAT(cause(bad_op),
              testing::HasSubstr("the op that diverges is " + result.name + " (aten.relu"));
  EXPECT_THAT(cause(bad_pass), testing::HasSubstr("it agrees with --disable-pass fuse-activation"));
}

}  // namespace
}  // namespace difftest::harness
