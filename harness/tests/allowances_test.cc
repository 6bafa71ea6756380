// Where a result jumps, only a jump that LibTorch or the exact arithmetic makes passes.

#include "harness/base/text.h"
#include "harness/judge/testing.h"

namespace difftest::harness {
namespace {

using test::Floats;
using test::Ints;

class Allowances : public testing::Test {
 protected:
  void Return(const test::Builder::Ref& result) {
    program_ = b_.Return({result});
    inputs_ = b_.inputs();
    b_ = {};
  }

  // One ONNX op on inputs, the first of which has the result's dtype.
  void ReturnOnnx(const std::string& op, const std::vector<Tensor>& inputs,
                  const std::string& attributes, const Shape& shape) {
    const auto type = [](const Shape& sizes) {
      std::string text;
      for (const int64_t size : sizes) text += Format("{}{}", text.empty() ? "" : ",", size);
      return Format("!torch.vtensor<[{}],f32>", text);
    };
    std::vector<std::string> arguments;
    std::vector<std::string> names;
    std::vector<std::string> types;
    inputs_.clear();
    for (const Tensor& x : inputs) {
      names.push_back(x.defined() ? Format("%x{}", names.size()) : "%none");
      types.push_back(x.defined() ? type(x.shape()) : "!torch.none");
      if (!x.defined()) continue;
      arguments.push_back(names.back() + ": " + types.back());
      inputs_.push_back(x);
    }
    program_ = ParseProgram(Format(
        R"(func.func @main({0}) -> {1} attributes {{torch.onnx_meta.ir_version = 10 : si64, torch.onnx_meta.opset_version = 21 : si64}} {{
          %none = torch.constant.none
          %y = torch.operator "onnx.{2}"({3}) {{{4}}} : ({5}) -> {1}
          return %y : {1}
        }})",
        Join(arguments, ", "), type(shape), op, Join(names, ", "), attributes, Join(types, ", ")));
  }

  Tensor Eager() const {
    const reference::Job job = JobOf(program_, inputs_);
    return reference::Native(job).Run().results.at(0);
  }
  Tensor Ours() const { return subject::Engine(program_).Run(inputs_).results.at(0); }

  bool Takes(const Tensor& y) const { return VerdictOn(program_, inputs_, y) != Verdict::kDiverge; }
  // LibTorch's result, with one element changed.
  bool TakesAt(int64_t index, double value) const {
    const Tensor y = Eager().Clone();
    y.Set(index, value);
    return Takes(y);
  }

  // Each pixel holds its number, from 1.
  static Tensor Numbered(const Shape& shape, DType dtype = DType::kF32) {
    Tensor x(dtype, shape);
    for (int64_t i = 0; i < x.size(); ++i) x.Set(i, static_cast<double>(i + 1));
    return x;
  }

  test::Builder b_;
  Program program_;
  std::vector<Tensor> inputs_;
};

TEST_F(Allowances, ANearestResizeByAFactorTakesEagersPixelsInEachOfItsKernels) {
  // A small image, and one that is channels last, keep their pixels. A large one shifts them.
  for (const auto& [width, is_channels_last, pixel] :
       {std::tuple(10, false, 6), {200, false, 5}, {200, true, 6}}) {
    auto x = b_.Input(Numbered({1, 4, 2, width}));
    if (is_channels_last) x = b_("contiguous", {x, 2});
    Return(b_("upsample_nearest2d", {x, Ints{2, width}, 1.0, 1 + 0.5 / width}));
    EXPECT_EQ(Eager().At(5), pixel);
    EXPECT_EQ(Ours(), Eager());
    EXPECT_TRUE(Takes(Eager()));
    EXPECT_FALSE(TakesAt(5, 11 - pixel));
  }
}

