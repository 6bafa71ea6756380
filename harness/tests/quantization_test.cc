#include <cmath>

#include "harness/tests/testing.h"

namespace difftest::harness {
namespace {

using test::Ints;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr const char* kQuantize = "quantized_decomposed.quantize_per_tensor";
constexpr const char* kDequantize = "quantized_decomposed.dequantize_per_tensor";

// A subject whose code for x is `rounded(x / scale)` + 3.
Verdict JudgeQuantizer(const Tensor& x, double scale,
                       const std::function<double(double)>& rounded) {
  test::Builder b;
  const auto result = b(kQuantize, {b.Input(x), scale, 3, -128, 127, 1});
  const Program program = b.Return({result});
  const Tensor codes(DType::kI8, x.shape());
  for (int64_t i = 0; i < x.size(); ++i)
    codes.Set(i, std::clamp(rounded(x.At(i) / scale) + 3, -128.0, 127.0));
  return RowOf(JudgeJob(JobOf(program, b.inputs()), {{{result.name, codes}}}).ops, result.name)
      .verdict;
}

double ToEven(double x) { return std::nearbyint(x); }
double AwayFromZero(double x) { return std::round(x); }

TEST(TieRule, AnExactTieHasOneRightAnswer) {
  const Tensor ties = test::Floats({4}, {0.125, 0.375, -0.625, 100});
  EXPECT_EQ(JudgeQuantizer(ties, 0.25, ToEven), Verdict::kAgree);
  EXPECT_EQ(JudgeQuantizer(ties, 0.25, AwayFromZero), Verdict::kDiverge);
}

TEST(TieRule, EitherSideOfANearTieIsRight) {
  const Tensor near_ties = test::Floats({7}, {0.25, 0.35, -1.05, 1, 2, 4, 8});
  EXPECT_EQ(JudgeQuantizer(near_ties, 0.1, [](double x) { return std::floor(x); }),
            Verdict::kAgree);
  EXPECT_EQ(JudgeQuantizer(near_ties, 0.1, [](double x) { return std::ceil(x); }), Verdict::kAgree);
  EXPECT_EQ(JudgeQuantizer(near_ties, 0.1, [](double x) { return std::ceil(x) + 2; }),
            Verdict::kDiverge);
}

TEST(TieRule, OneCodeThatIsOffByOneAwayFromATieDiverges) {
  const Tensor x = test::Noise({1000}, 1);
  EXPECT_EQ(JudgeQuantizer(x, 0.01, ToEven), Verdict::kAgree);
  int count = 0;
  EXPECT_EQ(JudgeQuantizer(x, 0.01, [&](double y) { return ToEven(y) + (++count == 500 ? 1 : 0); }),
            Verdict::kDiverge);
}

class Quantized : public JudgedProgram {
 protected:
  Builder::Ref Activations(DType dtype, const Shape& shape, int zero_point) {
    return b_(kDequantize,
              {b_.Input(test::Codes(dtype, shape, 1)), 0.021, zero_point, -128, 255, 1});
  }
  Builder::Ref PerChannel(DType dtype, const Shape& shape, int axis, bool is_symmetric) {
    const Shape channels = {shape[axis]};
    const Tensor scales(DType::kF32, channels);
    for (int64_t i = 0; i < scales.size(); ++i)
      scales.Set(i, 1e-4 * static_cast<double>(3 + i % 7));
    return b_(
        "quantized_decomposed.dequantize_per_channel",
        {b_.Weight(test::Codes(dtype, shape, 2)), b_.Weight(scales),
         is_symmetric ? Builder::Operand(test::kNone) : b_.Weight(test::Codes(dtype, channels, 3)),
         axis, -128, 255, 1});
  }
  void Requantize(const Builder::Ref& x) { Op(kQuantize, {x, 0.013, 100, 0, 255, 0}); }
};

TEST_F(Quantized, FusedProductsAgree) {
  for (const DType input : {DType::kU8, DType::kI8}) {
    for (const DType weights : {DType::kU8, DType::kI8}) {
      const auto x = Activations(input, {2, 18, 7, 6}, 100);
      const auto convolved = b_(
          "conv2d",
          {x, PerChannel(weights, {18, 18, 3, 3}, 0, input == DType::kU8 && weights == DType::kI8),
           Weight({18}), Ints{1}, Ints{1}});
      Requantize(b_("relu", {b_("add.Tensor", {convolved, x})}));
      Requantize(b_("linear", {Activations(input, {3, 5, 45}, 7),
                               PerChannel(weights, {70, 45}, 0, false), Weight({70})}));
      Op("mm", {Activations(input, {5, 45}, 0), b_("t", {PerChannel(weights, {9, 45}, 0, false)})});
      Op("bmm", {Activations(input, {2, 5, 16}, 3), Activations(weights, {2, 16, 4}, 9)});
    }
  }
  ExpectAgreement();
}

TEST_F(Quantized, ProductsThatCannotUseCodesAgree) {
  // The scale changes along the sum; the sum is short; the convolution is depthwise.
  Op("linear", {Activations(DType::kU8, {5, 12}, 7), PerChannel(DType::kI8, {12, 12}, 1, false)});
  Requantize(
      b_("linear", {Activations(DType::kU8, {5, 3}, 7), PerChannel(DType::kI8, {4, 3}, 0, true)}));
  Requantize(b_("conv2d", {Activations(DType::kU8, {1, 5, 6, 6}, 7),
                           PerChannel(DType::kI8, {5, 1, 3, 3}, 0, true), test::kNone, Ints{1},
                           Ints{1}, Ints{1}, 5}));
  Op("fake_quantize_per_tensor_affine",
     {b_("mm", {Input({9, 20}), Weight({20, 9})}), 0.3, 2, -8, 7});
  ExpectAgreement();
}

TEST(Int8ResNet, AgreesOnIntegerKernelsAndWithoutThem) {
  const Program program = ReadProgram(test::SourcePath("corpus/models/resnet18_int8.mlir"));
  for (const std::set<std::string>& disabled : {std::set<std::string>(), {"all"}}) {
    const RunResult result =
        RunOnEngine(program, {.data = {.seed = disabled.size()}}, {.disabled_passes = disabled});
    EXPECT_THAT(Complaints(result.ops), IsEmpty());
    EXPECT_THAT(result.warnings, IsEmpty());
    // An integer kernel never materialises its dequantized weights.
    EXPECT_EQ(std::ranges::count_if(result.ops,
                                    [](const OpResult& row) {
                                      return row.op.ends_with("dequantize_per_channel") &&
                                             row.evidence == Evidence::kRegion;
                                    }),
              disabled.empty() ? 21 : 0);
  }
}

TEST(Int8ResNet, IgnoringTheWeightsZeroPointsDiverges) {
  const Program program = ReadProgram(test::SourcePath("corpus/models/resnet18_int8.mlir"));
  const reference::Job job =
      Prepare(program, program.Entries(), {.shapes = {{"arg0", {1, 3, 64, 64}}}}).jobs.at(0);
  reference::Job careless = job;
  for (size_t i = 0; i < job.weights.size(); ++i) {
    if (program.weights[i].name() == "_zero_point_9")
      careless.weights[i] = Scaled(job.weights[i], 0);
  }
  EXPECT_THAT(KeysWith(Verdict::kDiverge, JudgeJob(job, EngineSubject({}).Run(careless, {})).ops),
              ElementsAre(testing::_));
}

TEST(QuantizedTensors, OtherPeoplesFilesAgree) {
  SKIP_UNLESS_PRESENT(test::SharedPath("public/mlir"));
  for (const std::string name : {"quantized_decomposed", "resnet50_qdq", "matmul_bf16_dynamic"}) {
    EXPECT_THAT(
        Complaints(RunOnEngine(ReadProgram(test::SharedPath("public/mlir/" + name + ".mlir"))).ops),
        IsEmpty())
        << name;
  }
}

}  // namespace
}  // namespace difftest::harness
