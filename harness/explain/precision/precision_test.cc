#include <cmath>
#include <numeric>

#include "harness/explain/precision/closeness.h"
#include "harness/explain/precision/meter.h"
#include "harness/tests/testing.h"

namespace difftest::harness {
namespace {

using test::Floats;
using testing::ElementsAre;

TEST(Closeness, IsTakenOverAllThatWasAdded) {
  Closeness closeness(Floats({1}, {4}), Floats({1}, {3}));
  closeness.Add(Floats({1}, {4}), Floats({1}, {4}));
  EXPECT_DOUBLE_EQ(closeness.sqnr_db(), 10 * std::log10(25));
  EXPECT_DOUBLE_EQ(closeness.cosine(), 28 / (5 * std::sqrt(32)));
  EXPECT_DOUBLE_EQ(Closeness(Tensor::Of(DType::kU8, {1}, {139}), Floats({1}, {138}), 128).sqnr_db(),
                   20);
}

TEST(Parts, AreModulesAndTheirKinds) {
  const std::map<size_t, OpToKeep> ops = {{0, {"a", "aten.mm", 1, "layers.0.mlp at model.py:7"}},
                                          {1, {"b", "aten.silu", 2, "layers.0.mlp"}},
                                          {2, {"c", "aten.add", 3, "model.py:9"}},
                                          {3, {"d", "aten.mm", 4, "layers.11.mlp at model.py:7"}},
                                          {4, {"e", "onnx.MatMul", 5, "/layers.1/fc2/MatMul"}}};
  const auto is = [](const std::string& module, const std::vector<size_t>& numbers) {
    return testing::FieldsAre(module, numbers);
  };
  EXPECT_THAT(PartsOf(ops, false), ElementsAre(is("layers.0.mlp", {0, 1}), is("", {2}),
                                               is("layers.11.mlp", {3}), is("/layers.1/fc2", {4})));
  EXPECT_THAT(PartsOf(ops, true),
              ElementsAre(is("layers.*.mlp", {0, 1, 3}), is("", {2}), is("/layers.1/fc2", {4})));
}

TEST(Closeness, TellsOverflowAndUnderflowFromMasksAndTails) {
  const auto half = [](const std::vector<double>& values) {
    return Closeness(Tensor::Of(DType::kF16, {2}, values), Floats({2}, values));
  };
  EXPECT_TRUE(half({1e5, 1}).overflowed());
  EXPECT_EQ(half({1e5, 1}).sqnr_db(), -HUGE_VAL);
  EXPECT_EQ(half({-3e38, 1}).sqnr_db(), HUGE_VAL);
  EXPECT_TRUE(half({1e-9, 0}).underflowed());
  EXPECT_FALSE(half({1e-9, 1}).underflowed());
}

std::vector<size_t> Worst(const std::vector<double>& harms, size_t most_runs, size_t& runs) {
  std::vector<size_t> ops(harms.size());
  std::iota(ops.begin(), ops.end(), 0);
  const auto harm = [&](std::span<const size_t> part) {
    ++runs;
    return std::accumulate(part.begin(), part.end(), 0.0,
                           [&](double sum, size_t op) { return sum + harms[op]; });
  };
  std::vector<size_t> worst;
  for (const Culprit& culprit : WorstOps(ops, harm, most_runs)) worst.push_back(culprit.op);
  return worst;
}

TEST(Ranking, FindsTheWorstOfManyOpsInFewRuns) {
  std::vector<double> harms(1000, 1e-3);
  harms[700] = 5;
  harms[3] = 2;
  harms[701] = 1;
  size_t runs = 0;
  EXPECT_THAT(Worst(harms, 1000, runs), ElementsAre(700, 3, 701, testing::_, testing::_));
  EXPECT_LT(runs, 90);
  EXPECT_THAT(Worst(harms, 0, runs), ElementsAre(700));
}

TEST(Ranking, PutsTheFirstOverflowFirstAndLeavesOutWhatDoesNoHarm) {
  size_t runs = 0;
  EXPECT_THAT(Worst({0, 1, HUGE_VAL, HUGE_VAL}, 100, runs), ElementsAre(2, 3, 1));
}

}  // namespace
}  // namespace difftest::harness
