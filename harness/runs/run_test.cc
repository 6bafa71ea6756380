#include "harness/runs/run.h"

#include <stdexcept>

#include "harness/tests/testing.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

class ThrowingSubject : public Subject {
 public:
  std::string name() const override { return "thrower"; }
  Observations Run(const reference::Job& /*job*/,
                   const std::set<std::string>& /*without*/) override {
    throw std::runtime_error("out of registers");
  }
};

TEST(Run, ASubjectThatThrowsOnAValidProgramHasCrashed) {
  ThrowingSubject subject;
  const RunResult result =
      RunModel(ReadProgram(test::SourcePath("ir/mlir/testdata/generic.mlir")), subject, {});
  EXPECT_EQ(result.verdict, Verdict::kCrash);
  EXPECT_EQ(result.ops.at(0).cause, "out of registers");
}

TEST(Run, DriftShowsWhereTheSubjectLeavesFp64AndLibTorchDoesNot) {
  SlightlyWrongEngine subject("double/y@1", {});
  const RunResult result =
      RunModel(ReadProgram(test::SourcePath("ir/mlir/testdata/control_flow.mlir")), subject, {});
  EXPECT_THAT(KeysWith(Verdict::kDiverge, result.ops), testing::ElementsAre("double/y@1"));
  const auto drift = [&](const std::string& key) {
    return RowOf(result.ops, key).drift.value_or(Drift{-1, -1});
  };
  EXPECT_EQ(drift("double/y@0").subject, 0);
  EXPECT_NEAR(drift("double/y@2").subject, 1e-3, 1e-6);
  EXPECT_EQ(drift("double/y@2").reference, 0);
}

TEST(Run, AnUnknownOpInABranchThatIsNotTakenDoesNotMatter) {
  EngineSubject subject({});
  const auto verdict = [&](bool taken) {
    return RunModel(ParseProgram(Format(R"(
      func.func @f(%x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {{
        %taken = torch.constant.bool {}
        torch.prim.If %taken -> () {{
          torch.aten.no_such_op %x : !torch.vtensor<[2],f32>
          torch.prim.If.yield
        }} else {{
          torch.prim.If.yield
        }}
        return %x : !torch.vtensor<[2],f32>
      }})",
                                        taken)),
                    subject, {})
        .verdict;
  };
  EXPECT_EQ(verdict(false), Verdict::kAgree);
  EXPECT_EQ(verdict(true), Verdict::kUnsupported);
}

TEST(Run, WarnsOfDeadValuesAndTakesNoVerdictFromNaN) {
  EngineSubject subject({});
  const RunResult result = RunModel(ParseProgram(R"(
    func.func @f(%x: !torch.vtensor<[2],f32>) -> !torch.vtensor {
      %nan = torch.constant.float 0x7FF8000000000000
      %y = torch.aten.mul.Scalar %x, %nan : !torch.vtensor<[2],f32>, !torch.float -> !torch.vtensor
      return %y : !torch.vtensor
    })"),
                                    subject, {});
  EXPECT_EQ(result.verdict, Verdict::kInconclusive);
  EXPECT_THAT(result.warnings, testing::ElementsAre(testing::HasSubstr("the output y"),
                                                    testing::HasSubstr("dead values")));
}

}  // namespace
}  // namespace difftest::harness
