#include "subject/testing.h"

namespace difftest::subject {
namespace {

using test::Floats;

struct ScaledProduct {
  std::vector<double> x;
  std::vector<double> weights;
  double bias;
  double scale;
  double shift;
};

// (x · weights + bias) · scale + shift, and whether the scale was folded.
std::pair<double, bool> Compute(const ScaledProduct& p, const std::set<std::string>& disabled) {
  test::Builder b;
  const auto number = [&](double x) { return b.Weight(Floats({1, 2}, {x, x})); };
  const Tensor weights = Floats({2, 2}, {p.weights[0], p.weights[1], p.weights[0], p.weights[1]});
  const auto product = b("linear", {b.Input(Floats({1, 2}, p.x)), b.Weight(weights),
                                    b.Weight(Floats({2}, {p.bias, p.bias}))});
  const auto scaled = b("mul.Tensor", {product, number(p.scale)});
  Engine engine(b.Return({b("add.Tensor", {scaled, number(p.shift)})}),
                {.disabled_passes = disabled});
  bool is_folded = true;
  const Tensor y = engine
                       .Run(b.inputs(),
                            [&](const std::string& key, const Tensor&) {
                              is_folded &= key != product.name;
                              return std::nullopt;
                            })
                       .results.at(0);
  return {y.At(0), is_folded};
}

TEST(Folding, TakesAnOrdinaryScale) {
  EXPECT_EQ(Compute({{1, 2}, {3, 0}, 1, 300, 0.5}, {}), std::pair(1200.5, true));
  EXPECT_EQ(Compute({{1, 2}, {3, 4}, 1, 0, 0.5}, {}), std::pair(0.5, true));
}

TEST(Folding, LosesNoResultThatTheUnfusedOpsGive) {
  const std::map<std::string, ScaledProduct> products = {
      {"a weight overflows", {{1e-30, 0}, {1e30, 1}, 0, 1e20, 0}},
      {"a modest scale overflows a weight", {{1e-30, 0}, {3e38, 1}, 0, 2, 0}},
      {"a weight underflows", {{0, 1e30}, {1, 1e-30}, 0, 1e-20, 0}},
      {"terms overflow before they cancel", {{1e30, -1e30}, {1, 1}, 1, 1e10, 0}},
      {"large weights do", {{16, -16}, {0x1p120, 0x1p120}, 0, 64, 1}},
      {"the bias overflows", {{-3e38, 0}, {1, 1}, 3e38, 4, 1}},
      {"the bias and the shift do", {{-3e38, 0}, {1, 1}, 3e38, 1, 3e38}},
  };
  for (const auto& [what, product] : products) {
    const double plain = Compute(product, {"all"}).first;
    ASSERT_TRUE(std::isnormal(plain)) << what;
    EXPECT_EQ(Compute(product, {}).first, plain) << what;
  }
}

}  // namespace
}  // namespace difftest::subject
