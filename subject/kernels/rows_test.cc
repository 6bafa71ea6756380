#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "subject/testing.h"

namespace difftest::subject {
namespace {

using test::Ints;

class Rows : public test::OnEveryTarget {
 protected:
  static Tensor Apply(const std::string& op, const Tensor& x, const test::Builder::Operand& axes) {
    test::Builder b;
    return Run(b, b(op, {b.Input(x), axes}));
  }
};

TEST_P(Rows, ReduceAtEveryLength) {
  for (int64_t length = 1; length <= 35; ++length) {
    const Tensor x = test::Noise({length}, length, true);
    for (float& element : x.elements<float>()) element -= 5;  // So that a padded lane would win.
    const std::vector<double> values = test::ValuesOf(x);
    const auto sum = static_cast<float>(std::accumulate(values.begin(), values.end(), 0.0));
    EXPECT_EQ(Apply("sum.dim_IntList", x, Ints{0}).At(0), sum);
    EXPECT_EQ(Apply("mean.dim", x, Ints{0}).At(0), sum / static_cast<float>(length));
    EXPECT_EQ(Apply("amax", x, Ints{0}).At(0), std::ranges::max(values));
  }
}

TEST_P(Rows, MaximumKeepsANaNInAnyLane) {
  for (int64_t at = 0; at < 35; ++at) {
    const Tensor x = test::Noise({35}, 1);
    x.Set(at, std::nan(""));
    EXPECT_TRUE(std::isnan(Apply("amax", x, Ints{0}).At(0))) << at;
  }
}

TEST_P(Rows, SoftmaxAtEveryLength) {
  for (int64_t length = 2; length <= 35; ++length) {
    const Tensor x = test::Noise({length}, length, true);
    for (float& element : x.elements<float>()) element += 1000;
    x.Set(0, -std::numeric_limits<double>::infinity());
    double total = 0;
    for (const double value : test::ValuesOf(x)) total += std::exp(value - 1000);
    const Tensor y = Apply("softmax.int", x, -1);
    for (int64_t i = 0; i < length; ++i) EXPECT_FLOAT_EQ(y.At(i), std::exp(x.At(i) - 1000) / total);
  }
}

RUN_ON_EVERY_TARGET(Rows);

}  // namespace
}  // namespace difftest::subject
