// The register tiles whose lanes each take several terms at once: four codes, or two of bf16.

#include <array>
#include <cstring>

#include "subject/kernels/dot_targets.h"
#include "subject/kernels/tile.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "subject/kernels/dot_tile.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "subject/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace difftest::subject::HWY_NAMESPACE {
namespace {

using Ints = hn::RebindToSigned<Floats>;
using Bytes = hn::Repartition<uint8_t, Ints>;
using SignedBytes = hn::Repartition<int8_t, Ints>;

template <int kRows, int kVectors>
using IntSums = std::array<hn::Vec<Ints>, size_t{kRows} * kVectors>;

template <int kRows, int kVectors>
HWY_INLINE void StoreSums(const IntSums<kRows, kVectors>& sums, CodeTile tile) {
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) {
    const int64_t column = i % kVectors * kLanes;
    auto sum = sums[i];
    if (tile.row_sums != nullptr) {
      sum = hn::NegMulAdd(hn::Load(Ints(), tile.zero_points + column),
                          hn::Set(Ints(), tile.row_sums[i / kVectors]), sum);
    }
    if (tile.scales != nullptr) {
      sum = hn::BitCast(
          Ints(), hn::Mul(hn::ConvertTo(Floats(), sum), hn::Load(Floats(), tile.scales + column)));
    }
    hn::Store(hn::BitCast(Bytes(), sum), Bytes(),
              static_cast<uint8_t*>(tile.sums) + i * sizeof(sum));
  }
}

struct QuadTile {
  using Work = CodeTile;

  template <int kRows, int kVectors>
  static void Multiply(const CodeTile& tile) {
    IntSums<kRows, kVectors> sums;
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i)
      sums[i] = hn::Load(Ints(), tile.starts + i % kVectors * kLanes);

    std::array<const uint8_t*, kRows> rows;
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) rows[r] = tile.a + tile.row_offsets[r];
    const int8_t* panel = tile.panel;
    Lookahead ahead = tile.ahead;
#pragma GCC unroll 2
    for (const int64_t offset : tile.quads) {
      Prefetch<kVectors>(ahead);
      std::array<hn::Vec<SignedBytes>, kVectors> b;
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v, panel += kLanes * kQuad)
        b[v] = hn::Load(SignedBytes(), panel);
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) {
        int32_t quad = 0;
        std::memcpy(&quad, rows[r] + offset, kQuad);
        const auto a = hn::BitCast(Bytes(), hn::Set(Ints(), quad));
        // This never saturates: it is one VNNI instruction, or else is computed in wider lanes.
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v)
          sums[r * kVectors + v] =
              hn::SumOfMulQuadAccumulate(Ints(), a, b[v], sums[r * kVectors + v]);
      }
    }
    StoreSums<kRows, kVectors>(sums, tile);
  }
};

int32_t SumOfCodes(const uint8_t* row, std::span<const Span> spans) {
  auto sums = hn::Zero(Ints());
  for (const Span& span : spans) {
    for (int64_t k = 0; k < span.length; k += kLanes * kQuad) {
      sums = hn::SumOfMulQuadAccumulate(Ints(), LoadUpTo(row + span.offset + k, span.length - k),
                                        hn::Set(SignedBytes(), 1), sums);
    }
  }
  return hn::ReduceSum(Ints(), sums);
}

TileKernels<CodeTile> CodeTiles() { return AllShapesOf<QuadTile>(); }

#if HWY_TARGET == HWY_AVX3_ZEN4
template <bool kMayFlush>
struct Pairs {
  using B = float;
  static HWY_INLINE Vector MulAdd(Vector a, Vector b, Vector sum) {
    const hn::Repartition<hwy::bfloat16_t, Floats> d;
    const auto x = hn::BitCast(d, a);
    const auto y = hn::BitCast(d, b);
    if constexpr (kMayFlush) {
      Vector unused = hn::Zero(Floats());
      return hn::ReorderWidenMulAccumulate(Floats(), x, y, sum, unused);
    }
    sum = hn::MulAdd(hn::PromoteEvenTo(Floats(), x), hn::PromoteEvenTo(Floats(), y), sum);
    return hn::MulAdd(hn::PromoteOddTo(Floats(), x), hn::PromoteOddTo(Floats(), y), sum);
  }
};

// Products of numbers from 2^-56 on are multiples of 2^-126, and so are all their sums.
bool HasTinyPair(const float* pairs, int64_t count) {
  constexpr uint16_t kLeast = (127 - 56) << 7;
  const hn::Repartition<uint16_t, Floats> d;
  auto least = hn::Set(d, UINT16_MAX);
  for (int64_t i = 0; i < count; i += kLanes) {
    const auto sizes =
        hn::And(hn::BitCast(d, LoadUpTo(pairs + i, count - i)), hn::Set(d, INT16_MAX));
    least = hn::Min(least, hn::Sub(sizes, hn::Set(d, 1)));  // A zero wraps.
  }
  return hn::ReduceMin(d, least) < kLeast - 1;
}
#endif

std::optional<PairTiles> PairTilesIfAny() {
#if HWY_TARGET == HWY_AVX3_ZEN4
  return PairTiles{AllShapesOf<FloatTile<Pairs<true>>>(), AllShapesOf<FloatTile<Pairs<false>>>(),
                   &HasTinyPair};
#else
  return std::nullopt;
#endif
}

}  // namespace
}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace difftest::subject {

HWY_EXPORT(CodeTiles);
HWY_EXPORT(SumOfCodes);
HWY_EXPORT(PairTilesIfAny);

TileKernels<CodeTile> CodeTilesFor(SimdTarget target) {
  return DIFFTEST_FOR_TARGET(CodeTiles, target)();
}

SumCodes SumCodesFor(SimdTarget target) { return DIFFTEST_FOR_TARGET(SumOfCodes, target); }

std::optional<PairTiles> PairTilesFor(SimdTarget target) {
  return DIFFTEST_FOR_TARGET(PairTilesIfAny, target)();
}

}  // namespace difftest::subject
#endif
