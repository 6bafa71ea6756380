// A norm of each row, in three passes over it while it is in L1.

#include <cmath>

#include "subject/kernels/kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "subject/kernels/normalize.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "subject/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace difftest::subject::HWY_NAMESPACE {
namespace {

// Of `term(x)` over the row. Two sums hide the latency of adding.
template <typename T, typename Term>
HWY_INLINE float MeanOf(const T* row, int64_t length, const Term& term) {
  Vector even = hn::Zero(Floats());
  Vector odd = even;
  int64_t i = 0;
  for (; i + 2 * kLanes <= length; i += 2 * kLanes) {
    even = hn::Add(even, term(LoadWide(row + i)));
    odd = hn::Add(odd, term(LoadWide(row + i + kLanes)));
  }
  for (; i < length; i += kLanes) {
    even = hn::Add(even, hn::IfThenElseZero(hn::FirstN(Floats(), std::min(length - i, kLanes)),
                                            term(LoadWide(row + i, length - i))));
  }
  return hn::ReduceSum(Floats(), hn::Add(even, odd)) / static_cast<float>(length);
}

template <typename In, typename Out>
void NormalizeRow(const Normalize& op, const In* row, const float* gain, const float* bias,
                  int64_t length, Out* out) {
  const Floats d;
  const Vector mean =
      hn::Set(d, op.centers ? MeanOf(row, length, [](Vector x) HWY_ATTR { return x; }) : 0);
  const float variance = MeanOf(
      row, length, [&](Vector x) HWY_ATTR { return hn::Mul(hn::Sub(x, mean), hn::Sub(x, mean)); });
  const Vector factor = hn::Set(d, 1 / std::sqrt(variance + op.epsilon));
  for (int64_t i = 0; i < length; i += kLanes) {
    const int64_t rest = length - i;
    StoreNarrow(hn::MulAdd(hn::Mul(hn::Sub(LoadWide(row + i, rest), mean), factor),
                           gain != nullptr ? LoadWide(gain + i, rest) : hn::Set(d, 1),
                           bias != nullptr ? LoadWide(bias + i, rest) : hn::Set(d, -0.0F)),
                out + i, rest);
  }
}

template <typename In, typename Out>
Kernel NormalizeRows(const Normalize& op, const Node& node) {
  return {[op, inputs = node.inputs, rows = node.shape[0],
           length = node.shape[1]](const Buffers& buffers) {
    const auto vector = [&](std::optional<size_t> i) {
      return i ? buffers.In(*i) + inputs[*i].layout.offset : nullptr;
    };
    const In* x = buffers.In<In>(0) + inputs[0].layout.offset;
    buffers.pool->ParallelFor(rows, 2 * length, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        NormalizeRow(op, x + row * length, vector(op.gain), vector(op.bias), length,
                     buffers.Out<Out>() + row * length);
      }
    });
  }};
}

Kernel NormalizeKernel(const Normalize& op, const Node& node) {
  return VisitFloatLane(node.inputs[0].dtype, [&]<typename In> {
    return VisitFloatLane(node.dtype,
                          [&]<typename Out> { return NormalizeRows<In, Out>(op, node); });
  });
}

}  // namespace
}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace difftest::subject {

HWY_EXPORT(NormalizeKernel);

Kernel Plan(const Normalize& op, const Node& node, const PlanContext& context) {
  return DIFFTEST_FOR_TARGET(NormalizeKernel, context.target)(op, node);
}

}  // namespace difftest::subject
#endif
