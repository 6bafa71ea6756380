#pragma once

#include <numeric>

#include "harness/tests/testing.h"

// Implementations of a few ops that share nothing with either side, for the judge to be tried on.
namespace difftest::harness {

using Row = std::vector<float>;
using Adder = std::function<float(const Row&, const Row&)>;

inline Row RowAt(const Tensor& x, int64_t row) {
  Row values(x.shape().back());
  for (int64_t k = 0; float& value : values)
    value = static_cast<float>(x.At(row * x.shape().back() + k++));
  return values;
}

inline Adder DotInLanes(size_t count, bool fused) {
  return [=](const Row& a, const Row& b) {
    Row lanes(count);
    for (size_t k = 0; k < a.size(); ++k) {
      float& sum = lanes[k % count];
      sum = fused ? std::fma(a[k], b[k], sum) : sum + a[k] * b[k];
    }
    return std::accumulate(lanes.begin(), lanes.end(), 0.0F);
  };
}

inline float DotPairwise(const Row& a, const Row& b) {
  Row terms(a.size());
  std::ranges::transform(a, b, terms.begin(), std::multiplies());
  for (size_t step = 1; step < terms.size(); step *= 2) {
    for (size_t k = 0; k + step < terms.size(); k += 2 * step) terms[k] += terms[k + step];
  }
  return terms[0];
}

inline float DotBackwards(const Row& a, const Row& b) {
  return std::inner_product(a.rbegin(), a.rend(), b.rbegin(), 0.0F);
}

inline Adder DotIn(DType accumulator) {
  return [accumulator](const Row& a, const Row& b) {
    double sum = 0;
    for (size_t k = 0; k < a.size(); ++k) sum = RoundTo(accumulator, sum + double{a[k]} * b[k]);
    return static_cast<float>(sum);
  };
}

// With operands cut to so many bits of fraction.
inline Adder DotOfNarrowed(int bits) {
  return [bits](Row a, Row b) {
    for (Row* row : {&a, &b}) {
      for (float& x : *row)
        x = std::bit_cast<float>(std::bit_cast<uint32_t>(x) >> (23 - bits) << (23 - bits));
    }
    return DotInLanes(16, true)(a, b);
  };
}

// Of a program whose one result is `y`.
inline Verdict VerdictOn(const Program& program, const std::vector<Tensor>& inputs, const Tensor& y,
                         const reference::Profile& profile = {}) {
  reference::Job job = JobOf(program, inputs);
  job.profile = profile;
  const Judgement judgement = JudgeJob(job, {{}, Outputs{{y}}});
  return WorstOf(judgement.ops, judgement.decides_outputs());
}

}  // namespace difftest::harness
