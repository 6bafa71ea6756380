// Whole models: our own exports, and older exports by others where those are at hand.

#include <cmath>
#include <map>

#include "harness/inputs/make_up.h"
#include "harness/judge/compare.h"
#include "harness/runs/run.h"
#include "harness/tests/testing.h"
#include "ir/format.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr int kThreads = 2;

double Deviation(const Tensor& x) {
  double sum = 0;
  for (int64_t i = 0; i < x.size(); ++i) sum += x.At(i);
  return Distance(x, Tensor::Full(DType::kF64, x.shape(), sum / static_cast<double>(x.size())))
      .rms_error;
}

class Model : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    SKIP_UNLESS_PRESENT(test::SourcePath(GetParam()));
    const std::string_view name = testing::UnitTest::GetInstance()->current_test_info()->name();
    if (IsSample() && !GetParam().starts_with("corpus/") && !name.starts_with("Agrees"))
      GTEST_SKIP() << "a sample tries this only on the corpus's export of the same network";
    program_ = ReadProgram(test::SourcePath(GetParam()));
  }

  bool TakesImages() const { return program_.Entry().body.arguments.size() == 1; }
  reference::Job MadeUpJob(const DataOptions& data = {}) const {
    reference::Job job = Prepare(program_, program_.Entries(), data).jobs.at(0);
    job.profile = EngineSubject({}).profile();
    return job;
  }

  std::set<std::string> ProductKeys() const {
    std::set<std::string> keys;
    ForEachOp(program_.Entry(), [&](const Function& function, const Op& op) {
      if (HasTrait(op.name, reference::Trait::kProduct))
        keys.insert(function.values[op.results[0]].key);
    });
    return keys;
  }

  void ExpectAgreement(const DataOptions& data) {
    const reference::Job job = MadeUpJob(data);
    // Attention in one kernel hides two products, so that only the ensemble can judge it.
    const Judgement fused = JudgeJob(job, EngineSubject({.threads = kThreads}).Run(job, {}));
    EXPECT_THAT(Complaints(fused.ops), testing::Each(testing::EndsWith("agree weakly")));
    for (const std::string disabled : {"fuse-attention", "all"}) {
      SCOPED_TRACE(Format("seed {}, without {}", data.seed, disabled));
      const Judgement judgement =
          JudgeJob(job, EngineSubject({.threads = kThreads}).Run(job, {disabled}));
      EXPECT_THAT(Complaints(judgement.ops), IsEmpty());
      EXPECT_THAT(judgement.dead_values, IsEmpty());
      EXPECT_TRUE(judgement.undecided_outputs.empty());

      std::map<std::string, int> products_by_region;
      for (const std::string& key : ProductKeys()) {
        const OpResult& row = RowOf(judgement.ops, key);
        EXPECT_EQ(++products_by_region[row.region.empty() ? key : row.region], 1) << key;
      }
    }
  }

  Program program_;
};

TEST_P(Model, AgreesOnSeveralSeedsWithPassesOnAndOff) {
  for (uint64_t seed = 1; std::cmp_less_equal(seed, FullOrSample(5, 1)); ++seed) {
    ExpectAgreement({.seed = seed});
    if (TakesImages()) ExpectAgreement({.shapes = {{"arg0", {2, 3, 97, 131}}}, .seed = seed});
  }
}

TEST_P(Model, ActivationsStayFiniteAndVariedToTheLastLayer) {
  int layers = 0;
  reference::Native(
      MadeUpJob(),
      [&](const Op& op, const Tensor& value) -> std::optional<reference::Rescaling> {
        if (!HasTrait(op.name, reference::Trait::kProduct)) return {};
        ++layers;
        EXPECT_TRUE(std::ranges::all_of(value.elements<float>(), [](float x) {
          return std::isfinite(x);
        })) << op.location.line;
        // Queries are the smallest: they are scaled by up to 1/16, to keep softmax soft.
        EXPECT_THAT(Deviation(value), testing::AllOf(testing::Gt(1.0 / 32), testing::Lt(10)))
            << op.location.line;
        return {};
      })
      .Run();
  EXPECT_EQ(layers, ProductKeys().size());
}

TEST_P(Model, TheOutputDependsOnEachInput) {
  const reference::Job job = MadeUpJob();
  const Tensor output = reference::Native(job).Run().results.at(0);
  for (size_t i = 0; i < job.inputs.size(); ++i) {
    reference::Job other = job;
    other.inputs[i] =
        MakeUp(99, "other", job.inputs[i].dtype(), job.inputs[i].shape(), {.index_limit = 1000});
    // Rounding accounts for about a millionth.
    const double change = Distance(reference::Native(other).Run().results.at(0), output).rms_error /
                          Deviation(output);
    EXPECT_GT(change, 1e-3) << "input " << i;
  }
}

TEST_P(Model, ResultsDoNotDependOnTheThreadCount) {
  const reference::Job job = MadeUpJob();
  const Observations alone = EngineSubject({.threads = 1}).Run(job, {});
  EXPECT_TRUE(EngineSubject({.threads = 3}).Run(job, {}).values == alone.values);
}