TEST_F(Allowances, AWholePositionTakesThePixelBeforeOnlyIfEagerDoes) {
  Return(b_("upsample_nearest1d", {b_.Input(Numbered({1, 1, 4})), Ints{12}}));
  EXPECT_EQ(Eager().At(3), 2);
  EXPECT_FALSE(TakesAt(3, 1));

  Return(b_("upsample_nearest1d", {b_.Input(Numbered({1, 1, 2})), Ints{82}}));
  EXPECT_EQ(Eager().At(41), 1);
  EXPECT_EQ(Ours().At(41), 2);
  EXPECT_TRUE(Takes(Eager()));
  EXPECT_TRUE(Takes(Ours()));

  ReturnOnnx(
      "Resize", {Numbered({1, 1, 4}), {}, Floats({3}, {1, 1, 3})},
      R"(torch.onnx.coordinate_transformation_mode = "asymmetric", torch.onnx.nearest_mode = "floor")",
      {1, 1, 12});
  EXPECT_TRUE(TakesAt(3, 2));
  EXPECT_FALSE(TakesAt(3, 1));
}

TEST_F(Allowances, ANearestSampleOnATieTakesTheEvenPixel) {
  Return(b_("grid_sampler", {b_.Input(Numbered({1, 1, 1, 4})),
                             b_.Input(Floats({1, 1, 2, 2}, {-0.5, 0, 0, 0})), 1, 0, false}));
  EXPECT_EQ(Ours(), Floats({1, 1, 1, 2}, {1, 3}));
  EXPECT_TRUE(Takes(Ours()));
  EXPECT_FALSE(TakesAt(0, 2));
}

TEST_F(Allowances, AQuotientOrARemainderJumpsOnlyWithEager) {
  const auto operands = [&] {
    return std::vector<test::Builder::Operand>{b_.Input(Floats({2}, {1, 7})),
                                               b_.Input(Floats({2}, {0.1, 2}))};
  };
  Return(b_("floor_divide", operands()));
  EXPECT_TRUE(TakesAt(0, 9));
  EXPECT_FALSE(TakesAt(0, 10));

  // In fp64, 0.3 is a little less than 0.3F, and 0.1 than 0.1F.
  Return(b_("fmod.Scalar", {b_.Input(Floats({2}, {0.3, 0.25})), 0.1}));
  EXPECT_TRUE(Takes(Eager()));
  EXPECT_FALSE(TakesAt(0, 0.1));
  Return(b_("fmod.Scalar", {b_.Input(Floats({2}, {0.2, 0.25})), 0.1}));
  EXPECT_TRUE(Takes(Eager()));
}

TEST_F(Allowances, ALinearResizeMayWeighANaNInTheCornerByZero) {
  ReturnOnnx("Resize", {Floats({2, 2}, {0, 0, 0, NAN}), {}, Floats({2}, {1.5, 1.5})},
             R"(torch.onnx.mode = "linear")", {3, 3});
  EXPECT_TRUE(TakesAt(0, NAN));
}

TEST_F(Allowances, OneOfTheElementsThatAreWrittenToAPlaceStays) {
  const Tensor places = Tensor::Of(DType::kI64, {5}, {0, 0, 1, 1, 2});
  for (const std::string op : {"scatter.src", "index_copy"}) {
    Return(b_(op, {b_.Input(Floats({3}, {9, 9, 9})), 0, b_.Input(places),
                   b_.Input(Floats({5}, {1, 2, 5, 5, 7}))}));
    EXPECT_TRUE(Takes(Floats({3}, {1, 5, 7})));
    EXPECT_TRUE(Takes(Floats({3}, {2, 5, 7})));
    EXPECT_FALSE(Takes(Floats({3}, {9, 5, 7})));
    EXPECT_FALSE(Takes(Floats({3}, {2, 10, 7})));
  }
}

