#include "fuzz/generate.h"
#include "harness/engines/exposure.h"
#include "harness/engines/flat_subject.h"
#include "harness/inputs/traced_case.h"
#include "harness/runs/campaign/plan.h"
#include "harness/tests/testing.h"

namespace difftest::harness {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// LibTorch as someone else's engine: it gives only what it is asked for.
class Outsider : public FlatSubject {
 public:
  // Spoils a step's result. It is told whether the step's first operand is a result too.
  using Fault = std::function<void(const Step&, bool is_operand_shown, Tensor&)>;

  explicit Outsider(Fault fault = {}, int repeat = 1)
      : FlatSubject({.repeat = repeat}), fault_(std::move(fault)) {}

  std::string name() const override { return "outsider"; }
  bool Supports(std::string_view op_name) const override { return op_name != lacking; }

  std::string lacking;
  bool is_op_by_op = false;
  size_t most_results = 1000;
  std::vector<size_t> asked;  // How many results each program had.

  bool takes_single_ops() const override { return is_op_by_op; }

 protected:
  Loaded Load(const Case& c, const Refs& results,
              const std::set<std::string>& /*without_passes*/) override {
    asked.push_back(results.size());
    if (results.size() > most_results) throw UnsupportedError("too many results");
    return [this, &c, results] {
      Case copy = c;
      for (size_t i = 0; i < c.steps.size(); ++i) {
        const Step& step = c.steps[i];
        EXPECT_FALSE(step.writes_in_place());
        const auto values =
            RunNatively(ToProgram(Excerpt(copy, {i}))).value_or(std::vector<Tensor>());
        for (size_t k = 0; k < step.results.size(); ++k)
          copy[step.results[k]].contents = values.at(k);
        if (fault_)
          fault_(step, std::ranges::count(results, step.Reads()[0]) > 0,
                 copy[step.results[0]].contents);
      }
      Values values;
      for (const Ref ref : results) values[ref.index] = copy[ref].contents;
      return values;
    };
  }

 private:
  Fault fault_;
};

TEST(Flatten, GivesTheSameResultsWithoutWrites) {
  reference::ExpectSmallCases();
  const rc::Gen<Case> cases =
      fuzz::Cases({.ops = OpsOf({.ops = {"add_", "mul_", "copy_", "fill_", "relu_", "add", "clone",
                                         "slice", "select", "permute", "transpose", "t", "reshape",
                                         "view", "unsqueeze", "expand", "contiguous"}}),
                   .kind = CaseKind::kGraph},
                  RunNatively);
  int scatters = 0;
  for (uint64_t index = 0; index < 1500; ++index) {
    const Case c = fuzz::CaseAt(cases, 1, index);
    // In half precision LibTorch, which is the subject here, leaves its own bounds.
    const auto is_half = [](const Variable& x) { return IsHalf(x.dtype); };
    if (!c.writes_in_place() || std::ranges::any_of(c.variables, is_half)) continue;
    const Runnable runnable = ToProgram(c);
    const reference::Job job = JobOf(runnable);
    for (const Step& step : Flatten(job).c.steps) scatters += step.op.ends_with("_scatter") ? 1 : 0;
    Outsider outsider;
    EXPECT_THAT(KeysWith(Verdict::kDiverge, JudgeJob(job, Observe(outsider, job)).ops), IsEmpty())
        << ToText(c);
  }
  EXPECT_GT(scatters, 10);
}

// abs, tanh, neg and exp of one input in a chain, and a relu beside them.
class Exposure : public testing::Test {
 protected:
  RunResult RunOn(Outsider& subject) {
    test::Builder b;
    const auto x = b.Weight(test::Noise({3, 5}, 1));
    auto y = x;
    for (const char* op : {"abs", "tanh", "neg", "exp"}) keys_[op] = (y = b(op, {y})).name;
    const auto side = b("relu", {x});
    keys_["relu"] = side.name;
    return RunModel(b.Return({y, side}), subject, {.diagnosing = Diagnosing::kNot});
  }

