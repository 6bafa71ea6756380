#include "subject/kernels/depthwise.h"

#include <algorithm>

#include "subject/kernels/epilogue.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "subject/kernels/depthwise.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "subject/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace difftest::subject::HWY_NAMESPACE {
namespace {

// Neighbours in a line, which share each load of a weight. Lanes run across channels.
constexpr int kPixels = 8;
using Sums = std::array<Vector, kPixels>;

// What their windows cover of the image. Offsets are in elements.
struct Strip {
  const std::byte* image;
  int64_t corner;  // Of the first tap in the first line that is no padding. It may be negative.
  int64_t pixel_stride;
  int64_t line_stride;  // From one line of taps to the next.
  int64_t lines;
  int64_t left;   // The first window's place in the line, in pixels.
  int64_t width;  // Of the image.
  int64_t taps;   // In a line.
  int64_t stride;
  int64_t dilation;
  int64_t channels;
  const float* weights;  // Of that first tap. For each vector of channels, one vector per tap.
  int64_t weights_per_vector;
  float* sums;  // Dense.
};

// The last vector overlaps the one before, which is cheaper than a mask.
int64_t FirstChannel(int64_t vector, int64_t channels) {
  return std::max<int64_t>(std::min(vector * kLanes, channels - kLanes), 0);
}

// Neighbouring windows overlap, and each input is loaded once for all that hold it.
template <typename T, int kTaps, int kStride>
void Slide(const Strip& given) {
  constexpr int kReach = (kPixels - 1) * kStride + kTaps;
  const Strip strip = given;
  const int64_t first = std::clamp<int64_t>(-strip.left, 0, kReach);
  const int64_t last = std::clamp<int64_t>(strip.width - strip.left, first, kReach);
  const uint32_t inside = (1U << last) - (1U << first);
  const auto* image = reinterpret_cast<const T*>(strip.image);
  for (int64_t vector = 0; vector * kLanes < strip.channels; ++vector) {
    const int64_t channel = FirstChannel(vector, strip.channels);
    const float* weights = strip.weights + vector * strip.weights_per_vector;
    Sums sums;
#pragma GCC unroll 8
    for (Vector& sum : sums) sum = hn::Zero(Floats());
    for (int64_t line = 0; line < strip.lines; ++line, weights += kTaps * kLanes) {
      std::array<Vector, kTaps> taps;
#pragma GCC unroll 7
      for (int t = 0; t < kTaps; ++t) taps[t] = hn::Load(Floats(), weights + t * kLanes);
      int64_t at = strip.corner + line * strip.line_stride + channel;
#pragma GCC unroll 21
      for (int i = 0; i < kReach; ++i, at += strip.pixel_stride) {
        if (HWY_UNLIKELY((inside >> i & 1) == 0)) continue;
        const Vector x = LoadWide(image + at);
#pragma GCC unroll 7
        for (int t = 0; t < kTaps; ++t) {
          if (i >= t && (i - t) % kStride == 0 && (i - t) / kStride < kPixels)
            sums[(i - t) / kStride] = hn::MulAdd(x, taps[t], sums[(i - t) / kStride]);
        }
      }
    }
#pragma GCC unroll 8
    for (int p = 0; p < kPixels; ++p)
      StoreNarrow(sums[p], strip.sums + p * strip.channels + channel);
  }
}

template <typename T>
void TapByTap(const Strip& given) {
  const Strip strip = given;
  const auto* image = reinterpret_cast<const T*>(strip.image);
  for (int64_t vector = 0; vector * kLanes < strip.channels; ++vector) {
    const int64_t channel = FirstChannel(vector, strip.channels);
    const float* weights = strip.weights + vector * strip.weights_per_vector;
    Sums sums;
#pragma GCC unroll 8
    for (Vector& sum : sums) sum = hn::Zero(Floats());
    for (int64_t line = 0; line < strip.lines; ++line) {
      for (int64_t t = 0; t < strip.taps; ++t, weights += kLanes) {
#pragma GCC unroll 8
        for (int p = 0; p < kPixels; ++p) {
          const int64_t x = p * strip.stride + t * strip.dilation;
          if (strip.left + x < 0 || strip.left + x >= strip.width) continue;
          const int64_t at =
              strip.corner + line * strip.line_stride + x * strip.pixel_stride + channel;
          sums[p] = hn::MulAdd(LoadWide(image + at, strip.channels), hn::Load(Floats(), weights),
                               sums[p]);
        }
      }
    }
#pragma GCC unroll 8
    for (int p = 0; p < kPixels; ++p)
      StoreNarrow(sums[p], strip.sums + p * strip.channels + channel, strip.channels);
  }
}

using Convolve = void (*)(const Strip&);

// Null for a filter that it has no form for.
template <typename T>
Convolve SlidingFor(int64_t taps, int64_t stride) {
  if (stride > 2) return nullptr;
  if (taps == 3) return stride == 1 ? &Slide<T, 3, 1> : &Slide<T, 3, 2>;
  if (taps == 5) return stride == 1 ? &Slide<T, 5, 1> : &Slide<T, 5, 2>;
  if (taps == 7) return stride == 1 ? &Slide<T, 7, 1> : &Slide<T, 7, 2>;
  return nullptr;
}

class Depthwise {
 public:
  Depthwise(const Convolution& op, const Node& node, SimdTarget target)
      : op_(op),
        epilogue_(op.epilogue, node, target),
        image_(node.inputs[0].layout),
        filter_(node.inputs[1].layout),
        shape_(node.shape),
        channels_(node.shape[3]),
        taps_(filter_.shape[2] * filter_.shape[3]) {
    VisitFloatLane(node.inputs[0].dtype, [&]<typename T> {
      if (op.dilation[1] == 1 && channels_ >= kLanes)
        convolve_ = SlidingFor<T>(filter_.shape[3], op.stride[1]);
      slides_ = convolve_ != nullptr;
      if (!slides_) convolve_ = &TapByTap<T>;
    });
  }

