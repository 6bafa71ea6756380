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
void PoolLine(const Pool& op, const Pool::Window& rows, const float* image, int64_t width,
              int64_t channels, float* out) {
  const Floats d;
  const bool is_max = op.reduction == Reduction::kMax;
  for (const Pool::Window& columns : op.columns) {
    const Vector count = hn::Set(d, static_cast<float>(rows.count * columns.count));
    for (int64_t c = 0; c < channels; c += kLanes) {
      Vector total = is_max ? hn::Neg(hn::Inf(d)) : hn::Zero(d);
      for (int64_t i = 0; i < rows.count; ++i) {
        const float* line =
            image + ((rows.start + i * rows.step) * width + columns.start) * channels + c;
        for (int64_t j = 0; j < columns.count; ++j) {
          const Vector x = LoadUpTo(line + j * columns.step * channels, channels - c);
          total = is_max ? Maximum(x, total) : hn::Add(x, total);
        }
      }
      StoreUpTo(op.reduction == Reduction::kMean ? hn::Div(total, count) : total, out + c,
                channels - c);
    }
    out += channels;
  }
}

}  // namespace
}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace difftest::subject {

HWY_EXPORT(PoolLine);

Kernel Plan(const Pool& op, const Node& node, const PlanContext& context) {
  const auto pool_line = DIFFTEST_FOR_TARGET(PoolLine, context.target);
  const Layout x = node.inputs[0].layout;
  return {[=, image_size = x.size() / x.shape[0]](const Buffers& buffers) {
    const int64_t height = std::ssize(op.rows);
    const int64_t line_size = std::ssize(op.columns) * x.shape[3];
    buffers.pool->ParallelFor(
        x.shape[0] * height, image_size / height, [&](int64_t begin, int64_t end) {
          for (int64_t line = begin; line < end; ++line) {
            pool_line(op, op.rows[line % height],
                      buffers.Floats(0) + x.offset + line / height * image_size, x.shape[2],
                      x.shape[3], buffers.FloatOutput() + line * line_size);
          }
        });
  }};
}

}  // namespace difftest::subject
#endif
