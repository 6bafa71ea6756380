// The kernels that work along dense rows: reductions, scans, softmax and ranking.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "subject/kernels/combine.h"
#include "subject/kernels/kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "subject/kernels/rows.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "subject/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace difftest::subject::HWY_NAMESPACE {
namespace {

template <typename T>
void SumRow(const T* row, int64_t length, T* out) {
  const hn::ScalableTag<T> d;
  auto sum = hn::Zero(d);
  for (int64_t i = 0; i < length; i += hn::Lanes(d))
    sum = hn::Add(sum, LoadUpTo(row + i, length - i));
  *out = hn::ReduceSum(d, sum);
}

template <typename T>
void MeanRow(const T* row, int64_t length, T* out) {
  SumRow(row, length, out);
  *out /= static_cast<T>(length);
}

template <typename T>
void MaxRow(const T* row, int64_t length, T* out) {
  const hn::ScalableTag<T> d;
  auto most = Lowest(d);
  for (int64_t i = 0; i < length; i += hn::Lanes(d))
    most = Maximum(hn::LoadNOr(Lowest(d), d, row + i, length - i), most);
  *out = hn::AllTrue(d, hn::Eq(most, most)) ? hn::ReduceMax(d, most)
                                            : std::numeric_limits<T>::quiet_NaN();
}

template <typename T, Reduction kReduction>
void FoldRow(const T* row, int64_t length, T* out) {
  *out = length == 0 ? 1 : std::accumulate(row + 1, row + length, *row, [](T a, T b) {
    return Combine(kReduction, a, b);
  });
}

template <typename T, Reduction kReduction>
void ScanRow(const T* row, int64_t length, T* out) {
  std::partial_sum(row, row + length, out, [](T a, T b) { return Combine(kReduction, a, b); });
}

template <typename T>
void SoftmaxRow(const T* row, int64_t length, T* out) {
  const hn::ScalableTag<T> d;
  T most = 0;
  MaxRow(row, length, &most);
  for (int64_t i = 0; i < length; i += hn::Lanes(d)) {
    StoreUpTo(Exponential(d, hn::Sub(LoadUpTo(row + i, length - i), hn::Set(d, most))), out + i,
              length - i);
  }
  T sum = 0;
  SumRow(out, length, &sum);
  for (int64_t i = 0; i < length; i += hn::Lanes(d)) {
    StoreUpTo(hn::Div(LoadUpTo(out + i, length - i), hn::Set(d, sum)), out + i, length - i);
  }
}

template <typename T>
Kernel ForEachRow(const Node& node, int64_t out_length, void (*run_row)(const T*, int64_t, T*)) {
  const Layout& x = node.inputs[0].layout;
  return {[=, offset = x.offset, length = x.shape.back(),
           rows = node.size() / out_length](const Buffers& buffers) {
    buffers.pool->ParallelFor(rows, length, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        run_row(buffers.In<T>(0) + offset + row * length, length,
                buffers.Out<T>() + row * out_length);
      }
    });
  }};
}

Kernel ReduceKernel(const Reduce& op, const Node& node) {
  return VisitComputeType(node.dtype, [&]<typename T> {
    if (op.reduction == Reduction::kMax) return ForEachRow(node, 1, MaxRow<T>);
    if (op.reduction == Reduction::kMin) return ForEachRow(node, 1, FoldRow<T, Reduction::kMin>);
    if (op.reduction == Reduction::kProduct)
      return ForEachRow(node, 1, FoldRow<T, Reduction::kProduct>);
    return ForEachRow(node, 1, op.reduction == Reduction::kSum ? SumRow<T> : MeanRow<T>);
  });
}

Kernel ScanKernel(const Scan& op, const Node& node) {
  return VisitComputeType(node.dtype, [&]<typename T> {
    return ForEachRow(node, node.shape.back(),
                      op.reduction == Reduction::kSum ? ScanRow<T, Reduction::kSum>
                                                      : ScanRow<T, Reduction::kProduct>);
  });
}

Kernel SoftmaxKernel(const Node& node) {
  return node.dtype == DType::kF32 ? ForEachRow(node, node.shape.back(), SoftmaxRow<float>)
                                   : ForEachRow(node, node.shape.back(), SoftmaxRow<double>);
}

}  // namespace
}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace difftest::subject {
namespace {

HWY_EXPORT(ReduceKernel);
HWY_EXPORT(ScanKernel);
HWY_EXPORT(SoftmaxKernel);

template <typename T>
void RankRow(const Rank& op, const T* row, std::vector<int64_t>& order, int64_t count,
             int64_t* out) {
  std::iota(order.begin(), order.end(), 0);
  std::ranges::partial_sort(order, order.begin() + count, [&](int64_t a, int64_t b) {
    if (std::isnan(row[a]) != std::isnan(row[b])) return std::isnan(row[a]) == op.nan_first;
    return row[a] < row[b] || row[b] < row[a] ? (row[b] < row[a]) == op.largest_first : a < b;
  });
  std::copy_n(order.begin(), count, out);
}

}  // namespace

Kernel Plan(const Reduce& op, const Node& node, const PlanContext& context) {
  return DIFFTEST_FOR_TARGET(ReduceKernel, context.target)(op, node);
}

Kernel Plan(const Scan& op, const Node& node, const PlanContext& context) {
  return DIFFTEST_FOR_TARGET(ScanKernel, context.target)(op, node);
}

Kernel Plan(const Softmax& /*op*/, const Node& node, const PlanContext& context) {
  return DIFFTEST_FOR_TARGET(SoftmaxKernel, context.target)(node);
}

Kernel Plan(const Rank& op, const Node& node, const PlanContext& /*context*/) {
  const Layout x = node.inputs[0].layout;
  const int64_t length = x.shape.back();
  const int64_t count = node.shape.back();
  return VisitComputeType(node.inputs[0].dtype, [&]<typename T> {
    return Kernel{[=](const Buffers& buffers) {
      buffers.pool->ParallelFor(x.size() / length, length, [&](int64_t begin, int64_t end) {
        std::vector<int64_t> order(length);
        for (int64_t row = begin; row < end; ++row)
          RankRow(op, buffers.In<T>(0) + x.offset + row * length, order, count,
                  buffers.Out<int64_t>() + row * count);
      });
    }};
  });
}

}  // namespace difftest::subject
#endif
