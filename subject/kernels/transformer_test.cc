#include "subject/testing.h"

namespace difftest::subject {
namespace {

using test::As;
using test::kNone;
using test::Noise;

class Transformer : public test::OnEveryTarget {
 protected:
  using Ref = test::Builder::Ref;

  // Gives the names of its kernels and passes.
  std::set<std::string_view> ExpectSameBitsOnAnyThreads(const Ref& result) {
    const Program program = b_.Return({result});
    Engine alone(program, {.simd = GetParam()});
    const std::vector<Tensor> wanted = alone.Run(b_.inputs()).results;
    for (const int threads : {2, 3, 7})
      EXPECT_EQ(Engine(program, {.threads = threads, .simd = GetParam()}).Run(b_.inputs()).results,
                wanted)
          << threads;
    return alone.Reached();
  }

  size_t ConstantBytes(const Ref& result) {
    return Engine(b_.Return({result}), {.simd = GetParam()}).Measure(b_.inputs(), 1).constant_bytes;
  }

  // 1024 by 512 codes from 0 to `most`, in blocks of 32.
  Ref Blocks(int most) {
    const Tensor codes = test::Codes(DType::kU8, {1024, 512}, 5);
    for (uint8_t& code : codes.elements<uint8_t>()) code &= most;
    return b_("quantized_decomposed.dequantize_per_channel_group",
              {b_.Weight(codes), b_.Weight(As(DType::kF16, Noise({1024, 16}, 6))), kNone, 0, most,
               0, 32, 6});
  }

  test::Builder b_;
};

TEST_P(Transformer, AttentionAndNormsGiveTheSameBitsOnAnyThreads) {
  const Ref x = b_("layer_norm", {b_.Input(Noise({1, 5, 130, 40}, 1)), test::Ints{40}, kNone, kNone,
                                  1e-5, false});
  const Ref many = b_("scaled_dot_product_attention", {x, x, x, kNone, 0.0, true});
  const Ref keys = b_.Input(Noise({1, 5, 900, 40}, 2));
  const Ref last =
      b_("scaled_dot_product_attention", {b_("slice.Tensor", {many, 2, 128, 130, 1}), keys, keys});
  EXPECT_THAT(
      ExpectSameBitsOnAnyThreads(b_("add.Tensor", {many, b_("slice.Tensor", {last, 2, 1, 2, 1})})),
      testing::IsSupersetOf({"attention tile", "attention by rows", "normalize"}));
}

TEST_P(Transformer, SoDoProductsWithNarrowWeights) {
  std::optional<Ref> sum;
  for (const int64_t rows : {1, 50}) {
    const Tensor x = Noise({rows, 512}, 1);
    for (const Ref& y :
         {b_("linear", {b_.Input(x), Blocks(15)}), b_("linear", {b_.Input(x), Blocks(255)}),
          b_("linear",
             {b_.Input(As(DType::kBF16, x)), b_.Weight(As(DType::kBF16, Noise({1024, 512}, 2)))})})
      sum = sum ? b_("add.Tensor", {*sum, y}) : y;
  }
  EXPECT_THAT(ExpectSameBitsOnAnyThreads(sum.value_or(Ref())),
              testing::IsSupersetOf(
                  {"block rows", "block tile", "4-bit blocks", "8-bit blocks", "transposed rows"}));
}

TEST_P(Transformer, WeightsKeepTheirStoredSize) {
  constexpr size_t kWeights = size_t{1024} * 512;
  for (const int64_t rows : {1, 50}) {
    const Tensor x = Noise({rows, 512}, 1);
    for (const DType dtype : {DType::kF16, DType::kBF16}) {
      b_ = {};
      EXPECT_LT(ConstantBytes(b_("linear", {b_.Input(As(dtype, x)),
                                            b_.Weight(As(dtype, Noise({1024, 512}, 2)))})),
                2.01 * kWeights);
    }
    b_ = {};
    EXPECT_EQ(ConstantBytes(b_("linear", {b_.Input(x), Blocks(15)})),
              kWeights / 2 + kWeights / 32 * 2);
  }
}

// The processor's dot product of bf16 would take these for zero.
TEST_P(Transformer, DenormalsInBf16AreNotLost) {
  for (const auto& [x, weight] :
       {std::pair(0x1p-130, 0x1p100), {0x1p100, 0x1p-130}, {0x1p-65, 0x1p-65}}) {
    b_ = {};
    const Ref y = b_("linear", {b_.Input(Tensor::Full(DType::kBF16, {9, 64}, x)),
                                b_.Weight(Tensor::Full(DType::kBF16, {20, 64}, weight))});
    EXPECT_EQ(Run(b_, y), Tensor::Full(DType::kBF16, {9, 20}, 64 * x * weight));
  }
}

TEST_P(Transformer, NoKernelTakesThePlaceOfItsOwnOperand) {
  const auto input = [&] { return b_.Input(Noise({32, 32}, b_.inputs().size(), true)); };
  const auto softmax = [&](const Ref& x) { return b_("softmax.int", {x, -1, kNone}); };
  const Ref scores = b_("matmul", {input(), input()});
  const Ref weights = softmax(b_("matmul", {input(), input()}));
  const Ref normal = b_("layer_norm", {input(), test::Ints{32}, kNone, kNone, 1e-5, false});
  const Ref blocks = b_("quantized_decomposed.dequantize_per_tensor",
                        {b_.Weight(test::Codes(DType::kU8, {32, 32}, 1)), 0.5, 0, 0, 255, 0});
  const Program program =
      b_.Return({b_("matmul", {softmax(b_("add.Tensor", {scores, b_("t", {scores})})), input()}),
                 b_("matmul", {weights, weights}),
                 b_("mul.Tensor", {normal, b_("select.int", {normal, 0, 0})}),
                 b_("matmul", {blocks, blocks})});
  const auto without = [&](const std::set<std::string>& passes) {
    return Engine(program, {.disabled_passes = passes, .simd = GetParam()})
        .Run(b_.inputs())
        .results;
  };
  const std::vector<Tensor> plain = without({"all"});
  for (size_t i = 0; const Tensor& y : without({"integer-products"}))
    EXPECT_THAT(test::ValuesOf(y),
                testing::Pointwise(testing::DoubleNear(1e-4), test::ValuesOf(plain[i++])));
}

RUN_ON_EVERY_TARGET(Transformer);

}  // namespace
}  // namespace difftest::subject
