// The fuzzer's generators and shrinker, with LibTorch to say what is valid.

#include <rapidcheck.h>

#include "fuzz/generate.h"
#include "fuzz/op_table.h"
#include "fuzz/shrink.h"
#include "harness/runs/campaign/trial.h"
#include "harness/tests/testing.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

using testing::IsEmpty;

rc::Gen<Case> CasesOf(const Plan& plan) {
  return fuzz::Cases({OpsOf(plan), TraceModels(plan), plan.kind}, RunNatively);
}

bool Raises(const Case& c) { return c.steps[0].op == "prim.RaiseException"; }

TEST(Generators, EveryOpOfTheEngineHasOne) {
  std::vector<std::string> missing;
  for (const std::string& op : subject::Ops()) {
    // A case holds no sequence. ci/tests/test_onnx_loops.py has these ops.
    if (op.starts_with("onnx.") && op.find("Sequence") != std::string::npos) continue;
    // The engine also answers to some overloads that PyTorch does not have.
    if (reference::Supports(op) && fuzz::FindOp(op) == nullptr) missing.push_back(op);
  }
  EXPECT_THAT(missing, IsEmpty());
  EXPECT_EQ(
      OpsOf({}).size() + OpsOf({.ops = {"onnx"}}).size() + OpsOf({.subject = "llama.cpp"}).size(),
      fuzz::AllOps().size());
}

TEST(Generators, EachGivesValidCasesThatItsBoundCanJudge) {
  // Its packed weights have a bug of their own.
  const Plan on_llama = {.subject = "llama.cpp:repack=off", .profile = {.has_ggml_kernels = true}};
  for (const fuzz::OpRow& op : fuzz::AllOps()) {
    const rc::Gen<Case> cases = fuzz::Cases({.ops = {op.name}, .kind = CaseKind::kOp}, RunNatively);
    int agreeing = 0;
    for (uint64_t index = 0; index < 12; ++index) {
      const Case c = fuzz::CaseAt(cases, 1, index);
      EXPECT_GT(std::ranges::count(c.steps, op.name, &Step::op), 0) << op.name;
      const Outcome outcome = Try(c, op.name.starts_with("ggml.") ? on_llama : Plan());
      EXPECT_FALSE(outcome.is_invalid || outcome.failure) << op.name << ", case " << index;
      agreeing += Passes(outcome.verdict) ? 1 : 0;
    }
    EXPECT_GE(agreeing, 4) << op.name;
  }
}

TEST(Generators, ACaseDependsOnlyOnItsSeedAndNumberAndItsTextMeansTheSame) {
  const rc::Gen<Case> cases = CasesOf({});
  const rc::Gen<Case> again = CasesOf({});
  std::set<std::string> texts;
  for (uint64_t index = 0; index < 1500; ++index) {
    Case c = fuzz::CaseAt(cases, 2, index);
    if (Raises(c)) continue;
    const Runnable direct = ToProgram(c);
    EXPECT_EQ(direct.inputs, ToProgram(fuzz::CaseAt(again, 2, index)).inputs);
    ASSERT_TRUE(Evaluate(c, RunNatively)) << index;
    const std::string text = ToText(c);
    texts.insert(text);
    const Runnable read = {ParseProgram(text), direct.inputs, &c};
    ASSERT_TRUE(RunNatively(read).has_value()) << text;
    const auto results_of = [](const Runnable& x) {
      return subject::Engine(x.program).Run(x.inputs).results;
    };
    ASSERT_EQ(results_of(read), results_of(direct)) << text;
  }
  EXPECT_GT(texts.size(), 1400);
}

TEST(Generators, ACaseOfOnnxOpsMeansTheSameAsAFileAndAsMlir) {
  const rc::Gen<Case> cases = CasesOf({.ops = {"onnx"}});
  for (uint64_t index = 0; std::cmp_less(index, FullOrSample(1000, 200)); ++index) {
    Case c = fuzz::CaseAt(cases, 2, index);
    const Runnable direct = ToProgram(c);
    ASSERT_TRUE(Evaluate(c, RunNatively)) << index;
    const auto results_of = [&](const Program& program) {
      return subject::Engine(program).Run(direct.inputs).results;
    };
    const std::string text = ToText(c);
    ASSERT_EQ(results_of(ParseProgram(text)), results_of(direct.program)) << text;
    try {
      ASSERT_EQ(results_of(ParseProgram(ToOnnx(c))), results_of(direct.program)) << text;
    } catch (const UnsupportedError& error) {
      ADD_FAILURE() << error.what() << "\n" << text;
    }
  }
}

