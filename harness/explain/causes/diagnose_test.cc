// Dumps whose values are made wrong by hand, with no planted fault and no experiment to help.

#include "harness/explain/causes/diagnose.h"

#include <cmath>
#include <numeric>

#include "harness/base/text.h"
#include "harness/explain/causes/guess_checker.h"
#include "harness/tests/testing.h"
#include "ir/random.h"

namespace difftest::harness {
namespace {

using test::Builder;
using test::Ints;
using test::kNone;
using test::Noise;
using testing::ElementsAre;
using testing::IsEmpty;

class Causes : public testing::Test {
 protected:
  Tensor Right(const Builder::Ref& value) {
    const Program program = b_.Return({value});
    return reference::Native(JobOf(program, b_.inputs())).Run().results.at(0);
  }

  OpResult Row(const Builder::Ref& value, const Tensor& wrong) {
    const Program program = b_.Return({value});
    const reference::Job job = JobOf(program, b_.inputs());
    const Observations seen = {{{value.name, wrong}}};
    Judgement judgement = JudgeJob(job, seen);

    Diagnose(job, seen, nullptr, judgement);
    return RowOf(judgement.ops, value.name);
  }

  std::vector<std::string> Say(const Builder::Ref& value, const Tensor& wrong) {
    const OpResult row = Row(value, wrong);
    EXPECT_EQ(row.verdict, Verdict::kDiverge);
    return Clauses(row.detail.value_or(Detail()).diagnosis);
  }

  std::vector<std::string> Say(const Builder::Ref& value, const ElementChange& change) {
    const Tensor right = Right(value);
    return Say(value, Changed(right, right.dtype(), change));
  }

  // Noise that no guess can give, in the chosen elements.
  ElementChange Spoiling(const std::function<bool(int64_t)>& is_hit) {
    return
        [this, is_hit](int64_t i, double y) { return is_hit(i) ? y + 1 + random_.Uniform() : y; };
  }

  Builder::Ref Convolution(const Builder::Ref& x, const Builder::Ref& w,
                           const Builder::Operand& bias = kNone) {
    return b_("conv2d", {x, w, bias, Ints{1, 1}, Ints{1, 1}, Ints{1, 1}, 1});
  }
  // Gives 4x19x10x12.
  Builder::Ref Images() {
    return Convolution(b_.Input(Noise({4, 3, 10, 12}, 1)), b_.Weight(Noise({19, 3, 3, 3}, 2)));
  }

  Builder b_;
  Random random_{0, "test"};
};

TEST_F(Causes, GeluWithTanh) {
  const Program program =
      ParseProgram(R"(func.func @f(%x: !torch.vtensor<[64],f32>) -> !torch.vtensor {
    %none = torch.constant.str "none"
    %y = torch.aten.gelu %x, %none : !torch.vtensor<[64],f32>, !torch.str -> !torch.vtensor
    return %y : !torch.vtensor })");
  const Tensor x = Scaled(Noise({64}, 1), 3);
  const reference::Job job = JobOf(program, {x});
  const Observations seen = {
      {{"y", Changed(x, DType::kF32, [](int64_t, double v) {
          return v / 2 * (1 + std::tanh(0.7978845608028654 * (v + 0.044715 * v * v * v)));
        })}}};
  Judgement judgement = JudgeJob(job, seen);

