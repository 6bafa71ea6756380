#include "subject/kernels/row_products.h"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "subject/kernels/row_products.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "subject/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace difftest::subject::HWY_NAMESPACE {
namespace {

constexpr int kAtOnce = 4;
constexpr int64_t kPrefetchBytes = 2048;

// Of so many rows, which lie `apart` rows from each other.
template <int kRows, typename T>
HWY_INLINE void DotsAtOnce(const float* x, const T* row, const StoredRows& rows, int64_t apart,
                           float* out) {
  std::array<Vector, kRows> sums;
#pragma GCC unroll 8
  for (Vector& sum : sums) sum = hn::Zero(Floats());
  const auto add = [&](int64_t k, int64_t count) HWY_ATTR __attribute__((always_inline)) {
    const Vector factors = LoadWide(x + k, count);
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const T* at = row + r * apart * rows.pitch + k;
      __builtin_prefetch(reinterpret_cast<const std::byte*>(at) + kPrefetchBytes);
      sums[r] = hn::MulAdd(factors, LoadWide(at, count), sums[r]);
    }
  };
  int64_t k = 0;
  for (; k + kLanes <= rows.length; k += kLanes) add(k, kLanes);
  if (k < rows.length) add(k, rows.length - k);
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) out[r * apart] = hn::ReduceSum(Floats(), sums[r]);
}

// Several streams that lie far apart keep more reads in flight than one does.
template <typename T>
void Dots(const float* x, const StoredRows& given, float* out) {
  const StoredRows rows = given;
  const auto* first = reinterpret_cast<const T*>(rows.first);
  const int64_t stream = rows.count / kAtOnce;
  for (int64_t i = 0; i < stream; ++i)
    DotsAtOnce<kAtOnce>(x, first + i * rows.pitch, rows, stream, out + i);
  for (int64_t i = kAtOnce * stream; i < rows.count; ++i)
    DotsAtOnce<1>(x, first + i * rows.pitch, rows, 0, out + i);
}

template <int kVectors, typename T>
HWY_INLINE void SumColumns(const float* x, const T* row, const StoredRows& rows, int64_t count,
                           float* out) {
  std::array<Vector, kVectors> sums;
#pragma GCC unroll 4
  for (Vector& sum : sums) sum = hn::Zero(Floats());
  for (int64_t i = 0; i < rows.count; ++i, row += rows.pitch) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v)
      sums[v] = hn::MulAdd(hn::Set(Floats(), x[i]), LoadWide(row + v * kLanes, count), sums[v]);
  }
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) StoreNarrow(sums[v], out + v * kLanes, count);
}

template <typename T>
void WeightedSum(const float* x, const StoredRows& rows, float* out) {
  const auto* first = reinterpret_cast<const T*>(rows.first);
  int64_t column = 0;
  for (; column + kAtOnce * kLanes <= rows.length; column += kAtOnce * kLanes)
    SumColumns<kAtOnce>(x, first + column, rows, kLanes, out + column);
  for (; column < rows.length; column += kLanes)
    SumColumns<1>(x, first + column, rows, rows.length - column, out + column);
}

RowProducts RowProductsOf(DType dtype) {
  return VisitFloatLane(dtype, []<typename T> { return RowProducts{&Dots<T>, &WeightedSum<T>}; });
}

}  // namespace
}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace difftest::subject {

HWY_EXPORT(RowProductsOf);

RowProducts RowProductsFor(DType dtype, SimdTarget target) {
  return DIFFTEST_FOR_TARGET(RowProductsOf, target)(dtype);
}

}  // namespace difftest::subject
#endif