TEST(Generators, GraphsHaveTwoToTwentyOps) {
  const rc::Gen<Case> cases = CasesOf({.kind = CaseKind::kGraph});
  std::set<size_t> lengths;
  for (uint64_t index = 0; index < 600; ++index)
    lengths.insert(fuzz::CaseAt(cases, 3, index).steps.size());
  EXPECT_EQ(*lengths.begin(), 2);
  EXPECT_EQ(*lengths.rbegin(), 20);
}

TEST(Mutations, KeepToTheModelsOpsAndChangeTheirSizesAndDTypes) {
  const std::string path = test::SourcePath("corpus/models/tracker.mlmodelc");
  const Program program = ReadProgram(path);
  std::set<std::string> own;
  ForEachOp(program.Entry(), [&](const Function&, const Op& op) {
    if (op.kind == OpKind::kOperator) own.insert(op.name);
  });
  const rc::Gen<Case> cases = CasesOf({.models = {path}});
  std::set<std::string> ops;
  std::set<std::string> convolved;
  for (uint64_t index = 0; index < 300; ++index) {
    const Case c = fuzz::CaseAt(cases, 4, index);
    const Outcome outcome = Try(c, {});
    EXPECT_FALSE(outcome.is_invalid || outcome.failure) << index;
    for (const Step& step : c.steps) {
      ops.insert(step.op);
      if (step.op == "mil.conv") convolved.insert(Describe(c[step.Reads()[0]].contents));
    }
  }
  EXPECT_EQ(ops, own);
  EXPECT_GT(convolved.size(), 30);
  EXPECT_THAT(convolved, testing::Contains(testing::EndsWith("f32")));
}

bool HasLargeSum(const Case& c) {
  return std::ranges::any_of(c.steps, [&](const Step& step) {
    return step.op == "aten.sum" && ElementCount(c[step.Reads()[0]].shape) >= 5;
  });
}

TEST(Shrinking, TakesAGraphDownToTheLeastThatFails) {
  const rc::Gen<Case> cases =
      CasesOf({.ops = {"aten.sum", "aten.relu", "aten.mul"}, .kind = CaseKind::kGraph});
  int shrunk = 0;
  for (uint64_t index = 0; shrunk < 10; ++index) {
    const Case c = fuzz::CaseAt(cases, 5, index);
    if (!HasLargeSum(c)) continue;
    const Case least = fuzz::Minimize(c, RunNatively, HasLargeSum, [] { return false; });
    ++shrunk;
    ASSERT_EQ(least.steps.size(), 1);
    EXPECT_LE(least.elements(), 8);
    EXPECT_THAT(fuzz::UnusualArguments(least.steps[0]), IsEmpty());
    EXPECT_THAT(test::ValuesOf(least.variables[0].contents), testing::Each(0));
  }
}

TEST(Shrinking, ServesRapidChecksOwnSearchToo) {
  const rc::Gen<Case> cases = CasesOf({.ops = {"aten.conv2d"}, .kind = CaseKind::kOp});
  const auto fails = [](Case c) {
    return c.steps.back().op == "aten.conv2d" && Evaluate(c, RunNatively);
  };
  const Case least =
      rc::shrinkable::findLocalMin(cases(rc::Random(6), rc::kNominalSize), fails).first;
  EXPECT_EQ(least.elements(), 2);
}

// A generator's role only says where its op goes in a graph, and must not tell another story.
TEST(GeneratorRoles, AgreeWithTheTraits) {
  using enum reference::Trait;
  for (const fuzz::OpRow& op : fuzz::AllOps()) {
    for (const auto& [role, trait] : {std::pair(fuzz::Role::kProduct, kProduct),
                                      {fuzz::Role::kReduction, kReduction},
                                      {fuzz::Role::kView, kView},
                                      {fuzz::Role::kDequantize, kDequantizes}})
      EXPECT_TRUE(op.role != role || HasTrait(op.name, trait)) << op.name;
  }
}

}  // namespace
}  // namespace difftest::harness
