#include "subject/kernels/tile.h"

#include <array>
#include <cstring>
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
constexpr int kRowsOfWidest = 6;

// Into L2. One request stands for two lines, which the CPU fetches as a pair.
template <int kVectors>
HWY_INLINE void Prefetch(Lookahead& ahead) {
  __builtin_prefetch(ahead.first, 0, 2);
  if constexpr (kVectors * sizeof(Vector) > 128)
    __builtin_prefetch(ahead.first + ahead.step / 2, 0, 2);
  ahead.first += ahead.step;
}

template <int kRows, int kVectors>
void MultiplyTile(const Tile& tile) {
  const Floats d;
  float* out = tile.sums;
  std::array<Vector, size_t{kRows} * kVectors> sums;
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i)
    sums[i] = tile.resume ? hn::Load(d, out + i * kLanes) : hn::Zero(d);

  const float* panel = tile.panel;
  Lookahead ahead = tile.ahead;
  for (const Span& span : tile.spans) {
    std::array<const float*, kRows> rows;
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) rows[r] = tile.a + tile.row_offsets[r] + span.offset;
#pragma GCC unroll 2
    for (int64_t k = 0; k < span.length; ++k, panel += kVectors * kLanes) {
      Prefetch<kVectors>(ahead);
      std::array<Vector, kVectors> b;
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) b[v] = hn::Load(d, panel + v * kLanes);
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) {
        const Vector a = hn::Set(d, rows[r][k]);
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v)
          sums[r * kVectors + v] = hn::MulAdd(a, b[v], sums[r * kVectors + v]);
      }
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) hn::Store(sums[i], d, out + i * kLanes);
}

// A product with one column would fill one lane of that tile. Here lanes run along the rows.
template <int kRows>
void MultiplyColumn(const Tile& tile) {
  std::array<Vector, kRows> sums;  // On NEON, `= {}` would leave them unset.
#pragma GCC unroll 8
  for (Vector& sum : sums) sum = hn::Zero(Floats());
  const float* column = tile.panel;
  for (const Span& span : tile.spans) {
    for (int64_t k = 0; k < span.length; k += kLanes) {
      const Vector b = LoadUpTo(column + k, span.length - k);
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r)
        sums[r] = hn::MulAdd(
            LoadUpTo(tile.a + tile.row_offsets[r] + span.offset + k, span.length - k), b, sums[r]);
    }
    column += span.length;
  }
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r)
    tile.sums[r] = hn::ReduceSum(Floats(), sums[r]) + (tile.resume ? tile.sums[r] : 0);
}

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

template <int kRows, int kVectors>
void MultiplyTile(const CodeTile& tile) {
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

template <typename Work, int kRows, int kVectors>
constexpr void (*TileOfShape())(const Work&) {
  if constexpr (kVectors == kMaxVectors && kRows > kRowsOfWidest) {
    return nullptr;
  } else {
    return &MultiplyTile<kRows, kVectors>;
  }
}

template <typename Work, int... kIndex>
TileKernels<Work> MakeTable(std::integer_sequence<int, kIndex...> /*indices*/) {
  static constexpr std::array kTable = {
      TileOfShape<Work, kIndex / kMaxVectors + 1, kIndex % kMaxVectors + 1>()...};
  return {{kLanes, kMaxVectors, kRowsOfWidest}, kTable.data()};
}

using AllShapes = std::make_integer_sequence<int, kMaxTileRows * kMaxVectors>;

TileKernels<Tile> FloatTiles(int64_t columns) {
  static constexpr std::array kColumn = {&MultiplyColumn<1>, &MultiplyColumn<2>,
                                         &MultiplyColumn<3>, &MultiplyColumn<4>,
                                         &MultiplyColumn<5>, &MultiplyColumn<6>};
  return columns == 1 ? TileKernels<Tile>{{1, 1, kColumn.size()}, kColumn.data()}
                      : MakeTable<Tile>(AllShapes());
}

TileKernels<CodeTile> CodeTiles() { return MakeTable<CodeTile>(AllShapes()); }

}  // namespace
}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace difftest::subject {

HWY_EXPORT(FloatTiles);
HWY_EXPORT(CodeTiles);
HWY_EXPORT(SumOfCodes);

TileKernels<Tile> FloatTilesFor(SimdTarget target, int64_t columns) {
  return DIFFTEST_FOR_TARGET(FloatTiles, target)(columns);
}

TileKernels<CodeTile> CodeTilesFor(SimdTarget target) {
  return DIFFTEST_FOR_TARGET(CodeTiles, target)();
}

SumCodes SumCodesFor(SimdTarget target) { return DIFFTEST_FOR_TARGET(SumOfCodes, target); }

}  // namespace difftest::subject
#endif
