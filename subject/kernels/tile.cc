#include "subject/kernels/tile.h"

#include <array>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "subject/kernels/tile.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "subject/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace difftest::subject::HWY_NAMESPACE {
namespace {

// The sums, one row of B and one element of A have to fit the registers: 6·4 + 4 + 1 in
// AVX-512's 32, and 6·2 + 2 + 1 in 16.
constexpr int kMaxVectors = kLanes >= 16 ? 4 : 2;

template <int kRows, int kVectors>
void MultiplyTile(const Tile& tile) {
  const Floats d;
  const auto count = [&](int v) { return v + 1 < kVectors ? kLanes : tile.columns - v * kLanes; };
  std::array<std::array<Vector, kVectors>, kRows> sums;
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) {
    const int r = i / kVectors;
    const int v = i % kVectors;
    sums[r][v] =
        tile.resume ? LoadUpTo(tile.out + r * tile.out_stride + v * kLanes, count(v)) : hn::Zero(d);
  }

  const float* panel = tile.panel;
  for (const Run& run : tile.runs) {
    std::array<const float*, kRows> rows;
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) rows[r] = tile.a + tile.row_offsets[r] + run.offset;
    for (int64_t k = 0; k < run.length; ++k, panel += kVectors * kLanes) {
      std::array<Vector, kVectors> b;
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) b[v] = hn::Load(d, panel + v * kLanes);
#pragma GCC unroll 6
      for (int r = 0; r < kRows; ++r) {
        const Vector a = hn::Set(d, rows[r][k]);
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(a, b[v], sums[r][v]);
      }
    }
  }

  // Copies, since the compiler must assume that each store changes `tile`.
  const float* bias = tile.bias;
  const float* residual = tile.residual;
  float* out = tile.out;
  const int64_t stride = tile.out_stride;
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    const int64_t lanes = count(v);
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) {
      const int64_t at = r * stride + v * kLanes;
      Vector sum = sums[r][v];
      if (bias != nullptr) sum = hn::Add(sum, LoadUpTo(bias + v * kLanes, lanes));
      if (residual != nullptr) sum = hn::Add(sum, LoadUpTo(residual + at, lanes));
      StoreUpTo(sum, out + at, lanes);
    }
  }
}

template <int... kIndex>
constexpr auto MakeTable(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{&MultiplyTile<kIndex / kMaxVectors + 1, kIndex % kMaxVectors + 1>...};
}

constexpr auto kTable =
    MakeTable(std::make_integer_sequence<int, TileKernels::kMaxRows * kMaxVectors>());

TileKernels Tiles() { return {kLanes, kMaxVectors, kTable.data()}; }

}  // namespace
}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace difftest::subject {

HWY_EXPORT(Tiles);

TileKernels TileKernelsFor(SimdTarget target) { return DIFFTEST_FOR_TARGET(Tiles, target)(); }

}  // namespace difftest::subject
#endif
