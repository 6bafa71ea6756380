// Ops that join, pad or reorder elements, at places that their attributes fix.

#include <algorithm>

#include "subject/blocks/movement.h"
#include "subject/blocks/windows.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

// (tensors, axis)
Traced Join(const Call& call) {
  std::vector<View> parts = call.ReadAll(0);
  const DType dtype = Call::PromoteAll(parts);
  // An empty vector may stand among tensors of any shape.
  std::erase_if(parts, [](const View& x) { return x.shape() == Shape{0}; });
  if (parts.empty()) return TracedTensor(call.graph().Constant(Tensor(dtype, {0})));
  const View y = Concatenate(call.graph(), parts, call.Axis(1, parts[0].rank()), dtype);
  const bool is_channels_last = std::ranges::all_of(*call[0].As<TracedList>(), [](const Traced& x) {
    return LooksChannelsLast(x.As<TracedTensor>().alias());
  });
  return is_channels_last ? TracedTensor(y, ChannelsLastOrder(y.rank())) : TracedTensor(y);
}

Traced Stack(const Call& call) {
  std::vector<View> parts = call.ReadAll(0);
  const DType dtype = Call::PromoteAll(parts);
  for (View& part : parts) part = part.Unsqueeze(call.Axis(1, part.rank() + 1));
  return TracedTensor(Concatenate(call.graph(), parts, call.Axis(1, parts[0].rank()), dtype));
}

Traced Flip(const Call& call) {
  View y = call.Read(0);
  for (const int64_t axis : y.rank() == 0 ? std::vector<int64_t>() : call.Ints(1))
    y = Reverse(call.graph(), y, WrapAxis(axis, y.rank()));
  return call.LikeSelf(y);
}

int64_t Wrapped(int64_t index, int64_t size) { return (index % size + size) % size; }

// (self, shifts, axes). Without axes it rolls the flattened tensor.
Traced Roll(const Call& call) {
  Graph& graph = call.graph();
  const std::vector<int64_t> shifts = call.Ints(1);
  std::vector<int64_t> axes = call.Ints(2);
  View y = call.Read(0);
  if (y.layout.size() == 0) return TracedTensor(y);
  if (axes.empty()) {
    y = MergeAxes(graph, y, 0, y.rank());
    axes = {0};
  }
  Require(axes.size() == shifts.size(), "it needs a shift for each axis");
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = WrapAxis(axes[i], y.rank());
    const int64_t size = y.shape()[axis];
    const int64_t moved = Wrapped(shifts[i], size);
    y = Concatenate(graph, {y.Slice(axis, size - moved, moved), y.Slice(axis, 0, size - moved)},
                    axis, y.dtype);
  }
  return TracedTensor(graph.Reshape(y, call.Self().shape()));
}

// For each axis. Operand 1 lists them in pairs from the last axis on, and a negative one crops.
std::vector<Padding> PaddingOf(const Call& call) {
  const std::vector<int64_t> amounts = call.Ints(1);
  std::vector<Padding> padding(call.Self().rank());
  Require(amounts.size() % 2 == 0 && amounts.size() <= 2 * padding.size(),
          "the padding does not fit the axes");
  for (size_t i = 0; i < amounts.size(); i += 2) {
    const size_t axis = padding.size() - 1 - i / 2;
    const auto [least, most] = std::minmax(amounts[i], amounts[i + 1]);
    Require(least >= -kMaxSize && most <= kMaxSize && call.Self().shape()[axis] + least + most >= 0,
            "an amount of padding is out of range");
    padding[axis] = {amounts[i], amounts[i + 1]};
  }
  return padding;
}

Traced PadWithNumber(const Call& call, size_t value) {
  View x = call.Read(0);
  std::vector<Padding> padding = PaddingOf(call);
  for (size_t axis = 0; auto& [before, after] : padding) {
    const int64_t start = std::max<int64_t>(-before, 0);
    const int64_t count = x.shape()[axis] - start + std::min<int64_t>(after, 0);
    Require(count >= 0, "it crops more than there is");
    x = x.Slice(axis++, start, count);
    before = std::max<int64_t>(before, 0);
    after = std::max<int64_t>(after, 0);
  }
  const View fill = call.Has(value) ? call.ReadAs(value, x.dtype) : call.graph().Scalar(x.dtype, 0);
  return call.LikeImages(Pad(call.graph(), x, padding, fill));
}

