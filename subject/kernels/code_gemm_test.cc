#include <rapidcheck.h>

#include "subject/testing.h"

namespace difftest::subject {
namespace {

using test::Builder;
using test::Ints;

// With scales of 1, an integer product's result is its exact sum, rounded to f32 once. The f32
// kernel would round every partial sum, so these tests also show which kernel ran.
class CodeProducts : public test::OnEveryTarget {
 protected:
  static Builder::Ref Dequantized(Builder& b, const Tensor& codes, int zero_point) {
    return b("quantized_decomposed.dequantize_per_tensor",
             {b.Input(codes), 1.0, zero_point, -128, 255, 1});
  }
  static Builder::Ref Weights(Builder& b, const Tensor& codes, const Tensor& zero_points) {
    return b("quantized_decomposed.dequantize_per_channel",
             {b.Weight(codes), b.Weight(Tensor::Full(DType::kF32, zero_points.shape(), 1)),
              b.Weight(zero_points), 0, -128, 255, 1});
  }
};

TEST_P(CodeProducts, NeverSaturate) {
  constexpr int64_t kDepth = 32'999;
  for (const auto& [x, x_zero, w, w_zero] : std::vector<std::array<int, 4>>{
           {255, 0, 127, 0}, {255, 0, -128, 0}, {255, 0, 127, -128}, {0, 255, -128, 127}}) {
    Builder b;
    const auto y = b("linear", {Dequantized(b, Tensor::Full(DType::kU8, {2, kDepth}, x), x_zero),
                                Weights(b, Tensor::Full(DType::kI8, {3, kDepth}, w),
                                        Tensor::Full(DType::kI64, {3}, w_zero))});
    EXPECT_EQ(Run(b, y), Tensor::Full(DType::kF32, {2, 3},
                                      static_cast<double>(kDepth * (x - x_zero) * (w - w_zero))));
  }
}

TEST_P(CodeProducts, ConvolveExactly) {
  EXPECT_TRUE(rc::check([] {
    const auto pick = [](int64_t low, int64_t high) {
      return *rc::gen::resize(100, rc::gen::inRange(low, high + 1));
    };
    const auto dtype = [&] { return pick(0, 1) == 0 ? DType::kU8 : DType::kI8; };
    const int64_t groups = pick(1, 2);
    const int64_t inputs = pick(8, 21);
    const int64_t outputs = groups * pick(2, 70);
    const int64_t kernel = pick(1, 3);
    const int64_t padding = pick(0, 2);
    const int64_t size = pick(3, 9);
    const Tensor x = test::Codes(dtype(), {1, groups * inputs, size, 3}, pick(0, 99));
    const Tensor w = test::Codes(dtype(), {outputs, inputs, kernel, kernel}, pick(100, 199));
    const double x_zero = x.At(0);
    const Tensor w_zeros =
        pick(0, 1) == 0 ? test::Codes(w.dtype(), {outputs}, 1)
                        : Tensor::Full(w.dtype(), {outputs}, w.dtype() == DType::kU8 ? 128 : 0);

    const int64_t height = size + 2 * padding - kernel + 1;
    const int64_t width = 3 + 2 * padding - kernel + 1;
    const Tensor expected(DType::kF32, {1, outputs, height, width});
    for (int64_t i = 0; i < expected.size(); ++i) {
      const int64_t o = i / (height * width);
      double sum = 0;
      for (int64_t k = 0; k < inputs * kernel * kernel; ++k) {
        const int64_t row = i / width % height + k / kernel % kernel - padding;
        const int64_t column = i % width + k % kernel - padding;
        if (row < 0 || row >= size || column < 0 || column >= 3) continue;
        const int64_t channel = o / (outputs / groups) * inputs + k / (kernel * kernel);
        sum += (x.At((channel * size + row) * 3 + column) - x_zero) *
               (w.At(o * inputs * kernel * kernel + k) - w_zeros.At(o));
      }
      expected.Set(i, sum);
    }
    Builder b;
    const auto y =
        b("conv2d", {Dequantized(b, x, static_cast<int>(x_zero)), Weights(b, w, w_zeros),
                     test::kNone, Ints{1}, Ints{padding}, Ints{1}, static_cast<int>(groups)});
    RC_ASSERT(test::ValuesOf(Run(b, y)) == test::ValuesOf(expected));
  }));
}

RUN_ON_EVERY_TARGET(CodeProducts);

}  // namespace
}  // namespace difftest::subject
