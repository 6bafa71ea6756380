// The GPUs' profiles from both sides, on modelled sums and intrinsics.

#include <numbers>

#include "harness/judge/gpu_sums.h"
#include "ir/torch_dtypes.h"

namespace difftest::harness {
namespace {

using enum DType;

enum class Data : uint8_t { kPositive, kNormal, kConstant, kUneven, kSorted };

Tensor Drawn(DType dtype, const Shape& shape, Data data, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  std::uniform_real_distribution<double> uniform;
  Tensor x(dtype, shape);
  for (int64_t i = 0; i < x.size(); ++i) {
    double value = data == Data::kNormal ? normal(random) : uniform(random);
    if (data == Data::kConstant) value = 0.3 + 0.1 * seed;
    // The partial sums rise, and then fall.
    if (data == Data::kSorted && seed == 1 && 2 * (i % shape[1]) >= shape[1]) value = -value;
    // Rows differ in size, and one starts with terms as large as all the rest.
    if (data == Data::kUneven)
      value = i < 16 ? 12 : value * (1 + static_cast<double>(i / shape[1] % 5)) / 5;
    x.Set(i, value);
  }
  return x;
}

// A reference that widens its operands, as those of real kernels do.
class WidenedProduct {
 public:
  WidenedProduct(DType operands, DType result, int64_t depth, Data data, int64_t side = 12)
      : a_(Drawn(operands, {side, depth}, data, 1)),
        b_(Drawn(operands, {side, depth}, data, 2)),
        result_(result) {
    const auto cast = [&](const test::Builder::Ref& x, DType dtype) {
      return builder_("_to_copy", {x, static_cast<int>(ScalarTypeCode(dtype))});
    };
    const auto a = cast(builder_.Input(a_), kF32);
    program_ =
        builder_.Return({cast(builder_("linear", {a, cast(builder_.Input(b_), kF32)}), result)});
  }

  Verdict Of(const Adder& dot, const std::string& profile) const {
    const int64_t side = a_.shape()[0];
    std::vector<Row> columns;
    for (int64_t k = 0; k < side; ++k) columns.push_back(RowAt(b_, k));
    const Tensor y(result_, {side, side});
    for (int64_t i = 0; i < side; ++i) {
      const Row row = RowAt(a_, i);
      for (int64_t k = 0; k < side; ++k) y.Set(i * side + k, dot(row, columns[k]));
    }
    return VerdictOn(program_, builder_.inputs(), y, ReadProfile(profile));
  }

