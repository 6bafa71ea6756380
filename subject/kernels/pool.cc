#include "subject/kernels/convert.h"
#include "subject/kernels/kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "subject/kernels/pool.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "subject/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace difftest::subject::HWY_NAMESPACE {
namespace {

template <typename T>
constexpr bool kIsHalf = sizeof(T) == 2;

template <typename T>
using Wide = hn::ScalableTag<std::conditional_t<kIsHalf<T>, float, T>>;

// `kVectors` vectors of one pixel's channels, of which the last may be short.
template <int kVectors, bool kIsMax, typename In, typename Out>
HWY_INLINE void PoolChannels(const Pool::Window& rows, const Pool::Window& columns, const In* image,
                             const Layout& layout, int64_t count, Out* out, int64_t divisor) {
  const Wide<In> d;
  constexpr int64_t kStep = hn::MaxLanes(Wide<In>());
  std::array<hn::Vec<Wide<In>>, kVectors> totals;
  totals.fill(kIsMax ? Lowest(d) : hn::Zero(d));
  for (int64_t i = 0; i < rows.count; ++i) {
    int64_t at =
        (rows.start + i * rows.step) * layout.strides[1] + columns.start * layout.strides[2];
    for (int64_t j = 0; j < columns.count; ++j, at += columns.step * layout.strides[2]) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        hn::Vec<Wide<In>> x;
        if constexpr (!kIsHalf<In>) {
          x = LoadUpTo(image + at + v * kStep, count);
        } else {
          x = LoadWide(image + at + v * kStep, count);
        }
        totals[v] = kIsMax ? Maximum(x, totals[v]) : hn::Add(x, totals[v]);
      }
    }
  }
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    if constexpr (!kIsMax && !std::is_integral_v<In>)
      totals[v] = hn::Div(totals[v], hn::Set(d, static_cast<hn::TFromD<Wide<In>>>(divisor)));
    if constexpr (!kIsHalf<In>) {
      StoreUpTo(totals[v], out + v * kStep, count);
    } else {
      StoreNarrow(totals[v], out + v * kStep, count);
    }
  }
}

// One line of the output, from one image. Lanes run across channels.
template <bool kIsMax, typename In, typename Out>
void PoolLine(const Pool& op, const Pool::Window& rows, const In* image, const Layout& layout,
              Out* out) {
  constexpr int64_t kStep = hn::MaxLanes(Wide<In>());
  const int64_t channels = layout.shape[3];
  for (const Pool::Window& columns : op.columns) {
    const int64_t divisor = op.reduction == Reduction::kMean ? rows.divisor * columns.divisor : 1;
    int64_t c = 0;
    for (; c + 4 * kStep <= channels; c += 4 * kStep)
      PoolChannels<4, kIsMax>(rows, columns, image + c, layout, kStep, out + c, divisor);
    for (; c < channels; c += kStep)
      PoolChannels<1, kIsMax>(rows, columns, image + c, layout, channels - c, out + c, divisor);
    out += channels;
  }
}

template <bool kIsMax, typename In, typename Out>
Kernel PoolLines(const Pool& op, const Layout& x) {
  const int64_t height = std::ssize(op.rows);
  const int64_t line_size = std::ssize(op.columns) * x.shape[3];
  return {[=](const Buffers& buffers) {
    buffers.pool->ParallelFor(
        x.shape[0] * height, x.size() / x.shape[0] / height, [&](int64_t begin, int64_t end) {
          for (int64_t line = begin; line < end; ++line) {
            PoolLine<kIsMax>(op, op.rows[line % height],
                             buffers.In<In>(0) + x.offset + line / height * x.strides[0], x,
                             buffers.Out<Out>() + line * line_size);
          }
        });
  }};
}

Kernel PoolKernel(const Pool& op, const Node& node) {
  const View& x = node.inputs[0];
  const auto plan = [&]<typename T> {
    if constexpr (sizeof(T) > 1) {
      if (op.reduction != Reduction::kMax)
        return PoolLines<false, T, hn::TFromD<Wide<T>>>(op, x.layout);
    }
    return PoolLines<true, T, T>(op, x.layout);
  };
  return IsActivationType(x.dtype) ? VisitLane(x.dtype, plan) : VisitComputeType(x.dtype, plan);
}

}  // namespace
}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace difftest::subject {

HWY_EXPORT(PoolKernel);

Kernel Plan(const Pool& op, const Node& node, const PlanContext& context) {
  return DIFFTEST_FOR_TARGET(PoolKernel, context.target)(op, node);
}

}  // namespace difftest::subject
#endif
