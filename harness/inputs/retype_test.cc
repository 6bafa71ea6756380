#include "harness/inputs/retype.h"

#include "harness/tests/testing.h"
#include "ir/mlir/printer.h"

namespace difftest::harness {
namespace {

using test::Ints;
using testing::IsEmpty;

std::vector<std::string> Overflows(const RunResult& result) {
  std::vector<std::string> values;
  for (const PrecisionLoss& loss : result.precision) {
    if (loss.overflowed) values.push_back(loss.value);
  }
  return values;
}

constexpr std::string_view kSquares = R"(program(1.3) { func main<ios18>(tensor<fp32, [99]> x) {
    tensor<fp32, [99]> large = mul(x = x, y = fp32(1000));
    tensor<fp32, [99]> squared = square(x = large);
    tensor<fp32, [99]> root = sqrt(x = squared);
    tensor<fp32, [99]> same = cast(x = root, dtype = string("fp32"));
  } -> (same); })";

TEST(Retype, NamesTheValueThatFirstOverflows) {
  const Program program = ParseProgram(kSquares);
  const RunResult half = RunOnEngine(program, {.dtype = DType::kF16});
  EXPECT_EQ(half.verdict, Verdict::kAgree);
  EXPECT_THAT(Overflows(half), testing::ElementsAre("squared", "root"));

  const RunResult brain = RunOnEngine(program, {.dtype = DType::kBF16});
  EXPECT_THAT(Overflows(brain), IsEmpty());
  // Eight bits give about 6 dB each.
  EXPECT_THAT(brain.precision.back().sqnr_db,
              testing::Optional(testing::AllOf(testing::Gt(42), testing::Lt(60))));
}

TEST(Retype, NamesAConstantThatDoesNotFit) {
  const Program program =
      ParseProgram(test::MilText("fp32 x", "fp32 y = real_div(x = x, y = fp32(1e6));", "y"));
  EXPECT_THAT(Overflows(RunOnEngine(program, {.dtype = DType::kF16})), testing::ElementsAre("y.y"));
}

TEST(Retype, KeepsWhatDecidesAShape) {
  const Program program = ParseProgram(test::MilText(
      "", "tensor<fp16, [301]> y = range_1d(end = fp16(301), start = fp16(0), step = fp16(1));",
      "y"));
  EXPECT_THAT(Complaints(RunOnEngine(program, {.dtype = DType::kBF16}).ops), IsEmpty());
}

TEST(Retype, ChangesDTypeOperandsAndMasksButNoSize) {
  test::Builder b;
  const auto x = b.Input(test::Noise({6}, 1));
  const auto mask = b("gt.Scalar", {x, 0});
  const Program program =
      b.Return({b("ones", {Ints{6}, 6}), b("zeros", {Ints{6}}), b("_to_copy", {mask, 6}),
                b("div.Tensor", {mask, mask}),
                b("masked_fill.Scalar", {x, mask, -RangeOf(DType::kF32).highest}),
                b("masked_fill.Scalar", {x, mask, -1e9})});
  const Program retyped = Retype(program, DType::kF16);
  const reference::Job job = Retype({JobOf(program, b.inputs())}, retyped).at(0);
  const Judgement judgement = JudgeJob(job, EngineSubject({}).Run(job, {}));
  EXPECT_THAT(Complaints(judgement.ops), IsEmpty());
  const std::vector<Tensor>& results = judgement.results.results;
  for (const Tensor& result : results) EXPECT_EQ(Describe(result), "6 f16");
  EXPECT_THAT(test::ValuesOf(results.at(4)), testing::Contains(-65504));
  EXPECT_THAT(test::ValuesOf(results.at(5)), testing::Contains(-HUGE_VAL));
  EXPECT_NO_THROW(ParseProgram(mlir::Print(retyped)));
}

TEST(Retype, TheCorpusAgreesInBothHalfTypes) {
  for (const std::string model : {"resnet18", "mobilenet_v3", "t5"}) {
    const Program program = ReadProgram(test::SourcePath("corpus/models/" + model + ".mlir"));
    for (const DType dtype : {DType::kF16, DType::kBF16}) {
      const RunResult result =
          RunOnEngine(program, {.dtype = dtype}, {.disabled_passes = {"fuse-attention"}});
      EXPECT_THAT(Complaints(result.ops), IsEmpty()) << model << " in " << Name(dtype);
      // Only the ensemble can judge attention that is fused.
      EXPECT_THAT(Complaints(RunOnEngine(program, {.dtype = dtype}).ops),
                  testing::Each(testing::EndsWith("agree weakly")))
          << model << " in " << Name(dtype);
      EXPECT_THAT(Overflows(result), IsEmpty()) << model << " in " << Name(dtype);
    }
  }
}

}  // namespace
}  // namespace difftest::harness
