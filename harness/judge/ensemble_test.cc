// What reruns decide that a derived bound cannot, and how sharp a verdict says it is.

#include "harness/inputs/prepare.h"
#include "harness/inputs/retype.h"
#include "harness/judge/compare.h"
#include "harness/judge/testing.h"

namespace difftest::harness {
namespace {

using enum Verdict;
using test::Floats;
using test::Ints;
using test::Noise;

class Earned : public testing::Test {
 protected:
  void Return(const test::Builder::Ref& result) {
    program_ = b_.Return({result});
    eager_ = reference::Native(JobOf(program_, b_.inputs())).Run().results.at(0);
  }
  Verdict On(const Tensor& y, const reference::Profile& profile = {}) const {
    return VerdictOn(program_, b_.inputs(), y, profile);
  }
  OpResult RowOn(const Tensor& y) const {
    return JudgeJob(JobOf(program_, b_.inputs()), {{}, Outputs{{y}}}).ops.back();
  }

  test::Builder::Ref Layers(int count, DType dtype) {
    auto x = b_.Input(test::As(dtype, Noise({32, 64}, 1)));
    for (int i = 0; i < count; ++i) {
      const Tensor weights = test::As(dtype, Scaled(Noise({64, 64}, 2 + i), 0.25));
      x = b_("linear", {b_("tanh", {x}), b_.Weight(weights)});
    }
    return x;
  }

