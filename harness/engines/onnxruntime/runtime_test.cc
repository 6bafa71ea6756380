#include "fuzz/generate.h"
#include "fuzz/op_table.h"
#include "harness/engines/exposure.h"
#include "harness/engines/flat_subject.h"
#include "harness/engines/live.h"
#include "harness/engines/onnx/translate.h"
#include "harness/runs/campaign/trial.h"
#include "harness/tests/testing.h"
#include "ir/read.h"

namespace difftest::harness {
namespace {

using testing::IsEmpty;

RunResult RunOn(const std::string& name, const std::string& model, RunOptions options = {}) {
  const std::unique_ptr<Subject> subject = MakeLiveSubject(name, {.threads = 2});
  options.profile = subject->profile();
  return RunModel(ReadProgram(test::SourcePath(model)), *subject, options);
}

class OnnxRuntimeModel : public testing::TestWithParam<std::string> {};

TEST_P(OnnxRuntimeModel, AgreesAtEveryOp) {
  SKIP_UNLESS_PRESENT(test::SourcePath(GetParam()));
  if (IsSample() && GetParam().ends_with(".mil"))
    GTEST_SKIP() << "the sample has the smaller models";
  const RunResult result = RunOn("onnxruntime", GetParam(),
                                 {.function = GetParam().ends_with(".mil") ? "initialFrame" : ""});
  EXPECT_EQ(result.verdict, Verdict::kAgree);
  EXPECT_THAT(Complaints(result.ops), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Corpus, OnnxRuntimeModel,
                         testing::Values("corpus/models/mobilenet_v3.mlir",
                                         "corpus/models/tracker.mlmodelc"));
INSTANTIATE_TEST_SUITE_P(Shared, OnnxRuntimeModel,
                         testing::Values("../shared/models/resnet18.mlir",
                                         "../shared/models/mobilenet_v3.mlir",
                                         "../shared/models/t5.mlir",
                                         "../shared/models/video_segmentation.mil"));

// Above that level it takes integer kernels, which saturate on a machine without VNNI.
TEST(OnnxRuntime, RunsTheInt8Model) {
  EXPECT_EQ(RunOn("onnxruntime:basic", "corpus/models/resnet18_int8.mlir").verdict,
            Verdict::kAgree);
}

std::string CheckersComplaint(const Case& c) {
  const Runnable runnable = ToProgram(c);
  const FlatProgram flat = Flatten(JobOf(runnable));
  try {
    Serialize(to_onnx::Translate(flat.c, OutputsOf(flat), NamesOf(flat.c), c.settings.opset));
  } catch (const UnsupportedStep&) {
    return "";
  } catch (const UnsupportedError& error) {
    return error.what();
  }
  return "";
}

// With its optimizers off, its bugs are few enough that a slip of the translation stands out.
TEST(OnnxRuntime, EveryTranslationPassesTheCheckerAndMostlyAgrees) {
  reference::ExpectSmallCases();
  const Plan plan = {.subject = "onnxruntime:none",
                     .profile = MakeLiveSubject("onnxruntime", {})->profile()};
  for (const std::string& op : OpsOf(plan)) {
    const rc::Gen<Case> cases = fuzz::Cases({.ops = {op}, .kind = CaseKind::kOp}, RunNatively);
    std::map<Verdict, int> verdicts;
    for (int index = 0; index < 18; ++index) {
      Case c = fuzz::CaseAt(cases, 1, index);
      c.settings.opset = to_onnx::kOldestOpset + index % 6;
      const Outcome outcome = Try(c, plan);
      ++verdicts[Passes(outcome.verdict) ? Verdict::kAgree : outcome.verdict];
      EXPECT_EQ(CheckersComplaint(c), "") << ToText(c);
    }
    EXPECT_GE(verdicts[Verdict::kAgree], 4) << op;
    EXPECT_GT(verdicts[Verdict::kAgree], verdicts[Verdict::kDiverge] + verdicts[Verdict::kCrash])
        << op;
  }
}

// Its finding is one row with that of the one-pass variance, whose cases are smaller.
TEST(OnnxRuntime, OrdinaryGraphsComeUponTheLayerNormThatIsNone) {
  reference::ExpectSmallCases();
  const Plan plan = {.subject = "onnxruntime"};
  const rc::Gen<Case> cases =
      fuzz::Cases({.ops = OpsOf(plan), .kind = CaseKind::kGraph}, RunNatively);
  for (uint64_t index = 0; index < 20'000; ++index) {
    const Case c = fuzz::CaseAt(cases, 1, index);
    const Step& first = c.steps[0];
    if (first.op != "aten.mean.dim" || *first.Find<bool>("keepdim") ||
        c.variables[0].contents.At(0) > 50)
      continue;
    const std::optional<Failure> failure = Try(c, plan, true).failure;
    if (failure && failure->cause.find("--disable-pass LayerNormFusion") != std::string::npos &&
        failure->row && failure->row->ratio > 1e4)
      return;
  }
  ADD_FAILURE()
      << "no case shows it; if ONNX Runtime has mended it, say so in docs/reference/findings.md";
}

TEST(OnnxRuntime, RefusesOptionsThatItDoesNotHave) {
  EXPECT_THAT([] { MakeLiveSubject("onnxruntime:fast", {}); }, test::FailsWith("no level 'fast'"));
  EXPECT_THAT([] { MakeLiveSubject("onnxruntime", {.opset = 9}); },
              test::FailsWith("opsets 17 to 22"));
  EXPECT_THAT([] { MakeLiveSubject("onnxruntime", {.disabled_passes = {"ConvBnFusion"}}); },
              test::FailsWith("did you mean 'ConvBNFusion'"));
}

}  // namespace
}  // namespace difftest::harness
