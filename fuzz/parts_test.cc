// What the fuzzer can be tested on without a reference to run its cases.

#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "fuzz/data.h"
#include "fuzz/op_table.h"
#include "fuzz/shrink.h"

namespace difftest::fuzz {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(OpTable, HasEachOpOnce) {
  std::set<std::string> names;
  for (const OpRow& op : AllOps()) {
    EXPECT_TRUE(names.insert(op.name).second) << op.name;
    EXPECT_EQ(FindOp(op.name), &op);
  }
}

TEST(OpTable, TellsWhichArgumentsAreUnusual) {
  const auto unusual = [](int64_t alpha) {
    return UnusualArguments(
        {"aten.add.Tensor", {{"self", Ref{0}}, {"other", Ref{1}}, {"alpha", alpha}}});
  };
  EXPECT_THAT(unusual(1), IsEmpty());
  EXPECT_THAT(unusual(2), ElementsAre("alpha"));
}

TEST(Data, DependsOnlyOnItsSeed) {
  const auto fill = [](uint64_t seed) { return Fill(DType::kF32, {64}, Pattern::kNormal, seed); };
  EXPECT_EQ(fill(1), fill(1));
  EXPECT_NE(fill(1), fill(2));
}

TEST(Data, ReachesBothEndsOfARange) {
  const Tensor x = FillBetween(DType::kI8, {200}, -1, 1, 3);
  std::set<double> values;
  for (int64_t i = 0; i < x.size(); ++i) values.insert(x.At(i));
  EXPECT_THAT(values, ElementsAre(-1, 0, 1));
}

TEST(Data, SaturatesWhenItIsConverted) {
  EXPECT_EQ(Converted(Tensor::Of(DType::kF32, {3}, {300, -300, NAN}), DType::kI8),
            Tensor::Of(DType::kI8, {3}, {127, -128, 0}));
}

// Stands for a reference on which each op gives its operand.
std::optional<std::vector<Tensor>> RunAsIdentity(const Runnable& runnable) {
  const Case& c = *runnable.source;
  const auto leaf = std::ranges::find_if(c.variables, &Variable::is_leaf);
  if (leaf == c.variables.end()) return std::nullopt;
  return std::vector(runnable.program.functions[0].body.results.size(), leaf->contents);
}

TEST(Shrinking, KeepsOnlyTheOpAndTheSizeThatFail) {
  Case c;
  Ref last = c.Add(
      {Variable::Source::kInput, DType::kF32, {37}, Fill(DType::kF32, {37}, Pattern::kNormal, 1)});
  for (const char* op : {"aten.relu", "aten.neg", "aten.abs"}) {
    const Ref result = c.Add({});
    c.steps.push_back({op, {{"self", std::exchange(last, result)}}, {result}});
  }
  ASSERT_TRUE(Evaluate(c, RunAsIdentity));
  const auto fails = [](const Case& x) {
    return std::ranges::count(x.steps, "aten.neg", &Step::op) > 0 && x.elements() >= 5;
  };
  const Case small = Minimize(c, RunAsIdentity, fails, [] { return false; });
  ASSERT_EQ(small.steps.size(), 1);
  EXPECT_EQ(small.steps[0].op, "aten.neg");
  EXPECT_EQ(small.elements(), 5);
}

}  // namespace
}  // namespace difftest::fuzz
