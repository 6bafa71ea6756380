// Both sides read one file, so an operand that both skip would go unnoticed.

#include "fuzz/generate.h"
#include "fuzz/op_table.h"
#include "harness/campaign/trial.h"
#include "harness/testing.h"
#include "ir/onnx/types.h"

namespace difftest::harness {
namespace {

using fuzz::Case;

std::vector<Case> CasesOf(const fuzz::OpRow& op, uint64_t count) {
  const rc::Gen<Case> generator =
      fuzz::Cases({.ops = {op.name}, .kind = fuzz::Kind::kOp}, RunNatively);
  std::vector<Case> cases;
  for (uint64_t index = 0; index < count; ++index) {
    Case c = fuzz::CaseAt(generator, 5, index);
    if (fuzz::Evaluate(c, RunNatively)) cases.push_back(std::move(c));
  }
  return cases;
}

template <typename Work>
std::string RefusalOf(const Work& work) {
  try {
    work();
  } catch (const UnsupportedError& error) {
    return error.what();
  }
  return "";
}

TEST(NamedOperands, EachSideRefusesOneThatItDoesNotKnow) {
  int tried = 0;
  for (const fuzz::OpRow& row : fuzz::AllOps()) {
    if (!onnx::IsOnnxOp(row.name) && !row.name.starts_with("mil.")) continue;
    for (const Case& c : CasesOf(row, 2)) {
      fuzz::Runnable runnable = fuzz::ToProgram(c);
      Op& op = *std::ranges::find(runnable.program.functions[0].body.ops, row.name, &Op::name);
      op.operands.push_back(op.operands[0]);
      op.operand_names.emplace_back("unheard_of");
      EXPECT_THAT(RefusalOf([&] { reference::Native(JobOf(runnable)).Run(); }),
                  testing::HasSubstr("'unheard_of'"))
          << row.name;
      EXPECT_THAT(RefusalOf([&] { subject::Engine(runnable.program).Run(runnable.inputs); }),
                  testing::HasSubstr("'unheard_of'"))
          << row.name;
      ++tried;
    }
  }
  EXPECT_GT(tried, 400);
}

// As an .onnx file, in each opset whose schemas accept the case. ONNX_SUBJECT names another engine.
TEST(NamedOperands, BothSidesReadThoseOfEveryVersionOfAnOp) {
  const char* other = std::getenv("ONNX_SUBJECT");  // NOLINT(concurrency-mt-unsafe)
  const Plan plan = {.subject = other != nullptr ? other : "engine"};
  int tried = 0;
  for (const fuzz::OpRow& row : fuzz::AllOps()) {
    if (!onnx::IsOnnxOp(row.name)) continue;
    for (Case c : CasesOf(row, other != nullptr ? 12 : 3)) {
      for (c.onnx_opset = 6; c.onnx_opset <= 27 && c.elements() < 4096; ++c.onnx_opset) {
        std::string bytes;
        if (!RefusalOf([&] { bytes = fuzz::ToOnnx(c); }).empty()) continue;
        const Program program = ParseProgram(bytes);
        reference::Job job = JobOf(program, fuzz::ToProgram(c).inputs);
        const std::unique_ptr<Subject> subject = SubjectFor(c, plan);
        job.profile = subject->onnx_profile();
        const std::string place = Format("{} in opset {}", row.name, c.onnx_opset);
        try {
          const Judgement judgement = Judge(job, subject->RunAsItShips(job));
          for (const OpResult& op : judgement.ops) {
            EXPECT_FALSE(Fails(op.verdict)) << place << ": " << op.cause;
            EXPECT_THAT(op.cause, testing::Not(testing::HasSubstr("understand"))) << place;
          }
          ++tried;
        } catch (const UnsupportedError& error) {
          EXPECT_THAT(error.what(), testing::Not(testing::HasSubstr("understand"))) << place;
        } catch (const std::exception& error) {
          ADD_FAILURE() << place << ": " << error.what();
        }
      }
    }
  }
  EXPECT_GT(tried, 4000);
}

}  // namespace
}  // namespace difftest::harness
