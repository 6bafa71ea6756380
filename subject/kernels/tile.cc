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
  for (const Span& span : tile.spans) {
    std::array<const float*, kRows> rows;
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) rows[r] = tile.a + tile.row_offsets[r] + span.offset;
    for (int64_t k = 0; k < span.length; ++k, panel += kVectors * kLanes) {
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

// A product with one column would fill one lane of that tile. Here lanes run along the rows.
template <int kRows>
void MultiplyColumn(const Tile& tile) {
  std::array<Vector, kRows> sums = {};
  const float* column = tile.panel;
  for (const Span& span : tile.spans) {
    for (int64_t k = 0; k < span.length; k += kLanes) {
      const Vector b = LoadUpTo(column + k, span.length - k);
#pragma GCC unroll 6
      for (int r = 0; r < kRows; ++r)
        sums[r] = hn::MulAdd(
            LoadUpTo(tile.a + tile.row_offsets[r] + span.offset + k, span.length - k), b, sums[r]);
    }
    column += span.length;
  }
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
    const int64_t at = r * tile.out_stride;
    float sum = hn::ReduceSum(Floats(), sums[r]);
    if (tile.resume) sum += tile.out[at];
    if (tile.bias != nullptr) sum += *tile.bias;
    tile.out[at] = tile.residual != nullptr ? sum + tile.residual[at] : sum;
  }
}

using Ints = hn::RebindToSigned<Floats>;

template <int kRows, int kVectors>
using IntSums = std::array<std::array<hn::Vec<Ints>, kVectors>, kRows>;

// One quad of each row, which `quad_of(row)` gives. SumOfMulQuadAccumulate never saturates: it is
// one VNNI instruction where there is one, and is computed in wider lanes elsewhere.
template <int kRows, int kVectors, typename QuadOf>
HWY_INLINE void AddQuads(IntSums<kRows, kVectors>& sums, const int8_t* panel,
                         const QuadOf& quad_of) {
  const hn::Repartition<int8_t, Ints> signed_bytes;
  std::array<hn::Vec<decltype(signed_bytes)>, kVectors> b;
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) b[v] = hn::Load(signed_bytes, panel + v * kLanes * kQuad);
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
    const auto a = hn::BitCast(hn::Repartition<uint8_t, Ints>(), hn::Set(Ints(), quad_of(r)));
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v)
      sums[r][v] = hn::SumOfMulQuadAccumulate(Ints(), a, b[v], sums[r][v]);
  }
}

template <int kRows, int kVectors>
HWY_INLINE void StoreSums(const IntSums<kRows, kVectors>& sums, CodeTile tile) {
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    const int64_t first = v * kLanes;
    const int64_t lanes = v + 1 < kVectors ? kLanes : tile.columns - first;
    const auto per_column = [&](const auto* values) HWY_ATTR {
      return values == nullptr ? decltype(LoadUpTo(values, 0))() : LoadUpTo(values + first, lanes);
    };
    const auto zero_points = per_column(tile.zero_points);
    const Vector scales = per_column(tile.scales);
    const Vector bias = per_column(tile.bias);
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) {
      const int64_t at = r * tile.out_stride + first;
      auto sum = sums[r][v];
      if (tile.row_sums != nullptr)
        sum = hn::NegMulAdd(zero_points, hn::Set(Ints(), tile.row_sums[r]), sum);
      if (tile.scales == nullptr) {
        StoreUpTo(sum, static_cast<int32_t*>(tile.out) + at, lanes);
      } else {
        StoreUpTo(hn::MulAdd(hn::ConvertTo(Floats(), sum), scales, bias),
                  static_cast<float*>(tile.out) + at, lanes);
      }
    }
  }
}

template <int kRows, int kVectors>
void MultiplyTile(const CodeTile& tile) {
  IntSums<kRows, kVectors> sums;
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) {
    const int v = i % kVectors;
    sums[i / kVectors][v] =
        tile.starts == nullptr ? hn::Zero(Ints()) : hn::Load(Ints(), tile.starts + v * kLanes);
  }

  const int8_t* panel = tile.panel;
  for (const Span& span : tile.spans) {
    std::array<const uint8_t*, kRows> rows;
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) rows[r] = tile.a + tile.row_offsets[r] + span.offset;
    int64_t k = 0;
    for (; k + kQuad <= span.length; k += kQuad, panel += kVectors * kLanes * kQuad) {
      AddQuads<kRows, kVectors>(sums, panel, [&](int r) HWY_ATTR {
        int32_t quad = 0;
        std::memcpy(&quad, rows[r] + k, kQuad);
        return quad;
      });
    }
    if (k == span.length) continue;
    // What lies past the span may not be ours to read.
    AddQuads<kRows, kVectors>(sums, panel, [&](int r) HWY_ATTR {
      const auto code = [&](int i) { return k + i < span.length ? rows[r][k + i] << 8 * i : 0; };
      return code(0) | code(1) | code(2);
    });
    panel += kVectors * kLanes * kQuad;
  }
  StoreSums<kRows, kVectors>(sums, tile);
}

template <typename Work, int... kIndex>
TileKernels<Work> MakeTable(std::integer_sequence<int, kIndex...> /*indices*/) {
  static constexpr std::array<void (*)(const Work&), sizeof...(kIndex)> kTable = {
      &MultiplyTile<kIndex / kMaxVectors + 1, kIndex % kMaxVectors + 1>...};
  return {kLanes, kMaxVectors, kTable.data()};
}

using AllShapes = std::make_integer_sequence<int, kMaxTileRows * kMaxVectors>;

TileKernels<Tile> FloatTiles(int64_t columns) {
  static constexpr std::array<void (*)(const Tile&), kMaxTileRows> kColumn = {
      &MultiplyColumn<1>, &MultiplyColumn<2>, &MultiplyColumn<3>,
      &MultiplyColumn<4>, &MultiplyColumn<5>, &MultiplyColumn<6>};
  return columns == 1 ? TileKernels<Tile>{1, 1, kColumn.data()} : MakeTable<Tile>(AllShapes());
}

TileKernels<CodeTile> CodeTiles() { return MakeTable<CodeTile>(AllShapes()); }

}  // namespace
}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace difftest::subject {

HWY_EXPORT(FloatTiles);
HWY_EXPORT(CodeTiles);

TileKernels<Tile> FloatTilesFor(SimdTarget target, int64_t columns) {
  return DIFFTEST_FOR_TARGET(FloatTiles, target)(columns);
}

TileKernels<CodeTile> CodeTilesFor(SimdTarget target) {
  return DIFFTEST_FOR_TARGET(CodeTiles, target)();
}

}  // namespace difftest::subject
#endif
