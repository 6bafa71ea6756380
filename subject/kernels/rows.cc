// The kernels that work along dense rows: reductions, scans, softmax and ranking.

#include "subject/kernels/rows.h"

#include <algorithm>
#include <array>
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

// Whether or not the maximum keeps a NaN, the sum gets it. Each pass goes over several rows, so
// that the next one need not wait for a sum across lanes.
template <typename T>
void SoftmaxRows(const T* in, T* out, int64_t rows, int64_t length, int64_t pitch) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kStep = hn::MaxLanes(d);
  constexpr int64_t kAtOnce = 8;
  const int64_t whole = length - length % kStep;
  const auto rest_of = [&](const T* row) HWY_ATTR {
    return hn::LoadNOr(Lowest(d), d, row + whole, length - whole);
  };
  for (; rows > 0; rows -= kAtOnce, in += kAtOnce * pitch, out += kAtOnce * pitch) {
    const int64_t count = std::min(rows, kAtOnce);
    std::array<T, kAtOnce> of_row;
    for (int64_t r = 0; r < count; ++r) {
      auto most = rest_of(in + r * pitch);
      for (int64_t i = 0; i < whole; i += kStep)
        most = hn::Max(most, hn::LoadU(d, in + r * pitch + i));
      of_row[r] = hn::ReduceMax(d, most);
    }
    for (int64_t r = 0; r < count; ++r) {
      const auto most = hn::Set(d, of_row[r]);
      auto sum = hn::Zero(d);
      if (whole < length) {
        sum = Decay(d, hn::Sub(rest_of(in + r * pitch), most));
        hn::StoreN(sum, d, out + r * pitch + whole, length - whole);
      }
      for (int64_t i = r * pitch; i < r * pitch + whole; i += kStep) {
        const auto power = Decay(d, hn::Sub(hn::LoadU(d, in + i), most));
        hn::StoreU(power, d, out + i);
        sum = hn::Add(sum, power);
      }
      of_row[r] = 1 / hn::ReduceSum(d, sum);
    }
    for (int64_t r = 0; r < count; ++r) {
      const auto factor = hn::Set(d, of_row[r]);
      T* row = out + r * pitch;
      for (int64_t i = 0; i < length; i += kStep)
        StoreUpTo(hn::Mul(LoadUpTo(row + i, length - i), factor), row + i, length - i);
    }
  }
}

SoftmaxOfRows FloatSoftmax() { return &SoftmaxRows<float>; }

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

template <typename T>
Kernel SoftmaxOf(const Layout& x) {
  return {[offset = x.offset, length = x.shape.back(), size = x.size()](const Buffers& buffers) {
    buffers.pool->ParallelFor(size / length, length, [&](int64_t begin, int64_t end) {
      SoftmaxRows(buffers.In<T>(0) + offset + begin * length, buffers.Out<T>() + begin * length,
                  end - begin, length, length);
    });
  }};
}

Kernel SoftmaxKernel(const Node& node) {
  const Layout& x = node.inputs[0].layout;
  return node.dtype == DType::kF32 ? SoftmaxOf<float>(x) : SoftmaxOf<double>(x);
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
HWY_EXPORT(FloatSoftmax);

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

SoftmaxOfRows FindSoftmax(SimdTarget target) { return DIFFTEST_FOR_TARGET(FloatSoftmax, target)(); }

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
