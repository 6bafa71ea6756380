#include "ir/testing.h"
#include "reference/reference.h"

namespace difftest::reference {
namespace {

using test::Builder;
using test::FailsWith;
using test::Floats;
using test::Ints;

Outputs RunNatively(const Program& program, const std::vector<Tensor>& inputs) {
  Job job = {&program, &program.Entry(), {}, inputs};
  for (const Weight& weight : program.weights) job.weights.push_back(weight.data);
  Native native(job);
  native.Run();  // Whatever a run writes to must be restored for the next.
  return native.Run();
}

auto Running(const std::string& body) {
  return [=] {
    RunNatively(
        ParseProgram("func.func @f(%x: !torch.tensor) {\n" + body + "\nreturn\n}", "m.mlir"),
        {Floats({2}, {1, 2})});
  };
}

TEST(Native, RunsAnOpThatNoCodeHereNames) {
  Builder b;
  const Program program = b.Return({b("cumsum", {b.Input(Floats({3}, {1, 2, 3})), 0})});
  EXPECT_EQ(RunNatively(program, b.inputs()).results.at(0), Floats({3}, {1, 3, 6}));
}

TEST(Native, BatchNormInTrainingLeavesTheCallersStatisticsAlone) {
  Builder b;
  const Tensor mean = Floats({1}, {5});
  const Program program = b.Return(
      {b("batch_norm", {b.Input(Floats({2, 1}, {1, 2})), test::kNone, test::kNone, b.Weight(mean),
                        b.Input(Floats({1}, {7})), true, 0.5, 1e-5, false})});
  RunNatively(program, b.inputs());
  EXPECT_EQ(mean, Floats({1}, {5}));
  EXPECT_EQ(b.inputs()[1], Floats({1}, {7}));
}

TEST(Native, NeverWritesToTheCallersInputsOrWeights) {
  Builder b;
  const auto x = b.Input(Floats({2}, {1, 2}));
  const auto weight = b.Weight(Floats({2}, {10, 20}));
  const Program program = b.Return({b("add_.Tensor", {x, b("neg_", {weight})})});
  const Outputs outputs = RunNatively(program, b.inputs());
  EXPECT_EQ(outputs.mutated_inputs.at(0), Floats({2}, {-9, -18}));
  EXPECT_EQ(b.inputs()[0], Floats({2}, {1, 2}));
  EXPECT_EQ(program.weights[0].data, Floats({2}, {10, 20}));
}

TEST(Native, ADeferredCopyDoesNotSeeLaterWrites) {
  const Program program = ParseProgram(R"(
    func.func @f(%x: !torch.vtensor) -> (!torch.vtensor, !torch.tensor, !torch.vtensor) {
      %v = torch.aten.abs %x : !torch.vtensor -> !torch.vtensor
      %t = torch.copy.to_tensor %x : !torch.tensor
      %before = torch.copy.to_vtensor %t : !torch.vtensor
      torch.overwrite.tensor.contents %v overwrites %t : !torch.vtensor, !torch.tensor
      %0 = torch.aten.neg_ %t : !torch.tensor -> !torch.tensor
      return %before, %t, %v : !torch.vtensor, !torch.tensor, !torch.vtensor
    })");
  EXPECT_THAT(
      RunNatively(program, {Floats({2}, {1, -2})}).results,
      testing::ElementsAre(Floats({2}, {1, -2}), Floats({2}, {-1, -2}), Floats({2}, {1, 2})));
}

TEST(Native, SaysWhereAProgramIsIllTyped) {
  EXPECT_THAT(
      Running("%0 = torch.aten.neg %x : !torch.tensor -> !torch.tensor<[3],f32>"),
      FailsWith("m.mlir:2:6: aten.neg: %0 is declared as !torch.tensor<[3],f32>, but it is 2 f32"));
  EXPECT_THAT(Running("%0 = torch.aten.neg %x : !torch.tensor -> !torch.tensor<*,si64>"),
              FailsWith("but it is 2 f32"));
  EXPECT_THAT(Running("%0 = torch.aten.mm %x, %x : !torch.tensor, !torch.tensor -> !torch.tensor"),
              FailsWith("m.mlir:2:6: aten.mm: self must be a matrix"));
  EXPECT_THAT(
      Running("%0 = torch.aten.view %x, %x : !torch.tensor, !torch.tensor -> !torch.tensor"),
      FailsWith("its operand 'size' must be"));
  EXPECT_THAT(Running("%0 = torch.aten.mm %x : !torch.tensor -> !torch.tensor"),
              FailsWith("its operand 'mat2' is missing"));
}

TEST(Native, RaisesWhatTheProgramRaises) {
  EXPECT_THAT(Running(R"(%s = torch.constant.str "rank {}"
                         %n = torch.aten.dim %x : !torch.tensor -> !torch.int
                         %m = torch.aten.format(%s, %n) : !torch.str, !torch.int -> !torch.str
                         torch.prim.RaiseException %m : !torch.str)"),
              FailsWith("m.mlir:5:26: prim.RaiseException: rank 1"));
}

TEST(Native, RefusesAnAbsurdTensorBeforeAllocatingIt) {
  Builder b;
  const Program program = b.Return({b("ones", {Ints{1000000, 1000000}})});
  EXPECT_THAT([&] { RunNatively(program, {}); }, FailsWith("too large"));
}

TEST(Native, HasNoOpThatTouchesFiles) {
  EXPECT_TRUE(Supports("aten.gt.int"));
  EXPECT_FALSE(Supports("aten.from_file"));
  EXPECT_FALSE(Supports("aten.save"));
}

}  // namespace
}  // namespace difftest::reference
