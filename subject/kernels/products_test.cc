// On whole numbers every order of summation gives the same bits, so these compare exactly.

#include "subject/testing.h"

namespace difftest::subject {
namespace {

using test::Ints;
using test::Noise;

struct Geometry {
  Shape image;
  Shape filter;
  Ints stride = {1, 1};
  Ints padding = {0, 0};
  Ints dilation = {1, 1};
};

double WindowSum(const Geometry& g, const Tensor& image, const Tensor& filter, const Ints& at) {
  const int64_t groups = g.image[1] / g.filter[1];
  const int64_t first_channel = at[1] / (g.filter[0] / groups) * g.filter[1];
  const int64_t taps = g.filter[2] * g.filter[3];
  double sum = 0;
  for (int64_t k = 0; k < g.filter[1] * taps; ++k) {
    const int64_t y = at[2] * g.stride[0] - g.padding[0] + k % taps / g.filter[3] * g.dilation[0];
    const int64_t x = at[3] * g.stride[1] - g.padding[1] + k % g.filter[3] * g.dilation[1];
    if (y < 0 || y >= g.image[2] || x < 0 || x >= g.image[3]) continue;
    sum +=
        image.At(((at[0] * g.image[1] + first_channel + k / taps) * g.image[2] + y) * g.image[3] +
                 x) *
        filter.At(at[1] * g.filter[1] * taps + k);
  }
  return sum;
}

Shape ResultShape(const Geometry& g) {
  const auto side = [&](size_t i) {
    return (g.image[2 + i] + 2 * g.padding[i] - g.dilation[i] * (g.filter[2 + i] - 1) - 1) /
               g.stride[i] +
           1;
  };
  return {g.image[0], g.filter[0], side(0), side(1)};
}

class Products : public test::OnEveryTarget {
 protected:
  // relu(conv + bias + residual), which fuses into one kernel.
  static void CheckConvolution(const Geometry& g) {
    SCOPED_TRACE(ToString(g.image) + " by " + ToString(g.filter));
    const Shape shape = ResultShape(g);
    const Tensor image = Noise(g.image, 1, true);
    const Tensor filter = Noise(g.filter, 2, true);
    const Tensor bias = Noise({g.filter[0]}, 3, true);
    const Tensor residual = Noise({shape[0], shape[2], shape[3], shape[1]}, 4, true);
    const Tensor expected(DType::kF32, shape);
    for (int64_t i = 0; i < expected.size(); ++i) {
      const Ints at = {i / (shape[1] * shape[2] * shape[3]), i / (shape[2] * shape[3]) % shape[1],
                       i / shape[3] % shape[2], i % shape[3]};
      const double added =
          residual.At(((at[0] * shape[2] + at[2]) * shape[3] + at[3]) * shape[1] + at[1]);
      expected.Set(i, std::max(0.0, WindowSum(g, image, filter, at) + bias.At(at[1]) + added));
    }
    test::Builder b;
    const auto sum =
        b("conv2d", {b.Input(image), b.Weight(filter), b.Weight(bias), g.stride, g.padding,
                     g.dilation, static_cast<int>(g.image[1] / g.filter[1])});
    const auto shortcut = b("permute", {b.Input(residual), Ints{0, 3, 1, 2}});
    EXPECT_EQ(Run(b, b("relu", {b("add.Tensor", {sum, shortcut})})), expected);
  }

  static void CheckMatMul(int64_t rows, int64_t depth, int64_t columns) {
    const Tensor left = Noise({2, rows, depth}, 1, true);
    const Tensor right = Noise({2, depth, columns}, 2, true);
    const Tensor expected(DType::kF32, {2, rows, columns});
    for (int64_t i = 0; i < expected.size(); ++i) {
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k) {
        sum += left.At(i / columns * depth + k) *
               right.At((i / (rows * columns) * depth + k) * columns + i % columns);
      }
      expected.Set(i, sum);
    }
    test::Builder b;
    EXPECT_EQ(Run(b, b("bmm", {b.Input(left), b.Input(right)})), expected) << "depth " << depth;
  }
};

TEST_P(Products, MatMulAtEveryTileSize) {
  for (int64_t rows = 0; rows <= 9; ++rows) {
    for (const int64_t columns : {1, 3, 4, 5, 8, 9, 15, 16, 17, 32, 33, 48, 63, 64, 65, 130})
      CheckMatMul(rows, 3, columns);
  }
}

TEST_P(Products, MatMulAcrossSlabsAndBlocks) {
  for (const int64_t depth : {0, 1, 512, 513, 1700}) CheckMatMul(7, depth, 19);
  CheckMatMul(211, 40, 70);
}

TEST_P(Products, Convolution) {
  CheckConvolution({{2, 3, 11, 9}, {20, 3, 7, 7}, {2, 2}, {3, 3}});
  CheckConvolution({{1, 5, 9, 10}, {7, 5, 2, 3}, {1, 3}, {0, 2}, {3, 2}});
  CheckConvolution({{1, 6, 5, 5}, {9, 2, 3, 3}, {1, 1}, {1, 1}});
  CheckConvolution({{1, 4, 5, 5}, {8, 1, 3, 3}});
  CheckConvolution({{1, 200, 4, 4}, {70, 200, 3, 3}, {1, 1}, {1, 1}});
  CheckConvolution({{3, 17, 1, 1}, {33, 17, 1, 1}});
  CheckConvolution({{0, 3, 4, 4}, {5, 3, 3, 3}});
}

// Its transforms only halve and add, so it is exact on these too.
TEST_P(Products, WinogradAtOddSizesAndAcrossBlocks) {
  CheckConvolution({{1, 16, 4, 4}, {16, 16, 3, 3}});
  CheckConvolution({{2, 17, 5, 3}, {33, 17, 3, 3}, {1, 1}, {1, 1}});
  CheckConvolution({{1, 24, 2, 41}, {70, 24, 3, 3}, {1, 1}, {2, 0}});
  CheckConvolution({{3, 16, 15, 14}, {130, 16, 3, 3}, {1, 1}, {1, 1}});
}

TEST_P(Products, SlidingDepthwiseConvolution) {
  for (const int64_t taps : {3, 5, 7}) {
    for (const int64_t stride : {1, 2}) {
      CheckConvolution(
          {{1, 21, 9, 19}, {21, 1, taps, taps}, {stride, stride}, {taps / 2, taps / 2}});
      CheckConvolution({{2, 16, 2, 1}, {16, 1, taps, taps}, {stride, stride}, {taps, taps}});
    }
  }
}

TEST_P(Products, DepthwiseConvolution) {
  for (const int64_t channels : {1, 3, 8, 16, 21}) {
    CheckConvolution({{2, channels, 5, 18}, {channels, 1, 3, 3}, {1, 1}, {1, 1}});
    CheckConvolution({{1, channels, 12, 23}, {channels, 1, 5, 2}, {2, 2}, {2, 1}, {2, 3}});
  }
}

RUN_ON_EVERY_TARGET(Products);

}  // namespace
}  // namespace difftest::subject