TEST_P(Model, AValueThatIsATenthOfAPercentOffIsNamedAndNoOther) {
  const reference::Job job = MadeUpJob();
  const std::set<std::string> products = ProductKeys();
  std::vector<std::string> closing;  // The observed value that each product is judged by.
  for (const OpResult& row : JudgeJob(job, EngineSubject({.threads = kThreads}).Run(job, {})).ops) {
    if (products.contains(row.value))
      closing.push_back(row.region.empty() ? row.value : row.region);
  }
  for (const size_t eighths : {2, 4, 7}) {
    const std::string& key = closing[closing.size() * eighths / 8];
    EXPECT_THAT(
        KeysWith(Verdict::kDiverge,
                 JudgeJob(job, SlightlyWrongEngine(key, {.threads = kThreads}).Run(job, {})).ops),
        ElementsAre(key));
  }
}

TEST_P(Model, IsJudgedTheSameValueByValueAsAllAtOnce) {
  const reference::Job job = MadeUpJob();
  const auto rows = [&](const Observations& observations) {
    std::vector<std::tuple<std::string, Verdict, std::optional<double>>> all;
    for (const OpResult& row : JudgeJob(job, observations).ops)
      all.emplace_back(row.value, row.verdict, row.ratio);
    return all;
  };
  EngineSubject engine({.threads = kThreads});
  const Observations streamed = engine.Start(job, {});
  EXPECT_THAT(streamed.values, IsEmpty());
  EXPECT_EQ(rows(streamed), rows(engine.Run(job, {})));
}

TEST_P(Model, TheArenaIsLittleLargerThanTheLiveSet) {
  const reference::Job job = MadeUpJob();
  const subject::Costs costs = LoadEngine(job, {.threads = kThreads}).Measure(job.inputs, 1);
  EXPECT_GT(costs.live_bytes, 0);
  EXPECT_LE(costs.arena_bytes * 5, costs.live_bytes * 6);
}

TEST_P(Model, ADumpOfOnlyTheOutputIsJudgedOnWeakEvidence) {
  const reference::Job job = MadeUpJob();
  const std::string key = job.function->values[job.function->body.results[0]].key;
  const Tensor output = LoadEngine(job, {.threads = kThreads}).Run(job.inputs).results.at(0);
  const OpResult right = RowOf(JudgeJob(job, {{{key, output}}}).ops, key);
  EXPECT_EQ(right.verdict, Verdict::kAgree);
  EXPECT_EQ(right.evidence, Evidence::kWeak);
  EXPECT_EQ(RowOf(JudgeJob(job, {{{key, Scaled(output, 1.001)}}}).ops, key).verdict,
            Verdict::kDiverge);
}

const auto kNameOfModel = [](const auto& model) {
  return std::filesystem::path(model.param).stem().string();
};
INSTANTIATE_TEST_SUITE_P(Corpus, Model,
                         testing::Values("corpus/models/resnet18.mlir",
                                         "corpus/models/mobilenet_v3.mlir",
                                         "corpus/models/t5.mlir"),
                         kNameOfModel);
INSTANTIATE_TEST_SUITE_P(Shared, Model,
                         testing::Values("../shared/models/resnet18.mlir",
                                         "../shared/models/mobilenet_v3.mlir",
                                         "../shared/models/t5.mlir"),
                         kNameOfModel);

// An engine that ignores an operand computes as if it were neutral. Lock step keeps the layers
// apart, so one run checks that operand of every layer.
void ExpectIgnoringItDiverges(const std::string& model, const std::string& op_name, size_t operand,
                              double neutral) {
  SCOPED_TRACE(Format("{}: operand {} of {}", model, operand, op_name));
  const Program program = ReadProgram(test::SourcePath("corpus/models/" + model + ".mlir"));
  reference::Job job = Prepare(program, program.Entries(), {}).jobs.at(0);
  job.profile = EngineSubject({}).profile();
  reference::Job careless = job;
  std::map<ValueId, size_t> weights;
  std::vector<std::string> affected;
  ForEachOp(*job.function, [&](const Function& function, const Op& op) {
    if (op.kind == OpKind::kWeight) weights[op.results[0]] = op.target;
    if (op.kind == OpKind::kAlias) weights[op.results[0]] = weights.at(op.operands[0]);
    if (op.name != op_name || !weights.contains(op.operands[operand])) return;
    Tensor& weight = careless.weights[weights.at(op.operands[operand])];
    weight = Tensor::Full(weight.dtype(), weight.shape(), neutral);
    affected.push_back(function.values[op.results[0]].key);
  });
  ASSERT_THAT(affected, testing::Not(IsEmpty()));

  const std::vector<OpResult> ops =
      JudgeJob(job, EngineSubject({.threads = kThreads}).Run(careless, {})).ops;
  for (std::string& key : affected)
    key = RowOf(ops, key).region.empty() ? key : RowOf(ops, key).region;
  EXPECT_THAT(KeysWith(Verdict::kDiverge, ops), testing::UnorderedElementsAreArray(affected));
}

TEST(Corpus, IgnoringAnyBiasOrBatchNormStatisticDiverges) {
  for (const std::string model : {"resnet18", "mobilenet_v3"}) {
    for (size_t operand = 1; const double neutral : {1, 0, 0, 1}) {
      ExpectIgnoringItDiverges(model, "aten._native_batch_norm_legit_no_training", operand++,
                               neutral);
    }
    ExpectIgnoringItDiverges(model, "aten.linear", 2, 0);
  }
  ExpectIgnoringItDiverges("mobilenet_v3", "aten.conv2d", 2, 0);
  ExpectIgnoringItDiverges("t5", "aten.mul.Tensor", 0, 1);  // Its norms have a scale and no bias.
}

}  // namespace
}  // namespace difftest::harness