  static Outsider::Fault Wrong(const std::string& op, bool only_when_fused = false) {
    return [=](const Step& step, bool is_operand_shown, Tensor& y) {
      if (step.op == op && (!only_when_fused || !is_operand_shown)) y = Scaled(y, 1.01);
    };
  }

  std::map<std::string, std::string> keys_;
};

TEST_F(Exposure, TheUntouchedProgramComesFirstAndThenEveryValue) {
  Outsider subject;
  EXPECT_THAT(Complaints(RunOn(subject).ops), IsEmpty());
  EXPECT_THAT(subject.asked, ElementsAre(2, 5));
}

TEST_F(Exposure, AnEngineThatGivesOnlyOutputsHasItsFaultyOpFound) {
  Outsider subject(Wrong("aten.tanh"));
  const RunResult result = RunOn(subject);
  EXPECT_THAT(KeysWith(Verdict::kDiverge, result.ops), ElementsAre(keys_["tanh"]));
}

TEST_F(Exposure, AFaultThatVanishesIsBisectedToItsTwoOpsEvenBesideAnother) {
  Outsider subject([](const Step& step, bool is_operand_shown, Tensor& y) {
    Wrong("aten.neg", true)(step, is_operand_shown, y);
    Wrong("aten.relu")(step, is_operand_shown, y);
  });
  const RunResult result = RunOn(subject);
  EXPECT_THAT(KeysWith(Verdict::kDiverge, result.ops), ElementsAre(keys_["neg"], keys_["relu"]));
  EXPECT_THAT(KeysWith(Verdict::kInconclusive, result.ops), ElementsAre(keys_["tanh"]));
  EXPECT_THAT(RowOf(result.ops, keys_["neg"]).cause,
              HasSubstr("vanishes once %" + keys_["tanh"] + " is observed"));
}

TEST_F(Exposure, ADivergenceStandsIfMoreResultsAreDeclined) {
  Outsider subject(Wrong("aten.tanh"));
  subject.most_results = 2;
  const RunResult result = RunOn(subject);
  EXPECT_THAT(KeysWith(Verdict::kDiverge, result.ops), ElementsAre(keys_["exp"]));
  EXPECT_THAT(result.warnings, ElementsAre(HasSubstr("too many results")));
}

TEST_F(Exposure, OpByOpTheReferenceStandsInForWhatIsLacking) {
  Outsider subject(Wrong("aten.exp"));
  subject.is_op_by_op = true;
  subject.lacking = "aten.tanh";
  const RunResult result = RunOn(subject);
  EXPECT_THAT(KeysWith(Verdict::kUnsupported, result.ops), ElementsAre(keys_["tanh"]));
  EXPECT_THAT(KeysWith(Verdict::kDiverge, result.ops), ElementsAre(keys_["exp"]));
  EXPECT_EQ(KeysWith(Verdict::kAgree, result.ops).size(), 3);
}

TEST_F(Exposure, RepeatingChargesAChangeToTheFirstOpThatShowsIt) {
  int runs = 0;
  const auto jitter = [&](const Step& step, bool /*is_operand_shown*/, Tensor& y) {
    if (step.op == "aten.tanh" && ++runs % 3 == 0) y = Scaled(y, 1 + 0x1p-23);
  };
  Outsider once(jitter);
  EXPECT_EQ(RunOn(once).verdict, Verdict::kAgree);
  Outsider repeated(jitter, 4);
  const RunResult result = RunOn(repeated);
  EXPECT_THAT(KeysWith(Verdict::kDiverge, result.ops), ElementsAre(keys_["tanh"]));
  EXPECT_THAT(RowOf(result.ops, keys_["tanh"]).cause, HasSubstr("it changes from run to run"));
}

}  // namespace
}  // namespace difftest::harness
