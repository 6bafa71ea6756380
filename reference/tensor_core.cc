#include "reference/tensor_core.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "reference/wide_vectors.h"

namespace difftest::reference {
namespace {

constexpr int64_t kLanes = 16;
using Lanes = std::array<double, kLanes>;

// Some columns of the second factor, or a row of the first, with the exponents that it aligns by.
template <typename Item>
struct Strip {
  std::vector<Item> values;
  std::vector<Item> binades;
};

double AlignedAs(double x, double least_normal) {
  return x == 0 ? 0 : std::max(Binade(x), least_normal);
}

// Below it a sum is 0 in every format, and its reciprocal is still a double.
constexpr double kLeastBinade = 0x1p-900;

inline double ReciprocalOfPower(double power) {
  return std::bit_cast<double>((uint64_t{2046} << 52) - std::bit_cast<uint64_t>(power));
}

DIFFTEST_WIDE_VECTORS Lanes AddTerms(const TensorCore& core, const Strip<double>& row,
                                     const Strip<Lanes>& columns, int64_t first, int64_t last,
                                     Lanes sums) {
  const double aligned = PowerOfTwo(-core.aligned_bits);
  const double kept = PowerOfTwo(-core.kept_bits);
  for (; first < last; first += core.block) {
    const int64_t end = std::min(first + core.block, last);
    Lanes steps{};
    for (int64_t k = first; k < end; ++k) {
#pragma omp simd
      for (int64_t i = 0; i < kLanes; ++i)
        steps[i] = std::max(steps[i], row.binades[k] * columns.binades[k][i]);
    }
    Lanes per_step{};
#pragma omp simd
    for (int64_t i = 0; i < kLanes; ++i) {
      const auto largest = std::max(steps[i], Binade(sums[i]));
      steps[i] = std::max(largest, kLeastBinade) * aligned;
      per_step[i] = ReciprocalOfPower(steps[i]);
      sums[i] = std::trunc(sums[i] * per_step[i]);
    }
    for (int64_t k = first; k < end; ++k) {
#pragma omp simd
      for (int64_t i = 0; i < kLanes; ++i)
        sums[i] += std::trunc(row.values[k] * columns.values[k][i] * per_step[i]);
    }
#pragma omp simd
    for (int64_t i = 0; i < kLanes; ++i) {
      const double ulp = std::max(Binade(sums[i]), 1.0) * kept;
      sums[i] = std::trunc(sums[i] * ReciprocalOfPower(ulp)) * ulp * steps[i];
    }
  }
  return sums;
}

Lanes AddAll(const TensorCore& core, const Strip<double>& row, const Strip<Lanes>& columns,
             Lanes sums) {
  const int64_t depth = std::ssize(row.values);
  if (core.span == 0) return AddTerms(core, row, columns, 0, depth, sums);
  for (int64_t first = 0; first < depth; first += core.span) {
    const Lanes part = AddTerms(core, row, columns, first, std::min(first + core.span, depth), {});
    for (int64_t i = 0; i < kLanes; ++i) sums[i] = static_cast<float>(sums[i] + part[i]);
  }
  return sums;
}

}  // namespace

TensorCore CoreOf(Gpu gpu, CoreFormat format) {
  constexpr int64_t kUsualSpan = 128;
  // By CoreFormat. A GPU that lacks a format widens it, or has no other core to go by.
  // clang-format off
  constexpr auto kCores = std::to_array<std::array<TensorCore, 3>>({
      /* Volta     */ {{{4, 23}, { 4, 23}, { 4, 23}}},
      /* Ampere    */ {{{4, 24}, { 8, 24}, { 8, 24}}},
      /* Ada       */ {{{4, 24}, { 8, 24}, {16, 13, 13, kUsualSpan}}},
      /* Hopper    */ {{{4, 25}, {16, 25}, {32, 13, 13, kUsualSpan}}},
      /* Blackwell */ {{{4, 25}, {16, 25}, {16, 25}}},
  });
  // clang-format on
  return kCores.at(static_cast<size_t>(gpu) - 1).at(static_cast<size_t>(format));
}

void MultiplyAndAdd(const TensorCore& core, const Matrices& factors, std::span<double> sums) {
  const int64_t depth = factors.depth;
  if (depth == 0) return;
  const int64_t height = std::ssize(factors.a) / depth;
  const int64_t width = std::ssize(factors.b) / depth;
  const auto aligned_as = [&](double x) { return AlignedAs(x, factors.least_normal); };
  std::vector<Strip<double>> rows(height);
  for (int64_t m = 0; m < height; ++m) {
    const std::span row = factors.a.subspan(m * depth, depth);
    rows[m] = {{row.begin(), row.end()}, std::vector<double>(depth)};
    std::ranges::transform(row, rows[m].binades.begin(), aligned_as);
  }
  at::parallel_for(0, (width + kLanes - 1) / kLanes, 1, [&](int64_t begin, int64_t end) {
    Strip<Lanes> columns = {std::vector<Lanes>(depth), std::vector<Lanes>(depth)};
    for (int64_t left = begin * kLanes; left < end * kLanes; left += kLanes) {
      const int64_t count = std::min(kLanes, width - left);
      for (int64_t k = 0; k < depth; ++k) {
        std::copy_n(&factors.b[k * width + left], count, columns.values[k].begin());
        std::ranges::transform(columns.values[k], columns.binades[k].begin(), aligned_as);
      }
      for (int64_t m = 0; m < height; ++m) {
        Lanes start{};
        std::copy_n(&sums[m * width + left], count, start.begin());
        std::copy_n(AddAll(core, rows[m], columns, start).begin(), count, &sums[m * width + left]);
      }
    }
  });
}

}  // namespace difftest::reference