  test::Builder b_;
  Program program_;
  Tensor eager_;
};

TEST_F(Earned, AnErrorOfItsResolutionShows) {
  for (const DType dtype : {DType::kF32, DType::kF16, DType::kBF16}) {
    b_ = {};
    Return(Layers(4, dtype));
    const OpResult row = RowOn(eager_);
    ASSERT_EQ(row.verdict, kAgree);
    const double resolution = row.resolution.value_or(1);
    EXPECT_LT(resolution, 64 * UnitRoundoff(dtype));
    for (const double side : {-1.5, 1.5})
      EXPECT_EQ(On(Scaled(eager_, 1 + side * resolution)), kDiverge);
  }
}

TEST_F(Earned, AVerdictRepeats) {
  Return(Layers(3, DType::kBF16));
  EXPECT_EQ(RowOn(eager_).ratio, RowOn(eager_).ratio);
}

TEST_F(Earned, OneWrongElementOrRowShows) {
  Return(Layers(4, DType::kBF16));
  const Tensor one = eager_.Clone();
  one.Set(100, one.At(100) + 0.25);
  EXPECT_EQ(On(one), kDiverge);
  const Tensor row = eager_.Clone();
  for (int64_t i = 64; i < 128; ++i) row.Set(i, row.At(i) * 1.05);
  EXPECT_EQ(On(row), kDiverge);
}

TEST_F(Earned, AProfileHoldsThroughALongRegion) {
  const Tensor x = Noise({16, 256}, 1);
  const Tensor w = Scaled(Noise({256, 256}, 2), 0.125);
  const auto weights = b_.Weight(w);
  Return(b_("linear", {b_("linear", {b_("linear", {b_.Input(x), weights}), weights}), weights}));
  Tensor y = x;
  for (int layer = 0; layer < 3; ++layer) {
    const Tensor next(DType::kF32, y.shape());
    for (int64_t i = 0; i < y.size(); ++i)
      next.Set(i, DotOfNarrowed(10)(RowAt(y, i / 256), RowAt(w, i % 256)));
    y = next;
  }
  const reference::Profile tf32 = {.inputs = reference::Profile::Inputs::kTf32};
  EXPECT_EQ(On(y), kDiverge);
  EXPECT_EQ(On(y, tf32), kAgree);
  EXPECT_EQ(On(Scaled(y, 1.01), tf32), kDiverge);
}

TEST_F(Earned, ANormOfAMillionElementsIsSharp) {
  const Shape shape = {1, 1 << 20};
  Return(b_("layer_norm", {b_.Input(Noise(shape, 1)), Ints{shape[1]}}));
  EXPECT_EQ(On(eager_), kAgree);
  EXPECT_EQ(On(Scaled(eager_, 1.005)), kDiverge);
}

TEST_F(Earned, WhatRoundingSwampsIsInconclusive) {
  const auto x = b_.Input(test::As(DType::kBF16, Noise({256}, 1)));
  Return(b_("sub.Scalar", {b_("add.Scalar", {x, 100}), 100}));
  EXPECT_EQ(On(eager_), kInconclusive);
}

TEST_F(Earned, ManyElementsThatMayBeAnythingAreNoAgreement) {
  const Tensor x = Noise({20}, 1);
  for (int64_t i = 0; i < 5; ++i) x.Set(i, 1e30);
  Return(b_("_to_copy", {b_.Input(x), 3}));
  const Tensor y = eager_.Clone();
  y.Set(0, 7);
  EXPECT_EQ(On(y), kAgree);
  EXPECT_EQ(RowOn(y).statistics.value_or(ErrorStatistics()).unchecked, 1);
  for (int64_t i = 1; i < 5; ++i) y.Set(i, 7);
  EXPECT_EQ(On(y), kInconclusive);
}

// Each product is lost beside the bias, so an engine lands on the step that fp64 falls short of.
TEST_F(Earned, ValuesThatRoundAlikeTipAlike) {
  const auto x = b_.Input(Tensor::Full(DType::kF32, {64, 1}, 1));
  const Tensor weights = Noise({40, 1}, 1);
  for (float& weight : weights.elements<float>()) weight = -1e-5F * std::abs(weight);
  const auto bias = b_.Weight(Tensor::Full(DType::kF32, {40}, 590));
  Return(b_("floor", {b_("linear", {x, b_.Weight(weights), bias})}));
  EXPECT_EQ(On(Tensor::Full(DType::kF32, {64, 40}, 590)), kAgree);
  EXPECT_EQ(On(Tensor::Full(DType::kF32, {64, 40}, 591)), kDiverge);
}

TEST_F(Earned, ASumThatAllButCancelsMayBeZero) {
  const auto sum = b_("sum", {b_.Input(Floats({3}, {3e11, -1e11, -2e11}))});
  Return(b_("mul.Scalar", {b_("clamp_max", {b_("abs", {sum}), 1}), 0.3}));
  EXPECT_EQ(On(Floats({}, {0})), kInconclusive);
}

// Each odd square loses 1 once the sum is past 2^25.
TEST_F(Earned, SquaresOfWholeNumbersMayAllRoundDown) {
  const Tensor x = Tensor::Full(DType::kF32, {40000}, 89);
  Return(b_("sum", {b_("pow.Tensor_Scalar", {b_.Input(x), 2.0})}));
  float sum = 0;
  for (const float y : x.elements<float>()) sum += y * y;
  EXPECT_EQ(On(Floats({}, {sum})), kAgree);
}

TEST_F(Earned, BesideAPoleAnInfinityIsNoProofOfAFault) {
  const auto near = b_("add.Scalar", {b_.Input(Tensor::Full(DType::kF16, {1}, 1)), 0.5707});
  Return(b_("tan", {near}));
  EXPECT_EQ(On(Tensor::Full(DType::kF16, {1}, HUGE_VAL)), kInconclusive);
}

TEST_F(Earned, TheLowestMaskAbsorbsEvenHugeScores) {
  const auto query = b_.Input(Floats({1, 1}, {-5e10}));
  const auto keys = b_.Input(Floats({2, 1}, {0, 6e14}));
  const auto values = b_.Input(Floats({2, 1}, {0, 1}));
  const auto mask = b_.Input(Floats({1, 1}, {RangeOf(DType::kF32).lowest}));
  Return(b_("scaled_dot_product_attention", {query, keys, values, mask}));
  EXPECT_NE(On(Floats({1, 1}, {0.5})), kDiverge);
}

TEST_F(Earned, ScoresThatOverflowDoNotMakeARowBlind) {
  const double lowest = RangeOf(DType::kF32).lowest;
  const auto query = b_.Input(Floats({1, 2}, {lowest, lowest}));
  const auto keys = b_.Input(Floats({2, 2}, {-1, 1.125, 1, 1}));
  Return(b_("scaled_dot_product_attention", {query, keys, b_.Input(Floats({2, 1}, {1, 0}))}));
  EXPECT_NE(On(Floats({1, 1}, {1})), kDiverge);
}

TEST_F(Earned, AScoreThatOverflowsMayMakeAMaskedRowNaN) {
  const auto queries = b_.Input(Floats({2, 1}, {0, RangeOf(DType::kF32).highest}));
  Return(b_("scaled_dot_product_attention",
            {queries, b_.Input(Floats({1, 1}, {2})), b_.Input(Floats({1, 1}, {1})),
             b_.Input(Floats({1, 1}, {-HUGE_VAL}))}));
  EXPECT_NE(On(Floats({2, 1}, {0, NAN})), kDiverge);
  EXPECT_EQ(On(Floats({2, 1}, {NAN, 0})), kDiverge);
}

TEST_F(Earned, ARowThatIsAllMaskedGivesZeros) {
  const auto mask = b_.Input(Floats({2, 1}, {0, -HUGE_VAL}));
  Return(b_("scaled_dot_product_attention", {b_.Input(Noise({2, 4}, 1)), b_.Input(Noise({3, 4}, 2)),
                                             b_.Input(Floats({3, 1}, {2, 2, 2})), mask}));
  EXPECT_EQ(On(Floats({2, 1}, {2, 0})), kAgree);
  EXPECT_EQ(On(Floats({2, 1}, {2, 2})), kDiverge);
  EXPECT_EQ(On(Floats({2, 1}, {2, NAN})), kDiverge);
}

TEST_F(Earned, ARemainderMayBeOfWhatF32Holds) {
  const auto large = b_("mul.Scalar", {b_("exp", {b_.Input(Noise({256}, 1))}), 1e9});
  Return(b_("remainder.Scalar", {large, 2}));
  EXPECT_NE(On(Tensor::Full(DType::kF32, {256}, 0)), kDiverge);

  b_ = {};
  Return(
      b_("fmod.Scalar", {b_("clamp_min", {b_("exp", {b_.Input(Floats({1}, {-9}))}), 0.3}), 0.1}));
  EXPECT_NE(On(eager_), kDiverge);
}

TEST_F(Earned, OfTwoVeryLowMasksTheHigherWins) {
  const auto query = b_.Input(Floats({1, 1}, {0}));
  const auto keys = b_.Input(Floats({2, 1}, {0, 0}));
  const auto values = b_.Input(Floats({2, 1}, {1, 3}));
  const auto mask = b_.Input(Floats({1, 2}, {-3.2e34, -3.6e34}));
  Return(b_("scaled_dot_product_attention", {query, keys, values, mask}));
  EXPECT_NE(On(Floats({1, 1}, {1})), kDiverge);
  EXPECT_NE(On(Floats({1, 1}, {2})), kAgree);
}

TEST_F(Earned, AConstantNaNIsDecided) {
  const auto x = b_.Input(Noise({8}, 1));
  const auto nan = b_("clone", {b_.Weight(Tensor::Full(DType::kF32, {8}, NAN))});
  Return(b_("where.self", {b_("isnan", {x}), nan, b_("exp", {x})}));
  const reference::Job job = JobOf(program_, b_.inputs());
  EXPECT_TRUE(JudgeJob(job, EngineSubject({}).Run(job, {})).decides_outputs());
}

TEST_F(Earned, RowsThatWereCopiedDoNotSpeakForOneThatWasComputed) {
  const auto cache = b_.Input(test::As(DType::kBF16, Noise({63, 64}, 1)));
  const auto x = b_.Input(test::As(DType::kBF16, Noise({1, 64}, 2)));
  const auto row = b_("sub.Scalar", {b_("add.Scalar", {x, 100}), 100});
  const auto padded = b_("constant_pad_nd", {cache, Ints{0, 0, 0, 1}});
  Return(b_("slice_scatter", {padded, row, 0, 63, 64}));
  EXPECT_EQ(On(eager_), kInconclusive);
}

TEST_F(Earned, OneNaNThatAnOverflowWouldExplainIsNoAgreement) {
  const Tensor x = test::As(DType::kF16, Noise({256}, 1));
  x.Set(0, 300);
  const auto input = b_.Input(x);
  Return(b_("tanh", {b_("mul.Tensor", {input, input})}));
  const Tensor y = eager_.Clone();
  y.Set(0, NAN);
  EXPECT_EQ(On(eager_), kAgree);
  EXPECT_NE(On(y), kAgree);
}

TEST_F(Earned, AnOutputNeedNotBeReadBackForTheNext) {
  const Tensor x = test::As(DType::kBF16, Noise({256}, 1));
  const auto sum = b_("add.Scalar", {b_.Input(x), 3});
  program_ = b_.Return({sum, b_("exp", {sum})});
  const reference::Job job = JobOf(program_, b_.inputs());
  const auto verdict = [&](double gain) {
    Observations observations;
    for (const size_t result : {0, 1}) {
      const Tensor y(DType::kBF16, x.shape());
      for (int64_t i = 0; i < y.size(); ++i)
        y.Set(i, result == 0 ? x.At(i) + 3 : gain * std::exp(x.At(i) + 3));
      observations.values[job.function->values[job.function->body.results[result]].key] = y;
    }
    const Judgement judgement = JudgeJob(job, observations);
    return WorstOf(judgement.ops, judgement.decides_outputs());
  };
  EXPECT_EQ(verdict(1), kAgree);
  EXPECT_EQ(verdict(1.02), kDiverge);
}

TEST_F(Earned, AnUnsortedTopKMayComeInAnyOrderAndNoMore) {
  const Tensor x = Floats({2, 4}, {1, 9, 5, 7, 8, 2, 6, 4});
  for (const bool gives_indices : {false, true}) {
    b_ = {};
    const auto [values, indices] = b_.Pair("topk", {b_.Input(x), 2, 1, true, false});
    Return(gives_indices ? indices : values);
    const auto verdict = [&](const std::vector<double>& places) {
      const Tensor y = Tensor::Of(eager_.dtype(), {2, 2}, places);
      for (int64_t i = 0; i < 4 && !gives_indices; ++i)
        y.Set(i, x.At(i / 2 * 4 + static_cast<int64_t>(y.At(i))));
      return On(y);
    };
    EXPECT_EQ(verdict({1, 3, 0, 2}), kAgree);
    EXPECT_EQ(verdict({3, 1, 2, 0}), kAgree);
    EXPECT_EQ(verdict({1, 1, 0, 2}), kDiverge);
    EXPECT_EQ(verdict({1, 2, 0, 2}), kDiverge);
  }
}

TEST_F(Earned, ATieIsEitherOfItsTwo) {
  Return(b_.Pair("topk", {b_.Input(Floats({4}, {3, 9, 9, 1})), 2}).second);
  EXPECT_EQ(On(Tensor::Of(DType::kI64, {2}, {1, 2})), kAgree);
  EXPECT_EQ(On(Tensor::Of(DType::kI64, {2}, {2, 1})), kAgree);
  EXPECT_NE(On(Tensor::Of(DType::kI64, {2}, {0, 3})), kAgree);
}

TEST_F(Earned, AtANearTieOnlyAnElementThatIsAsGoodMayBeNamed) {
  constexpr int64_t kLength = 64;
  const auto [values, indices] = b_.Pair("sort", {Layers(2, DType::kBF16), 1, true});
  Return(b_("slice.Tensor", {b_("_to_copy", {indices, 3}), 1, 0, 40}));
  ASSERT_EQ(On(eager_), kAgree);
  // Among so many places, some lie at ties of three and more.
  for (int64_t i = 1; i < 40; ++i) {
    const double far = eager_.At(i < 20 ? 39 : 0);
    for (const double index : {-1.0, double{kLength}, eager_.At(i - 1), far}) {
      const Tensor y = eager_.Clone();
      y.Set(i, index);
      ASSERT_EQ(On(y), kDiverge) << index << " at " << i;
    }
  }
}

TEST_F(Earned, AnIndexAtATieThatWasComputedWithIsNotTakenOnTrust) {
  const auto x = b_("exp", {b_.Input(Tensor::Full(DType::kF32, {40, 100}, 1))});
  Return(b_("add.Scalar", {b_("argmax", {x, 1}), 1}));
  const Tensor y = eager_.Clone();
  y.Set(0, -5);
  EXPECT_EQ(On(eager_), kAgree);
  EXPECT_NE(On(y), kAgree);
}

TEST_F(Earned, AnUnsortedTopKBehindARegionKeepsEachValueWithItsIndex) {
  const auto [values, indices] = b_.Pair("topk", {Layers(2, DType::kF32), 4, 1, true, false});
  program_ = b_.Return({values, indices});
  const reference::Job job = JobOf(program_, b_.inputs());
  const std::vector<Tensor> eager = reference::Native(job).Run().results;
  const auto verdict = [&](bool swaps_values, bool swaps_indices) {
    Observations observations;
    for (size_t i = 0; i < 2; ++i) {
      const Tensor y = eager[i].Clone();
      for (int64_t k = 0; k < 2 && (i == 0 ? swaps_values : swaps_indices); ++k)
        y.Set(k, eager[i].At(1 - k));
      observations.values[job.function->values[job.function->body.results[i]].key] = y;
    }
    const Judgement judgement = JudgeJob(job, observations);
    return WorstOf(judgement.ops, judgement.decides_outputs());
  };
  EXPECT_EQ(verdict(false, false), kAgree);
  EXPECT_EQ(verdict(true, true), kAgree);
  EXPECT_EQ(verdict(false, true), kDiverge);
}

TEST_F(Earned, CodesThatAreRoundedAndThenCastAreSharp) {
  const auto scaled = b_("mul.Scalar", {Layers(2, DType::kBF16), 30});
  Return(b_("_to_copy", {b_("round", {scaled}), 2}));
  EXPECT_EQ(On(eager_), kAgree);
  EXPECT_EQ(On(Scaled(eager_, 1.04)), kDiverge);
}

TEST_F(Earned, AToleranceIsCarriedOnFromItsOwnOp) {
  const Tensor x = Noise({256}, 1);
  const auto input = b_.Input(x);
  const auto with_gain = [&](double scale, double of_tanh, double of_all) {
    Tensor y(DType::kF32, x.shape());
    for (int64_t i = 0; i < y.size(); ++i)
      y.Set(i, (x.At(i) + scale * of_tanh * std::tanh(x.At(i))) * of_all);
    return y;
  };
  const reference::Profile loose = {.tolerances = {{.op = "tanh", .rtol = 1e-2}}};
  const test::Builder start = b_;
  for (const double scale : {1e-3, -1.0}) {
    b_ = start;
    Return(b_("add.Tensor", {input, b_("mul.Scalar", {b_("tanh", {input}), scale})}));
    EXPECT_EQ(On(with_gain(scale, 1.009, 1)), kDiverge);
    EXPECT_NE(On(with_gain(scale, 1.009, 1), loose), kDiverge);
    EXPECT_EQ(On(with_gain(scale, 1.02, 1), loose), kDiverge);
    EXPECT_EQ(On(with_gain(scale, 1, 1.009), loose) == kDiverge, scale > 0);
  }
}

TEST_F(Earned, AMaskDoesNotStandForTheScoresBesideIt) {
  const Tensor mask(DType::kBool, {32, 64});
  for (int64_t i = 0; i < mask.size(); ++i) mask.Set(i, i % 4 == 0 ? 0 : 1);
  const auto x = b_.Input(test::As(DType::kBF16, Noise({32, 64}, 1)));
  const auto w = b_.Weight(test::As(DType::kBF16, Noise({64, 64}, 2)));
  const auto scores = b_("linear", {b_("tanh", {x}), w});
  Return(b_("masked_fill.Scalar", {scores, b_.Input(mask), -1e9}));
  const Tensor y = eager_.Clone();
  for (int64_t i = 0; i < y.size(); i += 4) y.Set(i, y.At(i) * 1.012);
  EXPECT_EQ(On(eager_), kAgree);
  EXPECT_EQ(On(y), kDiverge);
}

// The verdicts on the engine's own bf16 logits, on LibTorch's, and on the first 2% too large.
std::array<Verdict, 3> FromOutputsAlone(const std::string& model, uint64_t seed = 0) {
  const Program original = ReadProgram(test::SourcePath("corpus/models/" + model));
  const Program program = Retype(original, DType::kBF16);
  reference::Job job =
      Retype(Prepare(original, original.Entries(), {.seed = seed}).jobs, program).at(0);
  job.profile = EngineSubject({}).profile();
  const Tensor ours = LoadEngine(job, {.threads = 2}).Run(job.inputs).results.at(0);
  const Tensor eager = reference::Native(job).Run().results.at(0);
  const auto verdict = [&](const Tensor& y) {
    const Judgement judgement = JudgeJob(job, {{}, Outputs{{y}}});
    return WorstOf(judgement.ops, judgement.decides_outputs());
  };
  return {verdict(ours), verdict(eager), verdict(Scaled(ours, 1.02))};
}

TEST(WholeModelsInBf16, AGainOfTwoPercentShows) {
  for (const std::string model : {"resnet18.mlir", "t5.mlir"})
    EXPECT_THAT(FromOutputsAlone(model), testing::ElementsAre(kAgree, kAgree, kDiverge)) << model;
}

TEST(WholeModelsInBf16, OneWhoseRightRunsDifferInGainIsNotBlamed) {
  for (int seed = 0; seed < FullOrSample(4, 1); ++seed) {
    EXPECT_THAT(FromOutputsAlone("mobilenet_v3.mlir", seed),
                testing::ElementsAre(testing::Ne(kDiverge), testing::Ne(kDiverge), testing::_));
  }
}

}  // namespace
}  // namespace difftest::harness
