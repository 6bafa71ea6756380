#include "harness/inputs/make_up.h"

#include "harness/inputs/prepare.h"
#include "harness/tests/testing.h"
#include "ir/files/file.h"

namespace difftest::harness {
namespace {

using test::ValuesOf;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Ge;
using testing::Lt;

// Dumps that users keep depend on these numbers. They come from a Python version of random.h.
TEST(MakeUp, DrawsTheSameNumbersOnEveryMachineAndInEveryRelease) {
  EXPECT_THAT(ValuesOf(MakeUp(7, "w", DType::kF64, {2}, {})),
              ElementsAre(0.19560101359279267, -1.2609539196764938));
  EXPECT_THAT(ValuesOf(MakeUp(7, "w", DType::kF64, {2}, {Role::kPositive})),
              ElementsAre(0.5990565783792108, 1.4485325704041123));
  EXPECT_THAT(ValuesOf(MakeUp(7, "w", DType::kI64, {2}, {.index_limit = 1000})),
              ElementsAre(771, 839));
}

TEST(MakeUp, DependsOnTheSeedAndTheName) {
  const Tensor x = MakeUp(1, "a", DType::kF32, {8}, {});
  EXPECT_NE(MakeUp(2, "a", DType::kF32, {8}, {}), x);
  EXPECT_NE(MakeUp(1, "b", DType::kF32, {8}, {}), x);
}

TEST(MakeUp, FollowsAVarianceAndIndicesThroughViewsAndWrites) {
  const Program program = ParseProgram(R"(
    func.func @f(%ids: !torch.tensor<[64],si64>, %cache: !torch.tensor<[64],si64>) -> !torch.tensor {
      %int1 = torch.constant.int 1
      %table = torch.vtensor.literal(dense_resource<__elided__> : tensor<5x64xf32>) : !torch.vtensor
      %variance = torch.vtensor.literal(dense_resource<__elided__> : tensor<64xf32>) : !torch.vtensor
      %0 = torch.aten.copy_ %cache, %ids : !torch.tensor<[64],si64>, !torch.tensor<[64],si64> -> !torch.tensor
      %1 = torch.aten.embedding %table, %cache : !torch.vtensor, !torch.tensor<[64],si64> -> !torch.tensor
      %2 = torch.aten.unsqueeze %variance, %int1 : !torch.vtensor, !torch.int -> !torch.vtensor
      %3 = torch.aten.add.Scalar %2, %int1, %int1 : !torch.vtensor, !torch.int, !torch.int -> !torch.vtensor
      %4 = torch.aten.rsqrt %3 : !torch.vtensor -> !torch.vtensor
      return %1 : !torch.tensor
    })");
  const reference::Job job = Prepare(program, program.Entries(), {}).jobs.at(0);
  EXPECT_THAT(ValuesOf(job.inputs[0]), AllOf(Each(AllOf(Ge(0), Lt(5))), testing::Contains(4)));
  EXPECT_THAT(ValuesOf(job.weights[1]), Each(Ge(0.5)));
}

TEST(Calibrate, ScalesAFilterByAPowerOfTwo) {
  test::Builder b;
  const Tensor weight = test::Noise({64, 64}, 1);
  const Program program = b.Return(
      {b("linear", {b.Input(Scaled(test::Noise({64}, 2), 100)), b.Weight(weight.Clone())})});
  std::set<size_t> adjustable = {0};
  Calibrate(JobOf(program, b.inputs()), Roles(program), adjustable);
  EXPECT_EQ(program.weights[0].data, Scaled(weight, 1.0 / 256));  // 100 · √64 / 3 is 267.
}

TEST(Prepare, ChoosesSizesForABatchAnImageAndTheRest) {
  const Program program =
      ParseProgram("func @f(%a: tensor<?x3x?x?xf32>, %b: tensor<?x?xi64>) { return }");
  const Data data = Prepare(program, program.Entries(), {});
  EXPECT_EQ(Describe(data.jobs[0].inputs[0]), "1x3x224x224 f32");
  EXPECT_EQ(Describe(data.jobs[0].inputs[1]), "1x16 i64");
  EXPECT_THAT(data.assumed, Each(testing::HasSubstr("default sizes")));
}

TEST(Prepare, RecoversWhatARealBlobHolds) {
  const std::filesystem::path folder = test::SourcePath("corpus/models/tracker.mlmodelc");
  const Program whole = ReadProgram(folder);
  const Program bare = ParseProgram(FileContents(folder / "model.mil").text());
  const Data data = Prepare(bare, bare.Entries(), {});
  int count = 0;
  for (size_t i = 0; i < whole.weights.size(); ++i) {
    if (!whole.weights[i].blob || whole.weights[i].dtype != DType::kI32) continue;
    EXPECT_EQ(data.jobs[0].weights[i], whole.weights[i].data) << whole.weights[i].name();
    ++count;
  }
  EXPECT_GT(count, 10);
  EXPECT_THAT(Prepare(whole, whole.Entries(), {}).assumed,
              testing::Each(testing::HasSubstr("input")));
}

}  // namespace
}  // namespace difftest::harness
