// Both sides read one file, so an operand that both skip would go unnoticed.

#include "fuzz/generate.h"
#include "fuzz/op_table.h"
#include "harness/runs/campaign/trial.h"
#include "harness/tests/testing.h"
#include "ir/onnx/types.h"

namespace difftest::harness {
namespace {

std::vector<Case> CasesOf(const fuzz::OpRow& op, uint64_t count) {
  const rc::Gen<Case> generator =
      fuzz::Cases({.ops = {op.name}, .kind = CaseKind::kOp}, RunNatively);
  std::vector<Case> cases;
  for (uint64_t index = 0; index < count; ++index) {
    Case c = fuzz::CaseAt(generator, 5, index);
    if (Evaluate(c, RunNatively)) cases.push_back(std::move(c));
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
      Runnable runnable = ToProgram(c);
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

// As an .onnx file. Says whether the case is valid in its opset.
bool JudgeAsFile(const Case& c) {
  SCOPED_TRACE(Format("{} in opset {}", c.steps.back().op, c.onnx_opset));
  std::string bytes;
  if (c.elements() > 4096 || !RefusalOf([&] { bytes = ToOnnx(c); }).empty()) return false;
  const Program program = ParseProgram(bytes);
  const reference::Job job = JobOf(program, ToProgram(c).inputs);
  const auto judge = [&] {
    for (const OpResult& op : JudgeJob(job, SubjectFor(c, {})->Run(job, {})).ops) {
      EXPECT_FALSE(Fails(op.verdict)) << op.cause;
      EXPECT_THAT(op.cause, testing::Not(testing::HasSubstr("understand")));
    }
  };
  try {
    EXPECT_THAT(RefusalOf(judge), testing::Not(testing::HasSubstr("understand")));
  } catch (const InputError&) {
    // Its operands do not suit that version, and the reference has to say so too.
    EXPECT_THROW(reference::Native(job).Run(), InputError);
    return false;
  }
  return true;
}

TEST(NamedOperands, BothSidesReadThoseOfEveryVersionOfAnOp) {
  int tried = 0;
  const int step = FullOrSample(1, 5);
  for (int count = 0; const fuzz::OpRow& row : fuzz::AllOps()) {
    if (!onnx::IsOnnxOp(row.name) || count++ % step != 0) continue;
    std::vector<Case> cases = CasesOf(row, 6);
    for (int opset = 6; opset <= 27 && !cases.empty(); ++opset) {
      std::ranges::rotate(cases, cases.begin() + 1);
      for (Case& c : cases) c.onnx_opset = opset;
      tried += int{std::ranges::any_of(cases, JudgeAsFile)};
    }
  }
  EXPECT_GT(tried, FullOrSample(2500, 450));
}

}  // namespace
}  // namespace difftest::harness
