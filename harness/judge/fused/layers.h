#pragma once

#include "harness/judge/fused/kernel.h"

namespace difftest::harness::fused {

inline float Gelu(const Machine& m, float x) {
  if (m.Has("sigmoid for erf")) return x * m.Sigmoid(1.702F * x);
  if (m.Has("tanh for erf"))
    return x / 2 * (1 + std::tanh(0.7978846F * (x + 0.044715F * x * x * x)));
  return x / 2 * (1 + std::erf(x / std::numbers::sqrt2_v<float>));
}

inline Kernel GatedMlp() {
  return {"gated MLP",
          [](Source& s) {
            const auto x = s.Normal({16, 128});
            const auto gate = s("silu", {s("linear", {x, s.Weights(256, 128)})});
            const auto mixed = s("mul.Tensor", {gate, s("linear", {x, s.Weights(256, 128)})});
            return s("linear", {mixed, s.Weights(128, 256)});
          },
          [](const Machine& m, const Operands& x) {
            const Matrix up = m.Linear(x[0], x[2]);
            const auto mix = [&](float y, size_t i, size_t k) {
              return m.Keep(m.Has("gelu for silu") ? Gelu(m, y) : y * m.Sigmoid(y)) * up[i][k];
            };
            return m.Linear(m.Step(m.Linear(x[0], x[1]), mix), x[3]);
          },
          {"gelu for silu"}};
}

inline Kernel GeluMlp() {
  return {"MLP with biases",
          [](Source& s) {
            const auto h =
                s("linear", {s.Normal({24, 96}), s.Weights(192, 96), s.Normal({192}, 0.1)});
            return s("linear", {s("gelu", {h}), s.Weights(96, 192), s.Normal({96}, 0.1)});
          },
          [](const Machine& m, Operands x) {
            if (m.Has("last bias dropped")) x[4][0].back() = 0;
            const Matrix h = m.Step(m.Linear(x[0], x[1], x[2][0]),
                                    [&](float y, size_t, size_t) { return Gelu(m, y); });
            return m.Linear(h, x[3], x[4][0]);
          },
          {"sigmoid for erf", "tanh for erf", "last bias dropped"}};
}

inline Kernel NormAndProjection() {
  return {"RMS norm and projection",
          [](Source& s) {
            const auto x = s.Normal({16, 256}, 0.1);
            const auto y = s("rms_norm", {x, test::Ints{256}, s.Normal({256}, 0.2, 1), 1e-6});
            return s("linear", {y, s.Weights(64, 256)});
          },
          [](const Machine& m, const Operands& x) {
            Row sizes;
            const float epsilon = m.Has("wrong epsilon") ? 1e-3F : 1e-6F;
            for (const Row& row : x[0]) sizes.push_back(std::sqrt(m.Dot(row, row) / 256 + epsilon));
            const auto scale = [&](float y, size_t i, size_t k) {
              return m.Keep(m.Divide(y, sizes[i])) * x[1][0][k];
            };
            return m.Linear(m.Step(x[0], scale), x[2]);
          },
          {"wrong epsilon"}};
}

inline Kernel ResidualNorm() {
  return {"projection, residual and layer norm",
          [](Source& s) {
            const auto x = s.Normal({32, 64}, 1, 0.5);
            const auto sum = s("add.Tensor", {s("linear", {x, s.Weights(64, 64)}), x});
            return s("layer_norm",
                     {sum, test::Ints{64}, s.Normal({64}, 0.2, 1), s.Normal({64}, 0.2)});
          },
          [](const Machine& m, const Operands& x) {
            Matrix y = m.Step(m.Linear(x[0], x[1]),
                              [&](float z, size_t i, size_t k) { return z + x[0][i][k]; });
            for (Row& row : y) {
              const float mean = m.Has("not centred") ? 0 : m.Sum(row) / 64;
              for (float& z : row) z -= mean;
              const float variance = m.Dot(row, row) / (m.Has("unbiased variance") ? 63.0F : 64.0F);
              for (float& z : row) z = m.Divide(z, std::sqrt(variance + 1e-5F));
            }
            return Map(y, [&](float z, size_t, size_t k) { return z * x[2][0][k] + x[3][0][k]; });
          },
          {"not centred", "unbiased variance"}};
}

inline Kernel Recurrence() {
  constexpr int kSteps = 12;
  return {"recurrence",
          [](Source& s) {
            const auto x = s.Normal({8, 48});
            const auto weights = s.Weights(48, 48);
            auto state = x;
            for (int step = 0; step < kSteps; ++step)
              state = s("tanh", {s("add.Tensor", {s("linear", {state, weights}), x})});
            return state;
          },
          [](const Machine& m, const Operands& x) {
            Matrix state = x[0];
            for (int step = m.Has("a step short") ? 1 : 0; step < kSteps; ++step) {
              state = m.Step(m.Linear(state, x[1]), [&](float y, size_t i, size_t k) {
                return std::tanh(m.Keep(y + x[0][i][k]));
              });
            }
            return state;
          },
          {"a step short"}};
}

// Three taps, with a row of `x` for each channel. The filter has one for each pair of channels.
inline Matrix Convolve(const Machine& m, const Matrix& x, const Matrix& filter) {
  const auto last = std::ssize(x[0]) - 1;
  const Matrix patches =
      Map(Matrix(x[0].size(), Row(3 * x.size())), [&](float, size_t i, size_t k) {
        const int64_t place = static_cast<int64_t>(i + k % 3) - 1;
        const int64_t inside = std::clamp<int64_t>(place, 0, last);
        return place == inside || m.Has("edge for zero padding") ? x[k / 3][inside] : 0;
      });
  const Matrix taps =
      Map(Matrix(filter.size() / x.size(), Row(3 * x.size())),
          [&](float, size_t i, size_t k) { return filter[i * x.size() + k / 3][k % 3]; });
  return Transposed(m.Linear(patches, taps));
}

inline Kernel TwoConvolutions() {
  return {"two convolutions",
          [](Source& s) {
            const auto convolve = [&](const Source::Ref& x) {
              return s("conv1d",
                       {x, s.Normal({24, 24, 3}, 0.15), test::kNone, test::Ints{1}, test::Ints{1}});
            };
            return convolve(s("relu", {convolve(s.Normal({1, 24, 80}))}));
          },
          [](const Machine& m, const Operands& x) {
            const auto relu = [&](float y, size_t, size_t) {
              return std::max(y, m.Has("leaky") ? 0.02F * y : 0);
            };
            return Convolve(m, m.Step(Convolve(m, x[0], x[1]), relu), x[2]);
          },
          {"edge for zero padding", "leaky"}};
}

// All roundings of a sum then lean one way.
inline Kernel ConstantData() {
  return {"MLP on constant data",
          [](Source& s) {
            const auto h =
                s("linear", {s.Constant({4, 1024}, 0.1), s.Constant({512, 1024}, 0.007)});
            return s("linear", {s("sigmoid", {h}), s.Constant({16, 512}, 0.3)});
          },
          [](const Machine& m, const Operands& x) {
            return m.Linear(
                m.Step(m.Linear(x[0], x[1]), [&](float y, size_t, size_t) { return m.Sigmoid(y); }),
                x[2]);
          },
          {}};
}

}  // namespace difftest::harness::fused
