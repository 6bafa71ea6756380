// Convolutions and pools.

#include "subject/ops/onnx/windows.h"

#include <algorithm>

#include "subject/blocks/movement.h"
#include "subject/ops/pooling.h"

namespace difftest::subject::onnx {
namespace {

Shape SidesOf(const View& x) {
  Require(x.rank() >= 3, "it needs a batch, channels and a side");
  if (x.rank() > 5) throw UnsupportedError("the engine's windows have at most three sides");
  return {x.shape().begin() + 2, x.shape().end()};
}

int64_t Reach(const Slide& slide) { return (slide.kernel - 1) * slide.dilation + 1; }

std::string AutoPad(const Arguments& in) {
  return in.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

// With the padding that the node spells out.
std::vector<Slide> SlidesOf(const Arguments& in, const Shape& kernel) {
  const size_t count = kernel.size();
  const Shape strides = in.Sizes("strides", count, 1);
  const Shape dilations = in.Sizes("dilations", count, 1);
  const Shape pads = in.Sizes("pads", 2 * count, 0);
  if (AutoPad(in) == "VALID" && pads != Shape(2 * count))
    throw UnsupportedError("the engine takes no 'pads' with an 'auto_pad' of VALID");
  std::vector<Slide> slides;
  for (size_t i = 0; i < count; ++i) {
    Require(strides[i] > 0, "a stride is 0");
    slides.push_back({kernel[i], strides[i], {pads[i], pads[count + i]}, dilations[i]});
  }
  return slides;
}

bool PadsToSame(const Arguments& in) { return AutoPad(in).starts_with("SAME"); }

Padding Halves(const Arguments& in, int64_t total) {
  const int64_t less = total >> 1;
  return AutoPad(in) == "SAME_UPPER" ? Padding{less, total - less} : Padding{total - less, less};
}

std::vector<Slide> SlidesOver(const Arguments& in, const View& x, const Shape& kernel) {
  const Shape sides = SidesOf(x);
  Require(kernel.size() == sides.size(), "the window does not fit the input");
  std::vector<Slide> slides = SlidesOf(in, kernel);
  for (size_t i = 0; i < sides.size() && PadsToSame(in); ++i) {
    const int64_t last_start = (DivideUp(sides[i], slides[i].stride) - 1) * slides[i].stride;
    slides[i].padding = Halves(in, std::max<int64_t>(last_start + Reach(slides[i]) - sides[i], 0));
  }
  return slides;
}

Shape KernelOf(const Arguments& in, const View& filter) {
  Require(!in.Has("kernel_shape") || in.Ints("kernel_shape") == SidesOf(filter),
          "'kernel_shape' is not the filter's");
  return SidesOf(filter);
}

View Conv(const Arguments& in) {
  return Convolved(in, in[0], in[1], GeometryOf(in, in[0], in[1]), in.IfGiven("B"));
}

View ConvTranspose(const Arguments& in) {
  const Shape sides = SidesOf(in[0]);
  Require(in[1].rank() == in[0].rank(), "the filter does not fit the input");
  Geometry geometry = {SlidesOf(in, KernelOf(in, in[1])), in.Int("group", 1), true,
                       in.Sizes("output_padding", sides.size(), 0)};
  // In older files it starts with the batch and the channels.
  const size_t given = in.Ints("output_shape").size();
  const size_t skipped = given == in[0].rank() ? 2 : 0;
  for (size_t i = 0; i < sides.size() && (given > 0 || PadsToSame(in)); ++i) {
    Slide& slide = geometry.slides[i];
    const int64_t whole = slide.stride * (sides[i] - 1) + geometry.output_padding[i] + Reach(slide);
    const int64_t total =
        whole - (given > 0 ? in.Sizes("output_shape", skipped + sides.size(), 0)[skipped + i]
                           : sides[i] * slide.stride);
    slide.padding = total < 0 ? Padding{0, total} : Halves(in, total);
  }
  return Convolved(in, in[0], in[1], geometry, in.IfGiven("B"));
}

std::vector<Windows> WindowsBySide(const Arguments& in) {
  const Shape sides = SidesOf(in[0]);
  std::vector<Windows> windows;
  for (Slide slide : SlidesOver(in, in[0], in.Sizes("kernel_shape", sides.size(), 0))) {
    slide.ceil_mode = in.Flag("ceil_mode") && AutoPad(in) == "NOTSET";
    slide.counts_padding = in.Flag("count_include_pad");
    windows.push_back(WindowsOf(slide, sides[windows.size()]));
  }
  return windows;
}

View PoolOf(const Arguments& in, const View& x, Reduction reduction,
            const std::vector<Windows>& sides) {
  return in.Read(Pooled(in.With({TracedTensor(x)}), reduction, sides));
}

// The indices count through the whole tensor, and within a plane by rows or by columns.
std::vector<View> MaxPool(const Arguments& in) {
  Graph& graph = in.graph();
  const View x = in[0];
  const std::vector<Windows> windows = WindowsBySide(in);
  const View y = PoolOf(in, x, Reduction::kMax, windows);
  const bool counts_by_columns = in.Flag("storage_order");
  if (in.results() < 2) return {y};
  const Shape sides = SidesOf(x);
  Layout numbering = Layout::Dense(sides);
  for (int64_t i = 0, stride = 1; i < std::ssize(sides) && counts_by_columns; stride *= sides[i++])
    numbering.strides[i] = stride;
  const View places = in.Read(PlacesOfMaxima(in.With({TracedTensor(x)}), windows));
  Shape planes = {x.shape()[0], x.shape()[1]};
  planes.resize(x.rank(), 1);
  const View starts = Counting(graph, ElementCount(planes), numbering.size());
  return {y, graph.Map("add", {Take(graph, Integers(graph, Offsets(numbering)), 0, places),
                               graph.Reshape(starts, planes)})};
}

View LpPool(const Arguments& in) {
  const double p = in.Real("p", 2);
  std::vector<Windows> sides = WindowsBySide(in);
  for (Windows& windows : sides) {
    for (Pool::Window& window : windows) window.divisor = 1;
  }
  const Formula powers = in.Compute(0)("abs")("pow", p);
  return powers.With(PoolOf(in, powers, Reduction::kMean, sides))("pow", 1 / p).As(in[0].dtype);
}

Lowering Global(Reduction reduction) {
  return [=](const Arguments& in) {
    std::vector<Windows> whole;
    for (const int64_t side : SidesOf(in[0])) whole.push_back({{.count = side}});
    return PoolOf(in, in[0], reduction, whole);
  };
}

}  // namespace

Geometry GeometryOf(const Arguments& in, const View& x, const View& filter) {
  return {SlidesOver(in, x, KernelOf(in, filter)), in.Int("group", 1)};
}

View Convolved(const Arguments& in, const View& x, const View& filter, const Geometry& geometry,
               const std::optional<View>& bias) {
  return in.Read(ConvolveAny(
      in.With({TracedTensor(x), TracedTensor(filter), bias ? TracedTensor(*bias) : Traced()}),
      geometry));
}

Table WindowOps() {
  return {
      {"AveragePool",
       [](const Arguments& in) { return PoolOf(in, in[0], Reduction::kMean, WindowsBySide(in)); }},
      {"Conv", Conv},
      {"ConvTranspose", ConvTranspose},
      {"GlobalAveragePool", Global(Reduction::kMean)},
      {"GlobalMaxPool", Global(Reduction::kMax)},
      {"LpPool", LpPool},
      {"MaxPool", MaxPool},
  };
}

}  // namespace difftest::subject::onnx
