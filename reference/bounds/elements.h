#pragma once

#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>

#include <cstdint>

namespace difftest::reference {

// `x` broadcast to `like`'s shape, row-major and in fp64.
inline at::Tensor DenseLike(const at::Tensor& x, const at::Tensor& like) {
  return x.to(at::kDouble).expand(like.sizes()).contiguous();
}

// With all of `element` inlined, and told that no store changes what that reads.
template <typename Element>
[[gnu::flatten, gnu::noinline]] void Fill(double* __restrict out, int64_t begin, int64_t end,
                                          const Element& element) {
  for (int64_t i = begin; i < end; ++i) out[i] = element(i);
}

// An fp64 tensor of `like`'s shape whose element i is `element(i)`. One loop in place of a chain
// of tensor ops is what keeps the bounds cheaper than the oracle.
template <typename Element>
at::Tensor Generate(const at::Tensor& like, const Element& element) {
  constexpr int64_t kGrain = 8192;
  at::Tensor result = like.new_empty(like.sizes(), at::kDouble);
  auto* out = result.mutable_data_ptr<double>();
  at::parallel_for(0, result.numel(), kGrain,
                   [&](int64_t begin, int64_t end) { Fill(out, begin, end, element); });
  return result;
}

}  // namespace difftest::reference
