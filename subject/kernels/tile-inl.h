// What the register tiles of all dtypes share.

// Highway includes this once per target, and so the guard toggles.
#if defined(DIFFTEST_KERNELS_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DIFFTEST_KERNELS_TILE_INL_H
#undef DIFFTEST_KERNELS_TILE_INL_H
#else
#define DIFFTEST_KERNELS_TILE_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <utility>

#include "subject/kernels/lanes-inl.h"
#include "subject/kernels/tile.h"

HWY_BEFORE_NAMESPACE();
namespace difftest::subject::HWY_NAMESPACE {

// The sums, one row of B and one element of A have to fit the registers: 6·4 + 4 + 1 in
// AVX-512's 32, and 6·2 + 2 + 1 in 16.
inline constexpr int kMaxVectors = kLanes >= 16 ? 4 : 2;
inline constexpr int kRowsOfWidest = 6;

// Into L2. One request stands for two lines, which the CPU fetches as a pair.
template <int kVectors>
HWY_INLINE void Prefetch(Lookahead& ahead) {
  __builtin_prefetch(ahead.first, 0, 2);
  if constexpr (kVectors * sizeof(Vector) > 128)
    __builtin_prefetch(ahead.first + ahead.step / 2, 0, 2);
  ahead.first += ahead.step;
}

// `Terms` has the type B of the panel's lanes, and MulAdd(a, b, sum).
template <typename Terms>
struct FloatTile {
  using Work = Tile;

  template <int kRows, int kVectors>
  static void Multiply(const Tile& tile) {
    const Floats d;
    float* out = tile.sums;
    const int64_t pitch = tile.sums_pitch;
    std::array<Vector, size_t{kRows} * kVectors> sums;
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i)
      sums[i] = tile.resume ? hn::Load(d, out + i / kVectors * pitch + i % kVectors * kLanes)
                            : hn::Zero(d);

    const auto* panel = static_cast<const Terms::B*>(tile.panel);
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
        for (int v = 0; v < kVectors; ++v) b[v] = LoadWide(panel + v * kLanes);
#pragma GCC unroll 8
        for (int r = 0; r < kRows; ++r) {
          const Vector a = hn::Set(d, rows[r][k]);
#pragma GCC unroll 4
          for (int v = 0; v < kVectors; ++v)
            sums[r * kVectors + v] = Terms::MulAdd(a, b[v], sums[r * kVectors + v]);
        }
      }
    }
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i)
      hn::Store(sums[i], d, out + i / kVectors * pitch + i % kVectors * kLanes);
  }
};

template <typename Form, int kRows, int kVectors>
constexpr void (*TileOfShape())(const typename Form::Work&) {
  if constexpr (kVectors == kMaxVectors && kRows > kRowsOfWidest) {
    return nullptr;
  } else {
    return &Form::template Multiply<kRows, kVectors>;
  }
}

template <typename Form, int... kIndex>
TileKernels<typename Form::Work> MakeTable(std::integer_sequence<int, kIndex...> /*indices*/) {
  static constexpr std::array kTable = {
      TileOfShape<Form, kIndex / kMaxVectors + 1, kIndex % kMaxVectors + 1>()...};
  return {{kLanes, kMaxVectors, kRowsOfWidest}, kTable.data()};
}

template <typename Form>
TileKernels<typename Form::Work> AllShapesOf() {
  return MakeTable<Form>(std::make_integer_sequence<int, kMaxTileRows * kMaxVectors>());
}

}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
