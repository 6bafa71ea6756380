// What a model of somebody else's brings: ops that we lack, known outputs, locations and symbols.

#include "harness/inputs/prepare.h"
#include "harness/tests/testing.h"
#include "ir/files/tensor_file.h"

namespace difftest::harness {
namespace {

using enum Verdict;
using test::Floats;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Of `%x`, to `%y`. In the body, `T` stands for a tensor's type.
Program Export(std::string body, const std::string& sizes = "4") {
  for (size_t at = body.find(" T"); at != std::string::npos; at = body.find(" T", at))
    body.replace(at + 1, 1, Format("!torch.vtensor<[{}],f32>", sizes));
  return ParseProgram(
      Format("func.func @main(%x: !torch.vtensor<[{0}],f32>) -> !torch.vtensor<[{0}],f32> {{\n{1}\n"
             "return %y : !torch.vtensor<[{0}],f32>\n}}",
             sizes, body));
}

constexpr const char* kAroundALackingOp = R"(%a = torch.aten.exp %x : T -> T
    %b = torch.aten.digamma %a : T -> T
    %y = torch.aten.tanh %b : T -> T)";

TEST(StandIn, LetsTheOpsAroundItBeJudged) {
  const RunResult result = RunOnEngine(Export(kAroundALackingOp));
  EXPECT_EQ(result.verdict, kUnsupported);
  EXPECT_THAT(KeysWith(kUnsupported, result.ops), ElementsAre("b"));
  EXPECT_THAT(KeysWith(kAgree, result.ops), ElementsAre("a", "y"));
}

TEST(StandIn, HidesNoFaultBeforeOrAfterIt) {
  const Program program = Export(kAroundALackingOp);
  for (const std::string key : {"a", "y"}) {
    SlightlyWrongEngine subject(key, {});
    const RunResult result = RunModel(program, subject, {});
    EXPECT_EQ(result.verdict, kDiverge);
    EXPECT_THAT(KeysWith(kDiverge, result.ops), ElementsAre(key));
  }
}

class Expected : public testing::Test {
 protected:
  RunResult Run(Subject& subject, const NamedTensors& outputs) const {
    WriteSafetensors(scratch_ / "expected", {outputs});
    RunOptions options = {.data = {.spelled_inputs = {"4xf32=1 2 3 4"}}};
    options.expect = scratch_ / "expected";
    return RunModel(program_, subject, options);
  }

  std::string WhoIsOff(Subject& subject, const Tensor& expected) const {
    const RunResult result = Run(subject, {{"output0", expected}});
    EXPECT_EQ(result.verdict == kAgree, result.expected.at(0).off.empty());
    return result.expected.at(0).off;
  }

  test::Scratch scratch_;
  Program program_ = Export("%y = torch.aten.mul.Tensor %x, %x : T, T -> T");
  Tensor squares_ = Floats({4}, {1, 4, 9, 16});
  EngineSubject right_{{}};
  SlightlyWrongEngine wrong_{"y", {}};
};

TEST_F(Expected, SaysWhoIsOff) {
  EXPECT_EQ(WhoIsOff(right_, squares_), "");
  EXPECT_EQ(WhoIsOff(wrong_, squares_), "subject");
  EXPECT_EQ(WhoIsOff(right_, Scaled(squares_, 1.0001)), "expected");
  EXPECT_EQ(WhoIsOff(wrong_, Scaled(squares_, 1.001)), "reference");
  EXPECT_EQ(WhoIsOff(wrong_, Scaled(squares_, 2)), "all");
}

TEST_F(Expected, TellsNothingAfterARandomOp) {
  program_ = Export(R"(%n = torch.constant.none
      %y = torch.aten.rand_like %x, %n, %n, %n, %n, %n : T, !torch.none, !torch.none, !torch.none, !torch.none, !torch.none -> T)",
                    "999");
  WriteSafetensors(scratch_ / "expected", {{{"y", Tensor::Full(DType::kF32, {999}, 0.5)}}});
  RunOptions options;
  options.expect = scratch_ / "expected";
  EXPECT_EQ(RunModel(program_, right_, options).expected.at(0).off, "unknown");
}

TEST_F(Expected, MustFitTheOutputs) {
  EXPECT_THAT([&] { Run(right_, {{"output1", squares_}}); },
              test::FailsWith("'output1' names no further output"));
  EXPECT_THAT([&] { Run(right_, {{"y", Floats({2}, {1, 4})}}); },
              test::FailsWith("'y' is 2 f32, but output 0 of the model is 4 f32"));
}