 private:
  Tensor a_;
  Tensor b_;
  DType result_;
  test::Builder builder_;
  Program program_;
};

Adder Dropping(const Adder& dot, size_t count = 1) {
  return [=](Row a, const Row& b) {
    std::fill_n(a.begin() + std::ssize(a) / 2, count, 0);
    return dot(a, b);
  };
}

Adder Times(const Adder& dot, float gain) {
  return [=](const Row& a, const Row& b) { return dot(a, b) * gain; };
}

Adder Reversed(const Adder& dot) {
  return [=](const Row& a, const Row& b) {
    return dot({a.rbegin(), a.rend()}, {b.rbegin(), b.rend()});
  };
}

Adder InTf32(const Adder& dot, bool truncates) {
  return [=](Row a, Row b) {
    for (Row* row : {&a, &b}) {
      for (float& x : *row)
        x = std::bit_cast<float>((std::bit_cast<uint32_t>(x) + (truncates ? 0 : 0x1000)) &
                                 ~0x1FFFU);
    }
    return dot(a, b);
  };
}

const auto kSumsOfHalves =
    std::to_array<std::pair<const char*, GpuSum>>({{"volta", {4, 23}},
                                                   {"ampere", {8, 24}},
                                                   {"ada", {8, 24}},
                                                   {"hopper", kHopperSum},
                                                   {"blackwell", kHopperSum}});

TEST(Gpus, ALongPositiveSumNeedsTheProfile) {
  const WidenedProduct product(kF16, kF32, 16384, Data::kPositive);
  EXPECT_EQ(product.Of(kHopperSum, "default"), Verdict::kDiverge);
  EXPECT_EQ(product.Of(kHopperSum, "hopper"), Verdict::kAgree);
  EXPECT_EQ(product.Of(GpuSum{4, 23}, "hopper"), Verdict::kDiverge);
}

TEST(Gpus, ModelledSumsAgreeInAnyOrder) {
  for (const int64_t depth :
       IsSample() ? std::vector{100, 16384} : std::vector{16, 100, 1000, 4096, 16384, 65536}) {
    for (const Data data : {Data::kPositive, Data::kNormal, Data::kConstant, Data::kUneven}) {
      for (const auto& [operands, result] :
           {std::pair(kF16, kF32), {kBF16, kF32}, {kF16, kF16}, {kBF16, kBF16}}) {
        if (IsSample() && operands != (data == Data::kNormal ? kBF16 : kF16)) continue;
        const WidenedProduct product(operands, result, depth, data, IsSample() ? 5 : 12);
        for (const auto& [gpu, sum] : kSumsOfHalves) {
          for (int way = 0; const Adder& dot :
                            {Adder(sum), Reversed(sum), DotInParts(sum, 3), DotInLanes(32, true)}) {
            EXPECT_EQ(product.Of(dot, gpu), Verdict::kAgree)
                << Format("{}: {} terms of {} to {}, data {}, way {}", gpu, depth, Name(operands),
                          Name(result), static_cast<int>(data), way);
            ++way;
          }
        }
      }
    }
  }
}

TEST(Gpus, ADroppedTermAndASumInHalfStillDiverge) {
  for (const int64_t depth : {64, 1024, 16384}) {
    for (const Data data : {Data::kPositive, Data::kNormal}) {
      const WidenedProduct product(kF16, kF32, depth, data);
      for (const auto& [gpu, sum] : kSumsOfHalves) {
        SCOPED_TRACE(Format("{}: {} terms, data {}", gpu, depth, static_cast<int>(data)));
        EXPECT_EQ(product.Of(Dropping(sum), gpu), Verdict::kDiverge);
        EXPECT_EQ(product.Of(DotInParts(sum, 2, kF16), gpu), Verdict::kDiverge);
      }
      // Truncation only ever loses.
      EXPECT_EQ(product.Of(Times(DotPairwise, 1.00005F), "hopper"), Verdict::kDiverge);
    }
  }
  EXPECT_EQ(WidenedProduct(kF16, kF32, 65536, Data::kPositive).Of(Dropping(kHopperSum), "hopper"),
            Verdict::kDiverge);
}

TEST(Gpus, ASumMayStartFromWhatIsAddedToIt) {
  for (const Data data : {Data::kPositive, Data::kNormal}) {
    const Tensor a = Drawn(kF16, {16, 4096}, data, 1);
    const Tensor b = Drawn(kF16, {16, 4096}, data, 2);
    const Tensor c = Scaled(Drawn(kF32, {16, 16}, data, 3), 3000);
    test::Builder p;
    const auto wide = [&](const Tensor& x) {
      return p("_to_copy", {p.Input(x), static_cast<int>(ScalarTypeCode(kF32))});
    };
    const auto left = wide(a);
    const auto product = p("linear", {left, wide(b)});
    const Program program = p.Return({p("add.Tensor", {product, p.Input(c)})});
    const auto verdict = [&](size_t terms) {
      const Tensor y = c.Clone();
      for (int64_t i = 0; i < y.size(); ++i)
        y.Set(i, kHopperSum.Over(RowAt(a, i / 16), RowAt(b, i % 16), 0, terms,
                                 static_cast<float>(c.At(i))));
      return VerdictOn(program, p.inputs(), y, ReadProfile("hopper"));
    };
    EXPECT_EQ(verdict(4096), Verdict::kAgree);
    EXPECT_EQ(verdict(4092), Verdict::kDiverge);
  }
}

TEST(Gpus, AProductMayBeWrittenAsASumOfProducts) {
  for (const auto& [dtype, sum] : {std::pair(kF16, kHopperSum), {kF8E4M3Fn, kHopperFloat8Sum}}) {
    const Tensor a = Drawn(dtype, {64, 8192}, Data::kPositive, 1);
    const Tensor b = Drawn(dtype, {64, 8192}, Data::kPositive, 2);
    test::Builder p;
    const auto wide = [&](const Tensor& x) {
      return p("_to_copy", {p.Input(x), static_cast<int>(ScalarTypeCode(kF32))});
    };
    const auto left = wide(a);
    const Program program =
        p.Return({p("sum.dim_IntList", {p("mul.Tensor", {left, wide(b)}), test::Ints{1}})});
    const auto verdict = [&](const Adder& dot) {
      const Tensor y(kF32, {64});
      for (int64_t i = 0; i < y.size(); ++i) y.Set(i, dot(RowAt(a, i), RowAt(b, i)));
      return VerdictOn(program, p.inputs(), y, ReadProfile("hopper"));
    };
    EXPECT_EQ(verdict(sum), Verdict::kAgree);
    EXPECT_EQ(verdict(Dropping(sum, 16)), Verdict::kDiverge);
  }
}

TEST(Gpus, PartsMayBeNarrowedButNotEachBlock) {
  for (const DType half : {kF16, kBF16}) {
    for (const int64_t depth : {1024, 4096}) {
      SCOPED_TRACE(Format("{} terms of {}", depth, Name(half)));
      const WidenedProduct product(half, half, depth, Data::kNormal, 32);
      const Adder split = DotInParts(kHopperSum, depth / 256, half);
      EXPECT_EQ(product.Of(split, "hopper"), Verdict::kAgree);
      EXPECT_EQ(product.Of(split, Format("hopper,no-{}-partial-sums", Name(half))),
                Verdict::kDiverge);
      EXPECT_EQ(product.Of(DotInParts(kHopperSum, depth / 16, half), "hopper"), Verdict::kDiverge);
      EXPECT_EQ(product.Of(Dropping(kHopperSum), "hopper"), Verdict::kDiverge);
    }
  }
}

TEST(Gpus, PartialSumsMayRiseFarAboveTheResult) {
  const WidenedProduct halves(kBF16, kBF16, 2048, Data::kSorted, 32);
  EXPECT_EQ(halves.Of(DotInParts(kHopperSum, 2, kBF16), "hopper"), Verdict::kAgree);
  EXPECT_EQ(halves.Of(Dropping(kHopperSum, 32), "hopper"), Verdict::kDiverge);
  const WidenedProduct codes(kF8E4M3Fn, kF32, 2048, Data::kSorted, 32);
  for (const char* profile : {"hopper", "hopper,fast-accumulation"})
    EXPECT_NE(codes.Of(GpuSum{32, 13, 13}, profile), Verdict::kDiverge);
}

TEST(Gpus, Tf32HasToBeSwitchedOn) {
  for (const int64_t depth : {64, FullOrSample(65536, 4096)}) {
    for (const Data data : {Data::kPositive, Data::kNormal, Data::kUneven}) {
      const WidenedProduct product(kF32, kF32, depth, data);
      for (const bool truncates : {false, true}) {
        SCOPED_TRACE(
            Format("{} terms, data {}, truncated: {}", depth, static_cast<int>(data), truncates));
        const Adder dot = InTf32(GpuSum{8, 25}, truncates);
        EXPECT_EQ(product.Of(dot, "hopper,tf32"), Verdict::kAgree);
        EXPECT_EQ(product.Of(dot, "hopper"), Verdict::kDiverge);
        EXPECT_EQ(product.Of(dot, "hopper,tf32-convolutions"), Verdict::kDiverge);
      }
    }
  }
}

TEST(Gpus, Float8SumsAreShortOnAdaAndHopper) {
  for (const int64_t depth : {128, 4096, FullOrSample(65536, 512)}) {
    for (const Data data : {Data::kPositive, Data::kNormal, Data::kConstant}) {
      SCOPED_TRACE(Format("{} terms, data {}", depth, static_cast<int>(data)));
      const WidenedProduct product(kF8E4M3Fn, kF32, depth, data);
      EXPECT_EQ(product.Of(kHopperFloat8Sum, "hopper"), Verdict::kAgree);
      EXPECT_EQ(product.Of(GpuSum{16, 13, 13, 64}, "ada"), Verdict::kAgree);
      EXPECT_EQ(product.Of(GpuSum{32, 25}, "blackwell"), Verdict::kAgree);
      EXPECT_EQ(product.Of(Times(kHopperFloat8Sum, 0.98F), "hopper"), Verdict::kDiverge);
      if (data == Data::kConstant) continue;
      EXPECT_EQ(product.Of(GpuSum{32, 13, 13}, "blackwell"), Verdict::kDiverge);
      // In the longest, a sum that is never promoted errs by more than a few terms are worth.
      EXPECT_EQ(product.Of(Dropping(kHopperFloat8Sum, depth > 4096 ? 128 : 1), "hopper"),
                Verdict::kDiverge);
    }
  }
  EXPECT_EQ(WidenedProduct(kF16, kF32, 128, Data::kPositive).Of(kHopperFloat8Sum, "hopper"),
            Verdict::kDiverge);
}

TEST(Gpus, AFloat8SumThatIsNeverPromotedPassesOnlyAsTheHardwareMakesIt) {
  const GpuSum fast = {32, 13, 13};
  EXPECT_EQ(WidenedProduct(kF8E4M3Fn, kF32, 8192, Data::kNormal).Of(fast, "hopper"),
            Verdict::kAgree);
  const WidenedProduct product(kF8E4M3Fn, kF32, 1024, Data::kPositive);
  EXPECT_EQ(product.Of(fast, "hopper"), Verdict::kAgree);
  EXPECT_EQ(product.Of(Dropping(fast), "hopper"), Verdict::kDiverge);
  EXPECT_EQ(product.Of(DotInParts(fast, 2), "hopper"), Verdict::kDiverge);
  EXPECT_EQ(product.Of(DotInParts(fast, 2), "hopper,fast-accumulation"), Verdict::kAgree);
  // Most of the sum is lost, which nobody would call agreement.
  EXPECT_EQ(WidenedProduct(kF8E4M3Fn, kF32, 65536, Data::kPositive).Of(fast, "hopper"),
            Verdict::kInconclusive);
}

TEST(Gpus, AConvolutionMayUseTf32WhereProductsMayNot) {
  constexpr int64_t kDepth = 2304;
  const Tensor image = Drawn(kF32, {1, 256, 4, 3}, Data::kPositive, 1);
  const Tensor filter = Drawn(kF32, {32, 256, 3, 3}, Data::kPositive, 2);
  test::Builder p;
  const Program program = p.Return({p("conv2d", {p.Input(image), p.Input(filter)})});
  const auto verdict = [&](const Adder& dot, const char* profile) {
    const Tensor y(kF32, {1, 32, 2, 1});
    Row pixels(kDepth);
    Row taps(kDepth);
    for (int64_t i = 0; i < y.size(); ++i) {
      for (int64_t k = 0; k < kDepth; ++k) {  // Channels last.
        pixels[k] = static_cast<float>(image.At(k % 256 * 12 + i % 2 * 3 + k / 256));
        taps[k] = static_cast<float>(filter.At(i / 2 * kDepth + k % 256 * 9 + k / 256));
      }
      y.Set(i, dot(pixels, taps));
    }
    return VerdictOn(program, p.inputs(), y, ReadProfile(profile));
  };
  const Adder dot = InTf32(GpuSum{4, 24}, false);
  EXPECT_EQ(verdict(dot, "ampere,tf32-convolutions"), Verdict::kAgree);
  EXPECT_EQ(verdict(dot, "ampere"), Verdict::kDiverge);
  EXPECT_EQ(verdict(Dropping(dot), "ampere,tf32-convolutions"), Verdict::kDiverge);
}

TEST(Gpus, IntrinsicsErrAsDocumentedAndNoMore) {
  using Intrinsic = double (*)(double x, double times);
  const auto intrinsics = std::to_array<std::tuple<const char*, double, double, Intrinsic>>({
      {"exp", 0, 60,
       [](double x, double times) -> double {
         return std::exp2(static_cast<float>(x) * std::numbers::log2e_v<float>) *
                (times > 1 ? 1 + times * 1e-6 : 1);
       }},
      {"log", 1, 0.4, [](double x, double times) { return std::log(x) + times * 3.5e-7; }},
      {"sin", 0, 3, [](double x, double times) { return std::sin(x) - times * 3.5e-7; }},
      {"reciprocal", 2, 1, [](double x, double times) { return (1 + times * 1.7e-7) / x; }},
  });
  for (const auto& [op, middle, reach, intrinsic] : intrinsics) {
    const Tensor x = test::Noise({4096}, 1);
    for (int64_t i = 0; i < x.size(); ++i) x.Set(i, middle + reach * x.At(i));
    test::Builder p;
    const Program program = p.Return({p(op, {p.Input(x)})});
    const auto verdict = [&, compute = intrinsic](double times, const char* profile) {
      const Tensor y = x.Clone();
      for (int64_t i = 0; i < x.size(); ++i) y.Set(i, compute(x.At(i), times));
      return VerdictOn(program, p.inputs(), y, ReadProfile(profile));
    };
    EXPECT_EQ(verdict(1, "default"), Verdict::kDiverge) << op;
    EXPECT_EQ(verdict(1, "ampere"), Verdict::kAgree) << op;
    EXPECT_EQ(verdict(4, "ampere"), Verdict::kDiverge) << op;
  }
}

TEST(Gpus, ASumMayChangeFromRunToRunButEachRunHasToBeRight) {
  const Tensor x = test::Noise({8, 4000}, 1);
  test::Builder p;
  const auto sum = p("sum.dim_IntList", {p.Input(x), test::Ints{1}});
  const Program program = p.Return({sum});
  const auto verdict = [&](const std::vector<Adder>& runs, const char* profile) {
    reference::Job job = JobOf(program, p.inputs());
    job.profile = ReadProfile(profile);
    const Observations seen =
        Repeat(job, static_cast<int>(runs.size()), [&, next = runs.begin()]() mutable {
          const Tensor y(kF32, {8});
          for (int64_t i = 0; i < y.size(); ++i) y.Set(i, (*next)(RowAt(x, i), Row(4000, 1)));
          ++next;
          return Observations{{{sum.name, y}}, Outputs{{y}}};
        });
    return WorstOf(JudgeJob(job, seen).ops, true);
  };
  const Adder racing = Dropping(DotPairwise);
  EXPECT_EQ(verdict({DotPairwise, DotBackwards}, "default"), Verdict::kDiverge);
  EXPECT_EQ(verdict({DotPairwise, DotBackwards}, "hopper"), Verdict::kAgree);
  EXPECT_EQ(verdict({DotPairwise, DotBackwards}, "hopper,no-varying-order"), Verdict::kDiverge);
  EXPECT_EQ(verdict({racing, DotBackwards}, "hopper"), Verdict::kDiverge);
  EXPECT_EQ(verdict({DotPairwise, DotBackwards, racing, DotPairwise}, "hopper"), Verdict::kDiverge);
}

}  // namespace
}  // namespace difftest::harness
