#pragma once

#include "harness/judge/fused/attention.h"

// Long sums on data in [0, 1), where what a tensor core cuts off adds up.
namespace difftest::harness::fused {

inline Kernel LongProduct(int64_t depth) {
  return {Format("product of {} positive terms", depth),
          [=](Source& s) {
            const auto x = s.Positive({6, depth});
            return s("mul.Scalar", {s("linear", {x, s.Positive({12, depth})}), 0.001});
          },
          [](const Machine& m, Operands x) {
            if (m.Has("last tile dropped"))
              x[0] = Map(
                  x[0], [&](float y, size_t, size_t k) { return k + 64 < x[1][0].size() ? y : 0; });
            return m.Step(m.Linear(x[0], x[1]), [](float y, size_t, size_t) { return y * 0.001F; });
          },
          {"last tile dropped"}};
}

inline Kernel LongPositiveMlp() {
  return {"MLP on positive data",
          [](Source& s) {
            const auto x = s.Positive({4, 4096});
            const auto h = s("tanh", {s("linear", {x, s.Positive({256, 4096}, 0x1p-10)})});
            return s("linear", {h, s.Positive({16, 256})});
          },
          [](const Machine& m, const Operands& x) {
            return m.Linear(
                m.Step(m.Linear(x[0], x[1]), [](float y, size_t, size_t) { return std::tanh(y); }),
                x[2]);
          },
          {}};
}

inline Kernel LongPositiveAttention() {
  return {"attention on positive data",
          [](Source& s) {
            const auto q = s.Positive({4, 16});
            const auto scaled = s("mul.Scalar", {s("linear", {q, s.Positive({8192, 16})}), 0.25});
            return s("matmul", {s("softmax.int", {scaled, -1}), s.Positive({8192, 16})});
          },
          [](const Machine& m, const Operands& x) { return Attend(m, x, false); },
          {"last 8 keys dropped", "last tile not rescaled", "wrong scale"}};
}

}  // namespace difftest::harness::fused
