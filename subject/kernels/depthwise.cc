#include "subject/kernels/depthwise.h"

#include <algorithm>

#include "subject/kernels/epilogue.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "subject/kernels/depthwise.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "subject/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace difftest::subject::HWY_NAMESPACE {
namespace {

class Depthwise {
 public:
  Depthwise(const Convolution& op, const Node& node, SimdTarget target)
      : epilogue_(op.epilogue, node, target),
        filter_(node.inputs[1].layout),
        width_(node.shape[2]),
        channels_(node.shape[3]),
        pixel_stride_(op.stride[1] * channels_),
        sliding_width_(op.stride[1] == op.dilation[1] ? filter_.shape[3] : 0) {
    const Layout& x = node.inputs[0].layout;
    lines_ = Offsets(
        {{node.shape[0], node.shape[1]}, {x.strides[0], x.strides[1] * op.stride[0]}, x.offset});
    taps_ = Offsets({{filter_.shape[2], filter_.shape[3]},
                     {x.strides[1] * op.dilation[0], channels_ * op.dilation[1]}});
  }

  std::vector<std::string_view> paths() const {
    return {width_ >= 3 && (sliding_width_ == 3 || sliding_width_ == 5) ? "sliding depthwise"
                                                                        : "depthwise"};
  }

  size_t packed_bytes() const {
    return DivideUp(channels_, kLanes) * kLanes * taps_.size() * sizeof(float);
  }

  // For each vector of channels, one vector per tap.
  void Pack(const std::byte* weights, std::byte* memory, ThreadPool& /*pool*/) const {
    std::fill_n(memory, packed_bytes(), std::byte{0});
    const auto* filter = reinterpret_cast<const float*>(weights);
    auto* packed = reinterpret_cast<float*>(memory);
    const int64_t taps = std::ssize(taps_);
    const std::vector<int64_t> from = Offsets(filter_);
    for (int64_t c = 0; c < channels_; ++c) {
      for (int64_t t = 0; t < taps; ++t) {
        packed[(c / kLanes * taps + t) * kLanes + c % kLanes] = filter[from[c * taps + t]];
      }
    }
  }

  void Run(const Buffers& buffers, const std::byte* packed) const {
    const int64_t cost = width_ * channels_ * std::ssize(taps_) / 4;
    buffers.pool->ParallelFor(std::ssize(lines_), cost, [&](int64_t begin, int64_t end) HWY_ATTR {
      std::vector<float> staged(epilogue_.is_staged() ? width_ * channels_ : 0);
      for (int64_t line = begin; line < end; ++line)
        RunLine(buffers, reinterpret_cast<const float*>(packed), line, staged.data());
    });
  }

 private:
  void RunLine(const Buffers& buffers, const float* packed, int64_t line, float* staged) const {
    const int64_t start = line * width_ * channels_;
    float* sums = epilogue_.is_staged() ? staged : buffers.Out() + start;
    // Seven pixels share each load of a weight, and divide the sides of most feature maps.
    int64_t x = 0;
    for (; x + 7 <= width_; x += 7) RunPixels<7>(buffers, packed, line, x, sums);
    for (; x + 3 <= width_; x += 3) RunPixels<3>(buffers, packed, line, x, sums);
    for (; x < width_; ++x) RunPixels<1>(buffers, packed, line, x, sums);
    epilogue_.Finish(buffers, {start, width_, channels_, channels_}, staged);
  }

  template <int kPixels>
  void RunPixels(const Buffers& buffers, const float* weights, int64_t line, int64_t x,
                 float* out_line) const {
    const Floats d;
    const float* corner = buffers.In(0) + lines_[line] + x * pixel_stride_;
    const float* bias = epilogue_.Bias(buffers, 0);
    const float* residual = epilogue_.Residual(buffers, (line * width_ + x) * channels_);
    float* out = out_line + x * channels_;
    for (int64_t c = 0; c < channels_; c += kLanes) {
      const int64_t lanes = channels_ - c;
      std::array<Vector, kPixels> sums;
#pragma GCC unroll 7
      for (Vector& sum : sums) sum = hn::Zero(d);
      if (kPixels > 1 && sliding_width_ == 5) {
        AddTaps<kPixels, 5>(sums, corner + c, weights, lanes);
      } else if (kPixels > 1 && sliding_width_ == 3) {
        AddTaps<kPixels, 3>(sums, corner + c, weights, lanes);
      } else {
        AddTaps<kPixels, 1>(sums, corner + c, weights, lanes);
      }
      weights += kLanes * std::ssize(taps_);
#pragma GCC unroll 7
      for (int p = 0; p < kPixels; ++p) {
        const int64_t at = p * channels_ + c;
        if (bias != nullptr) sums[p] = hn::Add(sums[p], LoadUpTo(bias + c, lanes));
        if (residual != nullptr) sums[p] = hn::Add(sums[p], LoadUpTo(residual + at, lanes));
        StoreUpTo(sums[p], out + at, lanes);
      }
    }
  }

  // Takes `kWidth` taps at a time. Above 1, neighbouring windows overlap in all but one of them,
  // and each input is loaded once for all the windows that hold it.
  template <int kPixels, int kWidth>
  HWY_INLINE void AddTaps(std::array<Vector, kPixels>& sums, const float* corner,
                          const float* weights, int64_t lanes) const {
    for (size_t first = 0; first < taps_.size(); first += kWidth, weights += kWidth * kLanes) {
      const float* input = corner + taps_[first];
#pragma GCC unroll 11
      for (int i = 0; i < kPixels + kWidth - 1; ++i, input += pixel_stride_) {
        const Vector x = LoadUpTo(input, lanes);
#pragma GCC unroll 5
        for (int tap = 0; tap < kWidth; ++tap) {
          if (i >= tap && i - tap < kPixels)
            sums[i - tap] =
                hn::MulAdd(x, hn::Load(Floats(), weights + tap * kLanes), sums[i - tap]);
        }
      }
    }
  }

  EpiloguePlan epilogue_;
  Layout filter_;
  int64_t width_;
  int64_t channels_;
  int64_t pixel_stride_;
  int64_t sliding_width_;       // The filter's, if its taps lie as far apart as its windows do.
  std::vector<int64_t> lines_;  // In the input: where each output line's first window starts.
  std::vector<int64_t> taps_;   // From there.
};

Kernel DepthwiseKernel(const Convolution& op, const Node& node, const PlanContext& context) {
  return WithPackedWeights(context, Depthwise(op, node, context.target));
}

}  // namespace
}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace difftest::subject {

HWY_EXPORT(DepthwiseKernel);

Kernel PlanDepthwise(const Convolution& op, const Node& node, const PlanContext& context) {
  return DIFFTEST_FOR_TARGET(DepthwiseKernel, context.target)(op, node, context);
}

}  // namespace difftest::subject
#endif