// Maps an index that may lie outside an axis of that size into it.
using Border = int64_t (*)(int64_t index, int64_t size);

int64_t Replicated(int64_t index, int64_t size) { return std::clamp<int64_t>(index, 0, size - 1); }

int64_t Reflected(int64_t index, int64_t size) {
  Require(index > -size && index < 2 * size - 1, "the padding is no less than the axis");
  return size - 1 - std::abs(size - 1 - std::abs(index));
}

Lowering PadFromInside(Border border) {
  return [border](const Call& call) {
    View y = call.Read(0);
    for (size_t next = 0; const auto [before, after] : PaddingOf(call)) {
      const size_t axis = next++;
      const int64_t size = y.shape()[axis];
      if (before == 0 && after == 0) continue;
      Require(size > 0, "an empty axis has nothing to pad with");
      std::vector<int64_t> sources;
      for (int64_t i = -before; i < size + after; ++i) sources.push_back(border(i, size));
      y = Take(call.graph(), y, axis, sources);
    }
    return call.LikeImages(y);
  };
}

// (self, padding, mode, value)
Traced PadByMode(const Call& call) {
  const std::string mode = call.Text(2, "constant");
  if (mode == "constant") return PadWithNumber(call, 3);
  if (mode == "reflect") return PadFromInside(Reflected)(call);
  if (mode == "replicate") return PadFromInside(Replicated)(call);
  Require(mode == "circular", "the mode is not constant, reflect, replicate or circular");
  if (std::ranges::any_of(call.Ints(1), [](int64_t amount) { return amount < 0; }))
    throw UnsupportedError("the engine does not crop in circular padding");
  return PadFromInside(Wrapped)(call);
}

// (self, diagonal): keeps the elements where `column − row` compares so with the diagonal.
Lowering Triangle(std::string_view comparison) {
  return [comparison](const Call& call) {
    Graph& graph = call.graph();
    const View x = call.Read(0);
    Require(x.rank() >= 2, "it needs a matrix");
    const Formula columns(graph, Counting(graph, x.shape().back()));
    const Formula diagonals = columns - Counting(graph, x.shape().end()[-2]).Unsqueeze(1);
    const View is_kept =
        diagonals(comparison, graph.Constant(ScalarTensor(call.Int(1, 0), DType::kI64)));
    return TracedTensor(Apply(graph, "where", {is_kept, x, graph.Scalar(x.dtype, 0)}, x.dtype));
  };
}

// (self, factor): between C·f·f,H,W and C,H·f,W·f.
Lowering Shuffle(bool to_pixels) {
  return [to_pixels](const Call& call) {
    Graph& graph = call.graph();
    const int64_t f = call.Int(1, 1);
    Shape shape = call.Self().shape();
    Require(shape.size() >= 3 && f > 0 && f < 1 << 15, "it needs an image and a positive factor");
    const int64_t batch = ElementCount({shape.begin(), shape.end() - 3});
    const int64_t c = shape.end()[-3] / (to_pixels ? f * f : 1);
    const int64_t h = shape.end()[-2] / (to_pixels ? 1 : f);
    const int64_t w = shape.back() / (to_pixels ? 1 : f);
    const Axes order = {0, 1, 4, 2, 5, 3};
    const View y =
        to_pixels ? graph.Reshape(call.Read(0), {batch, c, f, f, h, w}).Permute(order)
                  : graph.Reshape(call.Read(0), {batch, c, h, f, w, f}).Permute(Inverse(order));
    std::ranges::copy(to_pixels ? Shape{c, h * f, w * f} : Shape{c * f * f, h, w}, shape.end() - 3);
    return call.LikeImages(graph.Reshape(y, shape));
  };
}

