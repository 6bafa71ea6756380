#include "subject/kernels/kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "subject/kernels/pool.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "subject/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace difftest::subject::HWY_NAMESPACE {
namespace {

// One line of the output, from one N,H,W,C image. Lanes run across channels.
template <typename T>
void PoolLine(const Pool& op, const Pool::Window& rows, const T* image, int64_t width,
              int64_t channels, T* out) {
  const hn::ScalableTag<T> d;
  const bool is_max = op.reduction == Reduction::kMax;
  for (const Pool::Window& columns : op.columns) {
    for (int64_t c = 0; c < channels; c += hn::Lanes(d)) {
      auto total = is_max ? Lowest(d) : hn::Zero(d);
      for (int64_t i = 0; i < rows.count; ++i) {
        const T* line =
            image + ((rows.start + i * rows.step) * width + columns.start) * channels + c;
        for (int64_t j = 0; j < columns.count; ++j) {
          const auto x = LoadUpTo(line + j * columns.step * channels, channels - c);
          total = is_max ? Maximum(x, total) : hn::Add(x, total);
        }
      }
      if (op.reduction == Reduction::kMean)
        total = hn::Div(total, hn::Set(d, static_cast<T>(rows.divisor * columns.divisor)));
      StoreUpTo(total, out + c, channels - c);
    }
    out += channels;
  }
}

Kernel PoolKernel(const Pool& op, const Node& node) {
  const Layout x = node.inputs[0].layout;
  const int64_t image_size = x.size() / x.shape[0];
  const int64_t height = std::ssize(op.rows);
  const int64_t line_size = std::ssize(op.columns) * x.shape[3];
  return VisitComputeType(node.dtype, [&]<typename T> {
    return Kernel{[=](const Buffers& buffers) {
      buffers.pool->ParallelFor(
          x.shape[0] * height, image_size / height, [&](int64_t begin, int64_t end) {
            for (int64_t line = begin; line < end; ++line) {
              PoolLine(op, op.rows[line % height],
                       buffers.In<T>(0) + x.offset + line / height * image_size, x.shape[2],
                       x.shape[3], buffers.Out<T>() + line * line_size);
            }
          });
    }};
  });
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
