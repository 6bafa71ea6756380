#include "harness/runs/campaign/bugs.h"

#include "harness/tests/testing.h"

namespace difftest::harness {
namespace {

using testing::ElementsAre;

Finding WrongValues(const std::string& op, const Diagnosis& diagnosis,
                    const std::string& dtype = "f32") {
  Finding finding = {.op = op, .dtype = dtype, .row = OpResult()};
  finding.row->detail = {.diagnosis = diagnosis};
  return finding;
}

Finding Crash(const std::string& op, const std::string& cause) {
  return {.op = op, .kind = Symptom::kCrash, .cause = cause};
}

TEST(Bugs, OnePassIsOneBugAndItsExplainedFindingLeads) {
  const std::vector<Finding> findings = {
      WrongValues("mil.reshape", {.pass = "Propagation"}),
      WrongValues("aten.mm", {.pass = "Fusion"}),
      WrongValues("mil.relu", {.explanation = Note{"sign", ""}, .pass = "Propagation"}, "f16")};
  EXPECT_THAT(GroupedByBug(findings), ElementsAre(ElementsAre(2, 0), ElementsAre(1)));
}

TEST(Bugs, OneCauseInOneKindOfOpIsOneBugInAnyFormat) {
  const Diagnosis divisor = {Note{"variant", ""}};
  const std::vector<Finding> findings = {WrongValues("aten.avg_pool2d", divisor),
                                         WrongValues("onnx.AveragePool", divisor, "f16"),
                                         WrongValues("mil.avg_pool", {Note{"attribute", ""}}),
                                         WrongValues("aten.max_pool2d", divisor)};
  EXPECT_THAT(GroupedByBug(findings),
              ElementsAre(ElementsAre(0, 1), ElementsAre(2), ElementsAre(3)));
}

TEST(Bugs, ACrashIsToldByItsMessageAndASignalByItsOp) {
  const std::vector<Finding> findings = {
      Crash("aten.add.Tensor", "it failed: node step1 of shape {1,2} is unreachable"),
      Crash("mil.mul", "it failed: node step23 of shape {4} is unreachable"),
      Crash("mil.mul", "it failed: no kernel"),
      Crash("aten.linear", "it died of signal 11"),
      Crash("mil.matmul", "it died of signal 11"),
      Crash("mil.cast", "it died of signal 11")};
  EXPECT_THAT(GroupedByBug(findings),
              ElementsAre(ElementsAre(0, 1), ElementsAre(2), ElementsAre(3, 4), ElementsAre(5)));
}

}  // namespace
}  // namespace difftest::harness
