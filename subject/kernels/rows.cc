// The kernels that work along dense rows: reductions and softmax.

#include <limits>

#include "subject/kernels/kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "subject/kernels/rows.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "subject/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace difftest::subject::HWY_NAMESPACE {
namespace {

void SumRow(const float* row, int64_t length, float* out) {
  const Floats d;
  Vector sum = hn::Zero(d);
  for (int64_t i = 0; i < length; i += kLanes) sum = hn::Add(sum, LoadUpTo(row + i, length - i));
  *out = hn::ReduceSum(d, sum);
}

void MeanRow(const float* row, int64_t length, float* out) {
  SumRow(row, length, out);
  *out /= static_cast<float>(length);
}

void MaxRow(const float* row, int64_t length, float* out) {
  const Floats d;
  const Vector lowest = hn::Neg(hn::Inf(d));
  Vector most = lowest;
  for (int64_t i = 0; i < length; i += kLanes) {
    most = Maximum(hn::LoadNOr(lowest, d, row + i, length - i), most);
  }
  *out = hn::AllFalse(d, hn::IsNaN(most)) ? hn::ReduceMax(d, most)
                                          : std::numeric_limits<float>::quiet_NaN();
}

void SoftmaxRow(const float* row, int64_t length, float* out) {
  const Floats d;
  float most = 0;
  MaxRow(row, length, &most);
  for (int64_t i = 0; i < length; i += kLanes) {
    StoreUpTo(Exponential(d, hn::Sub(LoadUpTo(row + i, length - i), hn::Set(d, most))), out + i,
              length - i);
  }
  float sum = 0;
  SumRow(out, length, &sum);
  for (int64_t i = 0; i < length; i += kLanes) {
    StoreUpTo(hn::Div(LoadUpTo(out + i, length - i), hn::Set(d, sum)), out + i, length - i);
  }
}

}  // namespace
}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace difftest::subject {
namespace {

HWY_EXPORT(SumRow);
HWY_EXPORT(MeanRow);
HWY_EXPORT(MaxRow);
HWY_EXPORT(SoftmaxRow);

Kernel ForEachRow(const Node& node, int64_t out_length,
                  void (*run_row)(const float*, int64_t, float*)) {
  const Layout& x = node.inputs[0].layout;
  return {[=, offset = x.offset, length = x.shape.back(),
           rows = node.size() / out_length](const Buffers& buffers) {
    buffers.pool->ParallelFor(rows, length, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        run_row(buffers.Floats(0) + offset + row * length, length,
                buffers.FloatOutput() + row * out_length);
      }
    });
  }};
}

}  // namespace

Kernel Plan(const Reduce& op, const Node& node, const PlanContext& context) {
  if (op.reduction == Reduction::kSum)
    return ForEachRow(node, 1, DIFFTEST_FOR_TARGET(SumRow, context.target));
  if (op.reduction == Reduction::kMean)
    return ForEachRow(node, 1, DIFFTEST_FOR_TARGET(MeanRow, context.target));
  return ForEachRow(node, 1, DIFFTEST_FOR_TARGET(MaxRow, context.target));
}

Kernel Plan(const Softmax& /*op*/, const Node& node, const PlanContext& context) {
  return ForEachRow(node, node.shape.back(), DIFFTEST_FOR_TARGET(SoftmaxRow, context.target));
}

}  // namespace difftest::subject
#endif
