#pragma once

#include "harness/judge/fused/kernel.h"

// Kernels with a small result, or with a step inside.
namespace difftest::harness::fused {

inline std::vector<size_t> Ranking(const Row& row) {
  std::vector<size_t> order(row.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t k) { return row[k]; });
  return order;
}

inline Kernel CrossEntropy() {
  return {"cross entropy",
          [](Source& s) {
            const auto logits = s("linear", {s.Normal({24, 64}, 2), s.Weights(100, 64)});
            const auto logs = s("log_softmax.int", {logits, -1});
            return s("neg", {s("mean", {s("gather", {logs, 1, s.Indices({24, 1}, 100)})})});
          },
          [](const Machine& m, const Operands& x) {
            Row losses;
            for (Row row : m.Linear(x[0], x[1])) {
              const float most = std::ranges::max(row);
              const float chosen = row[static_cast<size_t>(x[2][losses.size()][0])];
              if (m.Has("whole tiles only")) row.resize(64);
              for (float& y : row) y = m.Exp(y - most);
              losses.push_back(m.Keep(std::log(m.Sum(row)) + (most - chosen)));
            }
            return Matrix{{m.Divide(m.Sum(losses), m.Has("count off by one") ? 23 : 24)}};
          },
          {"whole tiles only", "count off by one"}};
}

inline Kernel PooledHead() {
  return {"pooled head",
          [](Source& s) {
            const auto h = s("relu", {s("linear", {s.Normal({49, 64}), s.Weights(96, 64)})});
            return s("linear", {s("mean.dim", {h, test::Ints{0}, true}), s.Weights(4, 96)});
          },
          [](const Machine& m, const Operands& x) {
            const auto relu = [](float y, size_t, size_t) { return std::max(y, 0.0F); };
            Row means;
            for (const Row& channel : Transposed(m.Step(m.Linear(x[0], x[1]), relu)))
              means.push_back(m.Keep(m.Divide(m.Sum(channel), m.Has("padding counted") ? 64 : 49)));
            return m.Linear({means}, x[2]);
          },
          {"padding counted"}};
}

inline Kernel Router() {
  return {"router with a top-k",
          [](Source& s) {
            const auto logits = s("linear", {s.Normal({64, 64}, 2), s.Weights(8, 64)});
            const auto [scores, experts] = s.Pair("topk", {logits, 2});
            const auto weights = s("unsqueeze", {s("softmax.int", {scores, -1}), 1});
            return s("bmm", {weights, s("embedding", {s.Normal({8, 32}), experts})});
          },
          [](const Machine& m, const Operands& x) {
            Matrix result;
            for (const Row& logits : m.Linear(x[0], x[1])) {
              const std::vector<size_t> order = Ranking(logits);
              const size_t second = order[m.Has("third for second") ? 2 : 1];
              Matrix weights = m.Softmax({{logits[order[0]], logits[second]}});
              if (m.Has("softmax over all")) {
                const Row all = m.Softmax({logits})[0];
                weights = {{all[order[0]], all[second]}};
              }
              result.push_back(m.Linear(weights, Transposed({x[2][order[0]], x[2][second]}))[0]);
            }
            return result;
          },
          {"third for second", "softmax over all"}};
}

inline Kernel GreedyHead() {
  return {"head with an argmax",
          [](Source& s) {
            const auto h = s("tanh", {s("linear", {s.Normal({48, 64}), s.Weights(64, 64)})});
            return s("argmax", {s("linear", {h, s.Weights(200, 64)}), -1});
          },
          [](const Machine& m, const Operands& x) {
            const auto tanh = [](float y, size_t, size_t) { return std::tanh(y); };
            Matrix result;
            for (Row logits : m.Linear(m.Step(m.Linear(x[0], x[1]), tanh), x[2])) {
              if (m.Has("whole tiles only")) logits.resize(128);
              result.push_back({static_cast<float>(Ranking(logits)[m.Has("runner-up") ? 1 : 0])});
            }
            return result;
          },
          {"whole tiles only", "runner-up"}};
}

inline Kernel QuantizedActivations() {
  return {"MLP with a quantizer",
          [](Source& s) {
            const auto h = s("linear", {s.Normal({32, 64}), s.Weights(128, 64)});
            const auto codes = s("clamp", {s("round", {s("mul.Scalar", {h, 30.0})}), -127, 127});
            return s("linear", {codes, s.Weights(48, 128)});
          },
          [](const Machine& m, const Operands& x) {
            const auto quantize = [&](float y, size_t, size_t) {
              const float steps = m.Keep(y * 30);
              const float most = m.Has("seven bits") ? 63 : 127;
              return std::clamp(m.Has("floor") ? std::floor(steps) : std::nearbyint(steps), -most,
                                most);
            };
            return m.Linear(m.Step(m.Linear(x[0], x[1]), quantize), x[2]);
          },
          {"floor", "seven bits"}};
}

}  // namespace difftest::harness::fused
