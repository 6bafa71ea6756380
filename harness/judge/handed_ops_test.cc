// The judge with no Program: it is handed one op at a time.

#include <thread>

#include "harness/judge/judge.h"
#include "harness/tests/testing.h"

namespace difftest::harness {
namespace {

using test::Floats;
using testing::ElementsAre;

// relu(x · w) + 1, of which the subject shows `product` if it is defined, and `y`.
Judgement JudgeLayer(const Tensor& product, const Tensor& y) {
  Judge judge;
  const reference::Handle x = Judge::Input(Floats({1, 2}, {1, 2}));
  const reference::Handle w = Judge::Input(Floats({2, 2}, {3, -4, 5, 1}));
  const Judge::Site mm = judge.Apply("mm", "aten.mm", {x, w})[0];
  if (product.defined()) judge.Observe(mm, product);
  const Judge::Site relu = judge.Apply("relu", "aten.relu", {mm.value})[0];
  const Judge::Site sum = judge.Apply("y", "aten.add.Scalar", {relu.value, Constant(1.0)})[0];
  if (y.defined()) judge.Observe(sum, y);
  judge.Return("y", sum.value);
  return judge.Finish();
}

TEST(HandedOps, AgreeWhereTheSubjectIsRight) {
  const Judgement judgement = JudgeLayer({}, Floats({1, 2}, {14, 1}));
  EXPECT_THAT(KeysWith(Verdict::kAgree, judgement.ops), ElementsAre("mm", "relu", "y"));
  EXPECT_EQ(RowOf(judgement.ops, "mm").region, "y");
  EXPECT_TRUE(judgement.decides_outputs());
}

TEST(HandedOps, ChargeAnErrorOnlyToTheOpThatMadeIt) {
  const Judgement judgement = JudgeLayer(Floats({1, 2}, {12, -2}), Floats({1, 2}, {13, 1}));
  EXPECT_THAT(KeysWith(Verdict::kDiverge, judgement.ops), ElementsAre("mm"));
  EXPECT_THAT(KeysWith(Verdict::kAgree, judgement.ops), ElementsAre("relu", "y"));
}

TEST(HandedOps, DoNotPassAnOutputThatWasNeverShown) {
  const Judgement judgement = JudgeLayer(Floats({1, 2}, {13, -2}), {});
  EXPECT_THAT(judgement.missing_outputs, ElementsAre("y"));
  EXPECT_EQ(WorstOf(judgement.ops, judgement.decides_outputs()), Verdict::kInconclusive);
}

TEST(HandedOps, FollowAWriteThroughAViewAndLeaveTheInputAlone) {
  const Tensor given = Floats({2, 2}, {1, 2, 3, 4});
  const auto verdict = [&](const Tensor& y) {
    Judge judge;
    const reference::Handle x = Judge::Input(given);
    const reference::Handle row =
        judge.Apply("row", "aten.select.int", {x, Constant(int64_t{0}), Constant(int64_t{1})})[0]
            .value;
    judge.Apply("doubled", "aten.mul_.Scalar", {row, Constant(2.0)});
    judge.Return("x", x, y);
    const Judgement judgement = judge.Finish();
    return WorstOf(judgement.ops, judgement.decides_outputs());
  };
  EXPECT_EQ(verdict(Floats({2, 2}, {1, 2, 6, 8})), Verdict::kAgree);
  EXPECT_EQ(verdict(given), Verdict::kDiverge);
  EXPECT_EQ(given, Floats({2, 2}, {1, 2, 3, 4}));
}

// Two wide products in bf16, seen only at their end, so that the ensemble has to decide.
TEST(HandedOps, CatchASmallGainBehindAFusedRegionInBF16) {
  const auto data = [](unsigned seed) {
    return Judge::Input(test::As(DType::kBF16, test::Noise({256, 256}, seed)));
  };
  const auto verdict = [&](double gain) {
    Judge judge;
    const reference::Handle hidden = judge.Apply("h", "aten.mm", {data(1), data(2)})[0].value;
    const reference::Handle gated = judge.Apply("g", "aten.gelu", {hidden})[0].value;
    const Judge::Site y = judge.Apply("y", "aten.mm", {gated, data(3)})[0];
    judge.Observe(y, Scaled(judge.reference().Expect(y).native, gain));
    return RowOf(judge.Finish().ops, "y").verdict;
  };
  EXPECT_EQ(verdict(1), Verdict::kAgree);
  EXPECT_EQ(verdict(1.02), Verdict::kDiverge);
}

TEST(HandedOps, SayWhatIsWrongWithACall) {
  Judge judge;
  const reference::Handle x = Judge::Input(Floats({2}, {1, 2}));
  EXPECT_THROW(judge.Apply("y", "aten.no_such_op", {x}), UnsupportedError);
  EXPECT_THAT([&] { judge.Apply("y", "aten.mm", {x, x}); }, test::FailsWith("aten.mm"));
}

TEST(HandedOps, GoToSeveralJudgesAtOnce) {
  std::array<int, 4> divergences = {};
  std::vector<std::jthread> threads;
  for (size_t i = 0; i < divergences.size(); ++i) {
    threads.emplace_back([&, i] {
      const Tensor y = Floats({1, 2}, {i % 2 == 0 ? 14.0 : 15.0, 1});
      for (int round = 0; round < 20; ++round)
        divergences.at(i) += Fails(RowOf(JudgeLayer({}, y).ops, "y").verdict) ? 1 : 0;
    });
  }
  threads.clear();
  EXPECT_THAT(divergences, ElementsAre(0, 20, 0, 20));
}

}  // namespace
}  // namespace difftest::harness
