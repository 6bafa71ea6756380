#include "subject/blocks/windows.h"

#include <algorithm>

#include "subject/blocks/movement.h"
#include "subject/kernels/convert.h"

namespace difftest::subject {

Windows WindowsOf(const Slide& slide, int64_t size) {
  const auto [kernel, stride, padding, dilation, ceil_mode, counts_padding] = slide;
  Require(kernel > 0 && stride > 0 && dilation > 0, "a size, a stride or a dilation is 0");
  const int64_t padded_end = size + padding.after;
  const int64_t last_whole = padded_end - (kernel - 1) * dilation - 1;
  const int64_t last_start = ceil_mode ? std::min(last_whole + stride - 1, size - 1) : last_whole;
  Windows windows;
  for (int64_t start = -padding.before; start <= last_start; start += stride) {
    const int64_t first = start < 0 ? DivideUp(-start, dilation) : 0;
    const int64_t count =
        std::max<int64_t>(std::min(kernel, DivideUp(size - start, dilation)) - first, 0);
    windows.push_back(
        {start + first * dilation, count, dilation,
         counts_padding ? std::min(kernel, DivideUp(padded_end - start, dilation)) : count});
  }
  Require(!windows.empty(), "the window is larger than the padded input");
  return windows;
}

View PoolImage(Graph& graph, const View& image, Pool op) {
  Require(image.shape()[2] > 0 && image.shape()[3] > 0, "the image is empty");
  if (op.reduction == Reduction::kMean && !IsFloat(image.dtype))
    throw UnsupportedError("the engine averages no integers");
  const bool has_empty = op.has_empty_window();
  const bool is_max = op.reduction == Reduction::kMax;
  const bool reads_as_stored =
      IsHalf(image.dtype) || (IsActivationType(image.dtype) && is_max && !has_empty);
  const View x = graph.Dense(image.Permute({0, 2, 3, 1}),
                             reads_as_stored ? image.dtype : ComputeType(image.dtype));
  const Shape shape = {x.shape()[0], std::ssize(op.rows), std::ssize(op.columns), x.shape()[3]};
  View y = graph.Add(std::move(op), {x}, is_max ? x.dtype : ComputeType(x.dtype), shape);
  if (!has_empty || IsFloat(image.dtype)) return y;
  // A dilated window can miss the image. Its maximum is the least of the image's own dtype.
  return graph.Map("maximum", {y, graph.Scalar(y.dtype, RangeOf(image.dtype).lowest)});
}

Patches PatchesOf(const std::vector<Slide>& slides, const Shape& sides, Shape counts) {
  for (size_t i = counts.size(); i < slides.size(); ++i)
    counts.push_back(std::ssize(WindowsOf(slides[i], sides[i])));
  Shape kernel;
  for (const Slide& slide : slides) kernel.push_back(slide.kernel);
  Patches patches = {counts, ElementCount(kernel)};
  const int64_t windows = ElementCount(counts);
  const int64_t pixels = ElementCount(sides);
  patches.positions.resize(ElementCount({patches.taps, windows}));
  for (int64_t i = 0; int64_t& position : patches.positions) {
    int64_t tap = i / windows;
    int64_t window = i++ % windows;
    for (int64_t axis = std::ssize(slides) - 1, pitch = 1; axis >= 0; pitch *= sides[axis--]) {
      const Slide& slide = slides[axis];
      const int64_t place = window % counts[axis] * slide.stride - slide.padding.before +
                            tap % slide.kernel * slide.dilation;
      position =
          place < 0 || place >= sides[axis] ? pixels : std::min(position + place * pitch, pixels);
      tap /= slide.kernel;
      window /= counts[axis];
    }
  }
  return patches;
}

View AddPatches(Graph& graph, const View& x, const Patches& patches, int64_t pixels) {
  const size_t last = x.rank() - 1;
  Shape shape = x.shape();
  shape[last] = pixels + 1;
  return Put(graph, graph.Scalar(x.dtype, 0).BroadcastTo(shape), last,
             Integers(graph, patches.positions), x, {Reduction::kSum})
      .Slice(last, 0, pixels);
}

}  // namespace difftest::subject
