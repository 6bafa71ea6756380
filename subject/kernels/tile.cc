#include "subject/kernels/tile.h"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "subject/kernels/tile.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "subject/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace difftest::subject::HWY_NAMESPACE {
namespace {

template <typename Stored>
struct Widened {
  using B = Stored;
  static HWY_INLINE Vector MulAdd(Vector a, Vector b, Vector sum) { return hn::MulAdd(a, b, sum); }
};

// A product with one column would fill one lane of that tile. Here lanes run along the rows.
template <int kRows>
void MultiplyColumn(const Tile& tile) {
  std::array<Vector, kRows> sums;  // On NEON, `= {}` would leave them unset.
#pragma GCC unroll 8
  for (Vector& sum : sums) sum = hn::Zero(Floats());
  const auto* column = static_cast<const float*>(tile.panel);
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

TileKernels<Tile> FloatTiles(DType weights) {
  return VisitFloatLane(weights, []<typename T> { return AllShapesOf<FloatTile<Widened<T>>>(); });
}

TileKernels<Tile> ColumnTiles() {
  static constexpr std::array kColumn = {&MultiplyColumn<1>, &MultiplyColumn<2>,
                                         &MultiplyColumn<3>, &MultiplyColumn<4>,
                                         &MultiplyColumn<5>, &MultiplyColumn<6>};
  return {{1, 1, kColumn.size()}, kColumn.data()};
}

}  // namespace
}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace difftest::subject {

HWY_EXPORT(FloatTiles);
HWY_EXPORT(ColumnTiles);

TileKernels<Tile> TilesFor(DType weights, SimdTarget target) {
  return DIFFTEST_FOR_TARGET(FloatTiles, target)(weights);
}

TileKernels<Tile> ColumnTilesFor(SimdTarget target) {
  return DIFFTEST_FOR_TARGET(ColumnTiles, target)();
}

}  // namespace difftest::subject
#endif
