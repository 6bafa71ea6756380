#include <cmath>

#include "subject/testing.h"

namespace difftest::subject {
namespace {

using test::Ints;

// Each channel c holds `plane` times c + 1.
Tensor Stack(int64_t channels, int64_t height, int64_t width, const std::vector<double>& plane) {
  const Tensor x(DType::kF32, {1, channels, height, width});
  for (int64_t i = 0; i < x.size(); ++i) {
    const int64_t channel = i / std::ssize(plane);
    x.Set(i, plane[i % plane.size()] * static_cast<double>(channel + 1));
  }
  return x;
}

using Pooling = test::OnEveryTarget;

TEST_P(Pooling, MaximumIgnoresPaddingAndOverhang) {
  for (const int64_t channels : {1, 7, 16, 19}) {
    test::Builder b;
    const auto x = b.Input(Stack(channels, 3, 3, {-1, -2, -3, -4, -5, -6, -7, -8, -9}));
    EXPECT_EQ(Run(b, b("max_pool2d", {x, Ints{2, 2}, Ints{2, 2}, Ints{1, 1}})),
              Stack(channels, 2, 2, {-1, -2, -4, -5}));
    EXPECT_EQ(Run(b, b("max_pool2d", {x, Ints{2, 2}, Ints{}, Ints{0, 0}, Ints{1, 1}, true})),
              Stack(channels, 2, 2, {-1, -3, -7, -9}));
  }
}

TEST_P(Pooling, MaximumKeepsNaN) {
  test::Builder b;
  const auto x = b.Input(Stack(1, 1, 3, {1, std::nan(""), 2}));
  EXPECT_TRUE(std::isnan(Run(b, b("max_pool2d", {x, Ints{1, 3}})).At(0)));
}

TEST_P(Pooling, AdaptiveWindowsOverlap) {
  for (const int64_t channels : {1, 7, 16, 19}) {
    test::Builder b;
    const auto x = b.Input(Stack(channels, 2, 3, {1, 2, 3, 5, 6, 7}));
    EXPECT_EQ(Run(b, b("adaptive_avg_pool2d", {x, Ints{1, 2}})), Stack(channels, 1, 2, {3.5, 4.5}));
  }
}

RUN_ON_EVERY_TARGET(Pooling);

}  // namespace
}  // namespace difftest::subject
