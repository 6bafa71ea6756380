#include <gmock/gmock.h>

#include <cmath>

#include "ir/testing.h"
#include "reference/lock_step.h"
#include "reference/traits.h"

namespace difftest::reference {
namespace {

using testing::ElementsAre;

Handle Filled(const Shape& shape, double value) {
  return LockStep::Input(Tensor::Full(DType::kF32, shape, value));
}

TEST(Traits, HoldForEveryOverloadAndInPlace) {
  EXPECT_TRUE(HasTrait("aten.softmax.int", Trait::kActivation));
  EXPECT_TRUE(HasTrait("aten.tanh_", Trait::kActivation));
  EXPECT_FALSE(HasTrait("aten.tan", Trait::kActivation));
  for (const char* op : {"aten.einsum", "aten.mv", "aten.dot", "onnx.Gemm", "mil.conv"})
    EXPECT_TRUE(HasTrait(op, Trait::kProduct)) << op;
  EXPECT_FALSE(ReadsElements("aten.zeros_like"));
}

TEST(Oracle, KeepsWhatF32Loses) {
  LockStep run;
  const Site sum = run.Apply("aten.add.Tensor", {Filled({1}, 1), Filled({1}, 0x1p-30)})[0];
  const Expectation expected = run.Expect(sum);
  EXPECT_EQ(expected.native.At(0), 1);
  EXPECT_EQ(expected.oracle.At(0), 1 + 0x1p-30);
  EXPECT_GE(expected.bound.At(0), 0x1p-30);
  EXPECT_LE(expected.bound.At(0), 0x1p-22);
}

TEST(Bound, GrowsWithTheTermsOfASum) {
  const auto relative_bound = [](int64_t terms) {
    LockStep run;
    const Expectation expected =
        run.Expect(run.Apply("aten.dot", {Filled({terms}, 0.1), Filled({terms}, 0.3)})[0]);
    return expected.bound.At(0) / expected.oracle.At(0);
  };
  EXPECT_GT(relative_bound(4096), 4 * relative_bound(16));
  EXPECT_LT(relative_bound(4096), 4096 * 0x1p-24);
}

TEST(Bound, IsCarriedOnUntilAValueIsAdopted) {
  const auto bound_of_second_op = [](bool adopts) {
    LockStep run;
    const Site power = run.Apply("aten.exp", {Filled({1}, 0.7)})[0];
    if (adopts) run.Adopt(power, Tensor::Full(DType::kF32, {1}, 2));
    const Expectation expected = run.Expect(run.Apply("aten.neg", {power.value})[0]);
    EXPECT_NEAR(expected.oracle.At(0), adopts ? -2 : -std::exp(0.7), 1e-6);
    return expected.bound.defined() ? expected.bound.At(0) : 0;
  };
  EXPECT_GT(bound_of_second_op(false), 0);
  EXPECT_EQ(bound_of_second_op(true), 0);
}

TEST(Sites, KnowWhatTheyDependOn) {
  LockStep run;
  const Site base = run.Apply("aten.exp", {Filled({2, 2}, 1)})[0];
  const Site view = run.Apply("aten.t", {base.value})[0];
  const Site write = run.Apply("aten.neg_", {base.value})[0];
  EXPECT_EQ(view.kind, Site::Kind::kView);
  EXPECT_THAT(run.Apply("aten.abs", {view.value})[0].sources, ElementsAre(view.id, write.id));
  EXPECT_THAT(run.Apply("aten.zeros_like", {view.value})[0].sources, ElementsAre());
}

TEST(Reruns, ScatterAroundTheOracleAndRepeat) {
  const auto reruns = [] {
    LockStep run;
    const Handle x = LockStep::Input(test::Noise({4, 64}, 1));
    const Handle weights = LockStep::Input(test::Noise({4, 64}, 2));
    const Site y = run.Apply("aten.tanh", {run.Apply("aten.linear", {x, weights})[0].value})[0];
    const Expectation expected = run.Expect(y);
    std::vector<Tensor> results = expected.rerun().results;
    for (const Tensor& result : results) EXPECT_NEAR(result.At(0), expected.oracle.At(0), 1e-5);
    return results;
  };
  const std::vector<Tensor> first = reruns();
  ASSERT_GE(first.size(), 8);
  EXPECT_NE(first[0], first[1]);
  EXPECT_EQ(first, reruns());
}

}  // namespace
}  // namespace difftest::reference