  std::vector<std::string_view> paths() const {
    std::vector<std::string_view> names = epilogue_.paths();
    names.emplace(names.begin(), slides_ ? "sliding depthwise" : "depthwise");
    return names;
  }

  size_t packed_bytes() const { return DivideUp(channels_, kLanes) * taps_ * sizeof(Vector); }
  size_t workspace_bytes() const { return kPixels * channels_ * sizeof(float); }

  void Pack(const std::byte* weights, std::byte* memory, ThreadPool& /*pool*/) const {
    const auto* filter = reinterpret_cast<const float*>(weights);
    auto* packed = reinterpret_cast<float*>(memory);
    const std::vector<int64_t> from = Offsets(filter_);
    for (int64_t vector = 0; vector * kLanes < channels_; ++vector) {
      const int64_t first = FirstChannel(vector, channels_);
      for (int64_t t = 0; t < taps_; ++t) {
        for (int64_t c = first; c < first + kLanes; ++c)
          *packed++ = c < channels_ ? filter[from[c * taps_ + t]] : 0;
      }
    }
  }

  void Run(const Buffers& buffers, const std::byte* packed) const {
    const int64_t cost = shape_[2] * channels_ * taps_ / 4;
    buffers.pool->ParallelFor(shape_[0] * shape_[1], cost, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line)
        RunLine(buffers, reinterpret_cast<const float*>(packed), line);
    });
  }

 private:
  void RunLine(const Buffers& buffers, const float* packed, int64_t line) const {
    const int64_t top = line % shape_[1] * op_.stride[0] - op_.padding[0].before;
    const int64_t first = std::clamp<int64_t>(DivideUp(-top, op_.dilation[0]), 0, filter_.shape[2]);
    const int64_t last =
        std::clamp(DivideUp(image_.shape[1] - top, op_.dilation[0]), first, filter_.shape[2]);
    const int64_t start = image_.offset + line / shape_[1] * image_.strides[0] +
                          (top + first * op_.dilation[0]) * image_.strides[1];
    Strip strip = {.image = buffers.inputs[0],
                   .corner = 0,
                   .pixel_stride = image_.strides[2],
                   .line_stride = image_.strides[1] * op_.dilation[0],
                   .lines = last - first,
                   .left = 0,
                   .width = image_.shape[2],
                   .taps = filter_.shape[3],
                   .stride = op_.stride[1],
                   .dilation = op_.dilation[1],
                   .channels = channels_,
                   .weights = packed + first * filter_.shape[3] * kLanes,
                   .weights_per_vector = taps_ * kLanes,
                   .sums = buffers.Workspace<float>()};
    for (int64_t x = 0; x < shape_[2]; x += kPixels) {
      strip.left = x * op_.stride[1] - op_.padding[1].before;
      strip.corner = start + strip.left * strip.pixel_stride;
      convolve_(strip);
      epilogue_.Finish(
          buffers, {line * shape_[2] + x, 0, std::min<int64_t>(kPixels, shape_[2] - x), channels_},
          {strip.sums, channels_});
    }
  }

  Convolution op_;
  EpiloguePlan epilogue_;
  Layout image_;
  Layout filter_;
  Shape shape_;
  int64_t channels_;
  int64_t taps_;
  Convolve convolve_ = nullptr;
  bool slides_ = false;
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