  Diagnose(job, seen, nullptr, judgement);
  EXPECT_THAT(judgement.ops.at(0).cause, testing::StartsWith("gelu is approximated with tanh; "));
}

TEST_F(Causes, VarianceOverNMinusOne) {
  const auto x = b_.Input(Noise({5, 16}, 1));
  const auto norm = b_("layer_norm", {x, Ints{16}, kNone, kNone, 0.0, false});
  EXPECT_THAT(Say(norm, Scaled(Right(norm), std::sqrt(15.0 / 16))),
              ElementsAre("the variance is divided by n - 1, not by n"));
  const auto variance = b_("var.correction", {x, Ints{1}, kNone, false});
  EXPECT_THAT(Say(variance, Scaled(Right(variance), 15.0 / 16)),
              ElementsAre("the variance is divided by n, not by n - 1"));
}

TEST_F(Causes, AnAttributeOfAnOpThatOurEngineLacks) {
  const auto x = b_.Input(Noise({1, 2, 5, 5}, 1));
  const auto theta = b_.Input(Noise({1, 2, 3}, 2));
  const auto grid = [&](bool aligns) {
    return b_("affine_grid_generator", {theta, Ints{1, 1, 9, 8}, aligns});
  };
  EXPECT_THAT(Say(grid(true), Right(grid(false))),
              ElementsAre("'align_corners' is taken for false"));
  EXPECT_THAT(Say(b_("softshrink", {x, 0.2}), Right(b_("softshrink", {x, 0.5}))),
              ElementsAre("'lambd' is ignored"));
}

TEST_F(Causes, PaddingCounted) {
  const auto x = b_.Input(Noise({1, 2, 6, 6}, 1));
  const auto pool = [&](bool counts) {
    return b_("avg_pool2d", {x, Ints{3, 3}, Ints{1, 1}, Ints{1, 1}, false, counts, kNone});
  };
  EXPECT_THAT(Say(pool(false), Right(pool(true))), ElementsAre("'count_include_pad' is ignored"));
}

TEST_F(Causes, AnOpThatWasNotObserved) {
  const auto x = b_.Input(Noise({1, 3, 6, 6}, 1));
  const auto w = b_.Weight(Noise({4, 3, 3, 3}, 2));
  const auto fused = b_("relu", {Convolution(x, w, b_.Weight(Noise({4}, 3)))});
  EXPECT_THAT(Say(fused, Right(b_("relu", {Convolution(x, w)}))),
              ElementsAre("'bias' of aten.conv2d is ignored"));
}

TEST_F(Causes, NarrowOperandsResultsAndSums) {
  const Tensor a = Noise({6, 300}, 1);
  const Tensor b = Noise({300, 5}, 2);
  const auto product = b_("mm", {b_.Input(a), b_.Input(b)});
  const auto sum = [&](DType operands, DType accumulator) {
    return [&, operands, accumulator](int64_t i, double) {
      double y = 0;
      for (int64_t k = 0; k < 300; ++k)
        y = RoundTo(accumulator, y + RoundTo(operands, a.At(i / 5 * 300 + k)) *
                                         RoundTo(operands, b.At(k * 5 + i % 5)));
      return y;
    };
  };
  EXPECT_THAT(Say(product, sum(DType::kBF16, DType::kF32)),
              ElementsAre("the operands of aten.mm are rounded to bf16"));
  EXPECT_THAT(Say(product, sum(DType::kF32, DType::kF16)),
              ElementsAre("its errors are as large as if the sum were kept in f16"));
  const ElementChange wide_sum = sum(DType::kF16, DType::kF64);
  EXPECT_THAT(
      Say(product, [&](int64_t i, double y) { return RoundTo(DType::kF16, wide_sum(i, y)); }),
      ElementsAre("the operands and the result are rounded to f16"));
  EXPECT_THAT(Say(product, [](int64_t, double y) { return RoundTo(DType::kF16, y); }),
              ElementsAre("the result is rounded to f16"));
}

TEST_F(Causes, ZeroPointsScalesAndRounding) {
  const auto x = b_.Input(Scaled(Noise({200}, 1), 20));
  const auto quantize = [&](double scale, int zero) {
    return b_("quantized_decomposed.quantize_per_tensor", {x, scale, zero, -128, 127, 1});
  };
  const auto codes = quantize(0.25, 3);
  EXPECT_THAT(Say(codes, Right(quantize(0.25, 4))), ElementsAre("'zero_point' is off by +1"));
  EXPECT_THAT(Say(codes, Right(quantize(0.5, 3))),
              ElementsAre("'scale' is off by a factor of 2/1"));
  EXPECT_THAT(
      Say(codes, [&](int64_t i, double) { return std::floor(b_.inputs()[0].At(i) * 4) + 3; }),
      ElementsAre("it rounds down"));
  EXPECT_THAT(Say(codes, [](int64_t, double y) { return std::clamp(y, -64.0, 63.0); }),
              ElementsAre("the result saturates at -64 and 63"));
}

TEST_F(Causes, ShiftsTranspositionsAndFactors) {
  const auto images = Images();
  const Tensor y = Right(images);
  EXPECT_THAT(Say(images, [&](int64_t i, double) { return i % 12 == 0 ? 0 : y.At(i - 1); }),
              ElementsAre("the result is shifted by +1 along axis 3"));
  const Tensor last = Right(b_("permute", {images, Ints{0, 2, 3, 1}}));
  EXPECT_THAT(Say(images, [&](int64_t i, double) { return last.At(i); }),
              ElementsAre("the result is stored channels-last"));
  EXPECT_THAT(Say(images, Scaled(y, 1.001)), ElementsAre("the result is 0.1% too large"));
}

TEST_F(Causes, WhereErrorsSitThatNothingExplains) {
  const auto images = Images();
  const auto where = [&](const std::function<bool(int64_t)>& is_hit) {
    return Join(Say(images, Spoiling(is_hit)));
  };
  EXPECT_EQ(where([](int64_t i) {
              return i % 12 == 0 || i % 12 == 11 || i / 12 % 10 == 0 || i / 12 % 10 == 9;
            }),
            "the errors sit at the border, 1 pixel deep");
  EXPECT_EQ(where([](int64_t i) { return i % 12 >= 8; }),
            "the errors sit in the last 4 of 12 columns (axis 3), after the whole vectors of 8");
  EXPECT_EQ(where([](int64_t i) { return i / 120 % 19 == 7; }),
            "the errors sit in channel 7 of 19 (axis 1)");
  EXPECT_EQ(where([](int64_t i) { return i / 2280 == 2; }),
            "the errors sit in batch item 2 of 4 (axis 0)");
}

TEST_F(Causes, SaysNothingOfErrorsThatAreScatteredAtRandom) {
  const auto images = Images();
  const auto vector = b_("mul.Scalar", {b_.Input(Noise({6}, 3)), 3.0});
  int guesses = 0;
  for (const double share : {0.0003, 0.001, 0.01, 0.3, 1.0}) {
    const auto scatter = [&](int64_t one) {
      return Spoiling(
          [this, one, share](int64_t i) { return i == one || random_.Uniform() < share; });
    };
    for (int round = 0; round < 4; ++round) {
      const int64_t one = random_.Below(9120);
      if (!Say(images, scatter(one)).empty()) ++guesses;
      if (!Say(vector, scatter(one % 6)).empty()) ++guesses;
    }
  }
  EXPECT_EQ(guesses, 0);
}

TEST_F(Causes, DenormalsAreFlushedOnlyIfNoneIsLeft) {
  const auto negated = b_("neg", {b_.Input(Scaled(Noise({64}, 1), 1e-39))});
  const auto says_so = testing::Contains("denormal results are flushed to 0");
  EXPECT_THAT(Say(negated, [](int64_t, double) { return 0; }), says_so);
  EXPECT_THAT(Say(negated, [](int64_t i, double y) { return i == 63 ? 0 : y; }),
              testing::Not(says_so));
}

TEST_F(Causes, OnePlainElementProvesNothing) {
  const auto one = b_.Input(test::Floats({1}, {1}));
  EXPECT_THAT(Say(b_("sub.Tensor", {one, one, 2}), test::Floats({1}, {0})), IsEmpty());
}

TEST_F(Causes, APictureShowsALoneErrorAndCountsEveryElement) {
  const auto images = Images();
  const Tensor wrong = Right(images).Clone();
  wrong.Set(2280 + 5 * 120 + 3 * 12 + 7, 1e3);
  const Detail detail = Row(images, wrong).detail.value_or(Detail());
  const Picture picture = detail.picture.value_or(Picture());
  EXPECT_THAT(picture.worst.at(0).index, ElementsAre(1, 5, 3, 7));
  EXPECT_EQ(picture.map.at(3), "000000090000");
  EXPECT_EQ(picture.by_axis.at(0), "0900");
  EXPECT_EQ(std::accumulate(picture.histogram.begin(), picture.histogram.end(), int64_t{0}), 9120);
  EXPECT_EQ(std::accumulate(picture.histogram.begin() + 4, picture.histogram.end(), int64_t{0}), 1);
  EXPECT_EQ(detail.neighbours.at(0).value, "arg0");
}

}  // namespace
}  // namespace difftest::harness