TEST(Origin, IsTheModuleAndTheInnermostLineOutsidePyTorch) {
  const RunResult result = RunOnEngine(Export(R"(
      %a = torch.aten.exp %x : T -> T loc("head.act"("/home/net.py":7:2))
      %b = torch.aten.neg %a : T -> T loc(callsite("/lib/torch/nn/f.py":1:0 at "/home/net.py":9:0))
      %y = torch.aten.tanh %b : T -> T loc(unknown))"));
  EXPECT_EQ(RowOf(result.ops, "a").origin, "head.act at net.py:7");
  EXPECT_EQ(RowOf(result.ops, "b").origin, "net.py:9");
  EXPECT_EQ(RowOf(result.ops, "y").origin, "");
}

TEST(SymbolicShape, GivesSizesThatFitAndWarnsOfOthers) {
  const Program program =
      Export(R"(%s = torch.symbolic_int "s" {min_val = 20, max_val = 30} : !torch.int
      torch.bind_symbolic_shape %x, [%s], affine_map<()[s0] -> (s0, s0 * 2 + 1)> : T
      %y = torch.aten.exp %x : T -> T)",
             "?,?");
  const auto prepare = [&](const DataOptions& data) {
    return Prepare(program, program.Entries(), data);
  };
  EXPECT_EQ(prepare({}).jobs.at(0).inputs[0].shape(), (Shape{20, 41}));
  EXPECT_THAT(prepare({.shapes = {{"x", {30, 61}}}}).warnings, IsEmpty());
  EXPECT_THAT(prepare({.shapes = {{"x", {30, 60}}}}).warnings,
              ElementsAre(HasSubstr("not exported for a size of 60 on axis 1 of x")));
  EXPECT_THAT(prepare({.shapes = {{"x", {31, 63}}}}).warnings, testing::SizeIs(2));
}

TEST(MadeUpData, GivesAnAttentionMaskOnlyZerosAndOnes) {
  const Program program = Export(R"(%one = torch.constant.int 1
      %huge = torch.constant.float -3.4e38
      %m = torch.aten.rsub.Scalar %x, %one, %one : T, !torch.int, !torch.int -> T
      %y = torch.aten.mul.Scalar %m, %huge : T, !torch.float -> T)",
                                 "99");
  const std::vector<double> mask =
      test::ValuesOf(Prepare(program, program.Entries(), {}).jobs.at(0).inputs[0]);
  EXPECT_THAT(std::set(mask.begin(), mask.end()), ElementsAre(0, 1));
}

TEST(Memory, AModelWhoseValuesCannotFitIsNotStarted) {
  std::string body = "%y = torch.aten.exp %x : T -> T";
  for (int i = 1; i < 1000; ++i) body += Format("\n%v{} = torch.aten.exp %x : T -> T", i);
  const RunResult result = RunOnEngine(Export(body, "1000,1000000"));
  EXPECT_EQ(result.verdict, kUnsupported);
  EXPECT_THAT(result.ops.at(0).cause, HasSubstr("its values 4000.0 GB"));
}

// Other people's exports.
class PublicModel : public testing::TestWithParam<std::string> {};

TEST_P(PublicModel, AgreesWithEveryOpSupported) {
  const std::filesystem::path path = test::SharedPath("public/mlir/" + GetParam() + ".mlir");
  SKIP_UNLESS_PRESENT(path);
  EXPECT_EQ(RunOnEngine(ReadProgram(path)).verdict, kAgree);
}

INSTANTIATE_TEST_SUITE_P(Shared, PublicModel,
                         testing::Values("braggnn", "control_flow", "lenet", "masked_amax_i32",
                                         "masked_select_generic", "matmul_bf16_dynamic",
                                         "quantized_decomposed", "turbine_linear"),
                         [](const auto& model) { return model.param; });

TEST(PublicClip, MatchesItsPublishedResultOnItsPublishedWeights) {
  const std::string stem = test::SharedPath("public/mlir/clip_text_f32");
  SKIP_UNLESS_PRESENT(stem + ".mlir");
  RunOptions options;
  options.data.weights = stem + ".params.irpa";
  options.data.spelled_inputs = {"@" + stem + ".input.irpa"};
  options.expect = stem + ".expected.irpa";
  const RunResult result = RunOnEngine(ReadProgram(stem + ".mlir"), options);
  EXPECT_EQ(result.verdict, kAgree);
  EXPECT_THAT(result.assumed, IsEmpty());
  EXPECT_THAT(result.expected.at(0).subject_error, testing::Optional(testing::Lt(1e-5)));
}

}  // namespace
}  // namespace difftest::harness
