#pragma once

#include "harness/judge/fused/kernel.h"

namespace difftest::harness::fused {

// Keys come in tiles, and what has been summed is rescaled whenever the maximum rises.
inline Row AttendInTiles(const Machine& m, const Row& scores, const Matrix& values) {
  constexpr int64_t kTile = 32;
  Row sums(values[0].size());
  float most = -INFINITY;
  float total = 0;
  for (int64_t first = 0; first < std::ssize(scores); first += kTile) {
    const int64_t last = std::min(first + kTile, std::ssize(scores));
    Row weights(scores.begin() + first, scores.begin() + last);
    const float next = std::max(most, std::ranges::max(weights));
    const float rescale = m.Exp(std::exchange(most, next) - next);
    for (float& weight : weights) weight = m.Exp(weight - most);
    total = total * rescale + m.Sum(weights);
    const Row tile =
        m.Sums({weights}, Transposed({values.begin() + first, values.begin() + last}))[0];
    const bool forgets = m.Has("last tile not rescaled") && last == std::ssize(scores);
    for (size_t k = 0; k < sums.size(); ++k) sums[k] = sums[k] * (forgets ? 1 : rescale) + tile[k];
  }
  for (float& sum : sums) sum = m.Divide(sum, total);
  return sums;
}

inline Matrix Attend(const Machine& m, const Operands& x, bool is_causal) {
  const auto depth = static_cast<float>(x[0][0].size());
  const float scale = 1 / std::sqrt(m.Has("wrong scale") ? depth + 8 : depth);
  Matrix result = m.Step(m.Linear(x[0], x[1]), [&](float y, size_t, size_t) { return y * scale; });
  for (size_t i = 0; Row& scores : result) {
    const size_t seen = ++i + (m.Has("mask off by one") ? 1 : 0);
    if (is_causal) scores.resize(std::min(seen, scores.size()));
    if (m.Has("last 8 keys dropped") && scores.size() > 8) scores.resize(scores.size() - 8);
    const Matrix values(x[2].begin(), x[2].begin() + std::ssize(scores));
    scores = m.is_unfused() ? m.Linear(m.Softmax({scores}), Transposed(values))[0]
                            : AttendInTiles(m, scores, values);
  }
  return result;
}

inline Kernel PlainAttention(const std::string& name, int64_t queries, int64_t keys,
                             int64_t depth) {
  return {name,
          [=](Source& s) {
            const auto q = s.Normal({queries, depth});
            const auto scores = s("linear", {q, s.Normal({keys, depth})});
            const auto scaled = s("mul.Scalar", {scores, 1 / std::sqrt(depth)});
            return s("matmul", {s("softmax.int", {scaled, -1}), s.Normal({keys, depth})});
          },
          [](const Machine& m, const Operands& x) { return Attend(m, x, false); },
          {"last 8 keys dropped", "last tile not rescaled", "wrong scale"}};
}

inline Kernel OneTokenAttention() { return PlainAttention("attention of one token", 1, 4100, 16); }

inline Kernel CausalAttention() {
  return {"causal attention",
          [](Source& s) {
            const Shape shape = {1, 1, 96, 48};
            return s("scaled_dot_product_attention",
                     {s.Normal(shape), s.Normal(shape), s.Normal(shape), test::kNone, 0.0, true});
          },
          [](const Machine& m, const Operands& x) { return Attend(m, x, true); },
          {"mask off by one", "last tile not rescaled", "wrong scale"}};
}

inline Kernel RotaryScores() {
  return {"rotary scores",
          [](Source& s) {
            const auto q = s("linear", {s.Normal({40, 64}), s.Weights(32, 64)});
            const auto straight = s("mul.Tensor", {q, s.Normal({40, 32}, 0.7)});
            const auto crossed = s("mul.Tensor", {s("roll", {q, test::Ints{16}, test::Ints{1}}),
                                                  s.Normal({40, 32}, 0.7)});
            return s("linear", {s("add.Tensor", {straight, crossed}), s.Normal({40, 32})});
          },
          [](const Machine& m, const Operands& x) {
            const Matrix q = m.Linear(x[0], x[1]);
            const auto turn = [&](float y, size_t i, size_t k) {
              const size_t partner = m.Has("pairs for halves") ? k ^ 1 : k ^ 16;
              return m.Keep(y * x[2][i][k]) + m.Keep(q[i][partner] * x[3][i][k]);
            };
            return m.Linear(m.Step(q, turn), x[4]);
          },
          {"pairs for halves"}};
}

}  // namespace difftest::harness::fused