TEST_F(Allowances, ALongFourierTransformKeepsItsDigits) {
  for (const Tensor& x :
       {test::Noise({1, 3000, 1}, 1), Tensor::Full(DType::kF32, {1, 3000, 1}, 0.1003)}) {
    ReturnOnnx("DFT", {x}, "", {1, 3000, 2});
    EXPECT_TRUE(Takes(Eager()));
    EXPECT_TRUE(Takes(Ours()));
    EXPECT_FALSE(Takes(test::As(DType::kF32, test::As(DType::kBF16, Eager()))));
  }
}

TEST_F(Allowances, RoundingToDecimalsHasABound) {
  Return(b_("round.decimals", {b_.Input(Floats({4}, {0.125, 0.375, 1.2345, 2.675})), 2}));
  EXPECT_EQ(Ours(), Floats({4}, {0.12, 0.38, 1.23, 2.68}));
  EXPECT_TRUE(Takes(Ours()));
  EXPECT_TRUE(TakesAt(3, 2.67));  // 2.675F is below the tie.
  EXPECT_FALSE(TakesAt(0, 0.13));
  EXPECT_FALSE(TakesAt(2, 1.23001));
}

TEST_F(Allowances, InterpolatedBytesHaveABound) {
  unsigned seed = 0;
  for (const std::string op : {"upsample_bilinear2d", "upsample_bicubic2d",
                               "_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa"}) {
    for (const Ints& size : {Ints{40, 61}, {7, 5}, {23, 50}, {9, 31}, {2, 2}, {23, 31}}) {
      for (const bool aligns : {false, true}) {
        Return(b_(op, {b_.Input(test::Codes(DType::kU8, {1, 3, 23, 31}, ++seed)), size, aligns}));
        const Tensor y = Eager();
        EXPECT_EQ(VerdictOn(program_, inputs_, y), Verdict::kAgree) << op << " " << seed;
        const Tensor brighter = y.Clone();
        for (int64_t i = 0; i < y.size(); ++i) brighter.Set(i, std::min(y.At(i) + 3, 255.0));
        EXPECT_FALSE(Takes(brighter)) << op << " " << seed;
      }
    }
  }
}

TEST_F(Allowances, AnInstanceNormMayOverflowOnlyInTheChannelWhoseGainDoes) {
  ReturnOnnx("InstanceNormalization",
             {Floats({1, 2, 2}, {1, 1.5, 1, 1.5}), Floats({2}, {2e38, 2}), Floats({2}, {0, 0})}, "",
             {1, 2, 2});
  const Tensor y = Ours().Clone();
  EXPECT_TRUE(std::isfinite(y.At(0)));
  y.Set(0, NAN);
  EXPECT_TRUE(Takes(y));
  y.Set(2, NAN);
  EXPECT_FALSE(Takes(y));
}

// 20 steps of 0.05 round to 1, and a product of whole numbers has to be exact.
TEST_F(Allowances, AProductOfCodesIsNotJudgedByFloatsThatItNeverRead) {
  for (const bool returns_operand : {false, true}) {
    for (int steps = 1; steps < 128; ++steps) {
      b_ = {};
      const auto dequantized = [&](const test::Builder::Ref& codes, double scale) {
        return b_("quantized_decomposed.dequantize_per_tensor", {codes, scale, 0, -128, 127, 1});
      };
      const auto first = [](double code) {
        return Tensor::Of(DType::kI8, {1, 8}, {code, 0, 0, 0, 0, 0, 0, 0});
      };
      const auto x = dequantized(b_.Input(first(20)), 0.05);
      const auto y = b_("linear", {x, dequantized(b_.Weight(first(steps)), 9.0)});
      program_ = returns_operand ? b_.Return({y, x}) : b_.Return({y});
      const reference::Job job = JobOf(program_, b_.inputs());
      const Observations seen = EngineSubject({}).Run(job, {"remove-dead-code"});
      EXPECT_THAT(KeysWith(Verdict::kDiverge, JudgeJob(job, seen).ops), testing::IsEmpty())
          << steps;
    }
  }
}

}  // namespace
}  // namespace difftest::harness