// (self, count, axis). Without an axis it flattens first.
Traced RepeatEach(const Call& call) {
  Graph& graph = call.graph();
  const View x = call.Has(2) ? call.Read(0) : MergeAxes(graph, call.Read(0), 0, call.Self().rank());
  const size_t axis = call.Axis(2, x.rank());
  Shape shape = x.Unsqueeze(axis + 1).shape();
  shape[axis + 1] = call.Int(1, 1);
  return TracedTensor(MergeAxes(graph, x.Unsqueeze(axis + 1).BroadcastTo(shape), axis, 2));
}

// (self, order, axis, prepend, append)
Traced Differences(const Call& call) {
  std::vector<View> parts;
  for (const size_t i : {3, 0, 4}) {
    if (call.Has(i) && (i == 0 || call.Int(1, 1) > 0)) parts.push_back(call.Read(i));
  }
  const DType dtype = Call::PromoteAll(parts);
  const size_t axis = call.Axis(2, call.Self().rank(), -1);
  Formula y(call.graph(), Concatenate(call.graph(), parts, axis, dtype));
  for (int64_t order = 0; order < call.Int(1, 1) && y.shape()[axis] > 0; ++order) {
    const int64_t count = y.shape()[axis] - 1;
    y = y.With(y.view().Slice(axis, 1, count))(dtype == DType::kBool ? "ne" : "sub",
                                               y.view().Slice(axis, 0, count));
  }
  return TracedTensor(y.As(dtype));
}

// (kernel, dilation, padding, stride) from operand `first` on.
Patches PatchesIn(const Call& call, size_t first, const Shape& sides) {
  std::vector<Slide> slides;
  for (size_t axis = 0; axis < 2; ++axis) {
    const auto size = [&](size_t i) { return call.Sizes(first + i, 2, 0)[axis]; };
    slides.push_back({size(0), size(3), {size(2), size(2)}, size(1)});
  }
  return PatchesOf(slides, sides);
}

Traced ToPatches(const Call& call) {
  Graph& graph = call.graph();
  const View x = call.Read(0);
  Require(x.rank() == 3 || x.rank() == 4, "the input is not an image");
  const size_t axis = x.rank() - 2;
  const Patches patches = PatchesIn(call, 1, {x.shape().end() - 2, x.shape().end()});
  std::vector<Padding> padding(axis + 1);
  padding.back().after = 1;
  const View pixels = Pad(graph, MergeAxes(graph, x, axis, 2), padding, graph.Scalar(x.dtype, 0));
  return TracedTensor(
      ReshapeAxes(graph, Take(graph, pixels, axis, patches.positions), axis - 1, 2,
                  {x.shape()[axis - 1] * patches.taps, ElementCount(patches.counts)}));
}

Traced FromPatches(const Call& call) {
  Graph& graph = call.graph();
  const View x = call.Read(0);
  Require(x.rank() == 2 || x.rank() == 3, "the input is not a matrix of patches");
  const size_t axis = x.rank() - 2;
  const Shape sides = call.Sizes(1, 2, 0);
  const Patches patches = PatchesIn(call, 2, sides);
  const View by_channel = ReshapeAxes(
      graph, x, axis, 2, {x.shape()[axis] / patches.taps, std::ssize(patches.positions)});
  const View y = graph.Cast(AddPatches(graph, by_channel, patches, ElementCount(sides)), x.dtype);
  return TracedTensor(ReshapeAxes(graph, y, axis + 1, 1, sides));
}

}  // namespace

OpTable RearrangingOps() {
  OpTable ops = {
      {"cat", Join},
      {"col2im", FromPatches},
      {"constant_pad_nd", [](const Call& call) { return PadWithNumber(call, 2); }},
      {"diff", Differences},
      {"flip", Flip},
      {"im2col", ToPatches},
      {"pad", PadByMode},
      {"pixel_shuffle", Shuffle(true)},
      {"pixel_unshuffle", Shuffle(false)},
      {"repeat_interleave.self_int", RepeatEach},
      {"roll", Roll},
      {"stack", Stack},
      {"tril", Triangle("le")},
      {"triu", Triangle("ge")},
  };
  for (const int count : {1, 2, 3}) {
    ops.emplace_back(Format("reflection_pad{}d", count), PadFromInside(Reflected));
    ops.emplace_back(Format("replication_pad{}d", count), PadFromInside(Replicated));
  }
  return ops;
}

}  // namespace difftest::subject
