// Convolutions, pools and resizes.

#include <algorithm>

#include "harness/engines/onnx/translation.h"

namespace difftest::harness::to_onnx {
namespace {

struct Window {
  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints pads;  // Before each axis, and then after each.

  size_t rank() const { return kernel.size(); }
  int64_t Reach(size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }

  // The padding after an axis with which it has just so many windows, or less than 0.
  int64_t Overhang(size_t axis, int64_t side, int64_t count) const {
    return (count - 1) * strides[axis] + Reach(axis) - side - pads[axis];
  }

  Attributes ToAttributes() const {
    Attributes attributes = {{"kernel_shape", kernel}, {"strides", strides}, {"pads", pads}};
    if (std::ranges::max(dilations) > 1) attributes["dilations"] = dilations;
    return attributes;
  }
};

// One int may stand for two equal ones.
Ints Pair(const Translation& c, std::string_view name, const Ints& fallback) {
  const Ints list = c.List(name);
  if (list.empty()) return fallback;
  return list.size() == 1 ? Ints(fallback.size(), list[0]) : list;
}

Window AtenWindow(const Translation& c, const Ints& kernel, const Ints& usual_strides) {
  Ints pads = Pair(c, "padding", Ints(kernel.size(), 0));
  pads.resize(2 * kernel.size());
  std::ranges::copy_n(pads.begin(), std::ssize(kernel), pads.begin() + std::ssize(kernel));
  return {kernel, Pair(c, "stride", usual_strides), Pair(c, "dilation", Ints(kernel.size(), 1)),
          pads};
}

Window MilWindow(const Translation& c, const Ints& kernel) {
  const size_t rank = kernel.size();
  Window w = {kernel, c.List("strides", Ints(rank, 1)), c.List("dilations", Ints(rank, 1)),
              Ints(2 * rank)};
  const std::string type = c.Text("pad_type", "valid");
  for (size_t i = 0; i < rank && type != "valid"; ++i) {
    const int64_t side = c.ShapeOf("x")[2 + i];
    const int64_t total =
        std::max<int64_t>(w.Overhang(i, side, (side + w.strides[i] - 1) / w.strides[i]), 0);
    const Ints custom = c.List("pad", Ints(2 * rank));
    w.pads[i] = type == "custom" ? custom[2 * i] : (total + (type == "same" ? 0 : 1)) / 2;
    w.pads[rank + i] = type == "custom" ? custom[2 * i + 1] : total - w.pads[i];
  }
  return w;
}

Wire Convolution(const Translation& c) {
  if (c.Int("transposed") != 0) c.Refuse("difftest has no translation of a transposed convolution");
  const bool is_mil = c.Has("x");
  const std::string_view x = is_mil ? "x" : "input";
  const Shape filter = c.ShapeOf("weight");
  if (c.RankOf(x) != std::ssize(filter)) c.Refuse("ONNX's Conv needs a batch");
  const Ints kernel(filter.begin() + 2, filter.end());
  Attributes attributes =
      (is_mil ? MilWindow(c, kernel) : AtenWindow(c, kernel, Ints(kernel.size(), 1)))
          .ToAttributes();
  attributes["group"] = c.Int("groups", 1);
  return Product(c, "Conv", "ConvInteger", {x, "weight", "bias"}, attributes);
}

// ATen's pools also take an image without a batch.
Rule OnBatch(Wire (*pool)(const Translation&, const Wire&)) {
  return [pool](const Translation& c) {
    if (c.RankOf("self") == 4) return pool(c, c["self"]);
    return c("Squeeze", {pool(c, c("Unsqueeze", {c["self"], c.Numbers({0})})), c.Numbers({0})});
  };
}

int64_t FromEnd(const Shape& shape, size_t rank, size_t axis) {
  return shape[shape.size() - rank + axis];
}

// Before opset 22, ONNX's ceil mode keeps a last window that starts past the input.
Wire Pool(const Translation& c, const std::string& type, const Wire& x, const Window& w,
          Attributes attributes) {
  bool hangs_over = false;
  bool drops_one = false;
  for (size_t i = 0; i < w.rank(); ++i) {
    const int64_t side = FromEnd(c.ShapeOf(c.first()), w.rank(), i);
    const int64_t overhang = w.Overhang(i, side, FromEnd(c.shape(), w.rank(), i));
    hangs_over |= overhang > w.pads[w.rank() + i];
    drops_one |= overhang < w.pads[w.rank() + i];
  }
  const bool is_plain = c.opset() >= 22 || !drops_one;
  if (hangs_over && !is_plain) c.Refuse("before opset 22, ONNX's ceil mode gives one more window");
  if (c.Int("ceil_mode") != 0 && is_plain) attributes["ceil_mode"] = 1;
  attributes.merge(w.ToAttributes());
  return c(type, {x}, attributes);
}

Window AtenPoolWindow(const Translation& c) {
  const Ints kernel = Pair(c, "kernel_size", {1, 1});
  return AtenWindow(c, kernel, kernel);
}

Wire MaxPool(const Translation& c, const Wire& x) {
  return Pool(c, "MaxPool", x, AtenPoolWindow(c), {});
}

Wire AveragePool(const Translation& c, const Wire& x) {
  Window w = AtenPoolWindow(c);
  if (!c.Has("divisor_override"))
    return Pool(c, "AveragePool", x, w, {{"count_include_pad", c.Int("count_include_pad", 1)}});
  // ONNX has no other divisor, so the sums come from a filter of ones.
  for (size_t i = 0; i < 2; ++i)
    w.pads[2 + i] = std::max<int64_t>(
        w.Overhang(i, FromEnd(c.ShapeOf("self"), 2, i), FromEnd(c.shape(), 2, i)), 0);
  const int64_t channels = FromEnd(c.shape(), 3, 0);
  const DType dtype = Wide(x.dtype);
  Attributes attributes = w.ToAttributes();
  attributes["group"] = channels;
  const Wire ones = c.Constant(Tensor::Full(dtype, {channels, 1, w.kernel[0], w.kernel[1]}, 1));
  return c("Div",
           {c("Conv", {c.Cast(x, dtype), ones}, attributes), c.As("divisor_override", dtype)});
}

// ONNX has no pool whose windows differ in size.
Wire MeansOfSlices(const Translation& c, const Wire& x) {
  const auto span = [&](size_t axis, int64_t i) {
    const int64_t side = FromEnd(c.ShapeOf("self"), 2, axis);
    const int64_t count = FromEnd(c.shape(), 2, axis);
    return std::pair(i * side / count, ((i + 1) * side + count - 1) / count);
  };
  Wires rows;
  for (int64_t row = 0; row < FromEnd(c.shape(), 2, 0); ++row) {
    Wires means;
    for (int64_t column = 0; column < c.shape().back(); ++column) {
      const auto [top, bottom] = span(0, row);
      const auto [left, right] = span(1, column);
      means.push_back(
          c("GlobalAveragePool", {c("Slice", {x, c.Numbers({top, left}), c.Numbers({bottom, right}),
                                              c.Numbers({2, 3})})}));
    }
    rows.push_back(c("Concat", means, {{"axis", 3}}));
  }
  return c("Concat", rows, {{"axis", 2}});
}

Wire AdaptivePool(const Translation& c, const Wire& x) {
  if (FromEnd(c.shape(), 2, 0) * FromEnd(c.shape(), 2, 1) == 1) return c("GlobalAveragePool", {x});
  Ints kernel;
  for (size_t i = 0; i < 2; ++i) {
    const int64_t side = FromEnd(c.ShapeOf("self"), 2, i);
    const int64_t count = FromEnd(c.shape(), 2, i);
    if (count == 0) c.Refuse("ONNX has no pool with an empty result");
    if (side % count != 0) return MeansOfSlices(c, c.Cast(x, Wide(x.dtype)));
    kernel.push_back(side / count);
  }
  return c("AveragePool", {x}, {{"kernel_shape", kernel}, {"strides", kernel}});
}

Wire MilPool(const Translation& c) {
  const Window w = MilWindow(c, c.List("kernel_sizes"));
  if (c.step().op == "mil.max_pool") return Pool(c, "MaxPool", c["x"], w, {});
  return Pool(c, "AveragePool", c["x"], w,
              {{"count_include_pad", 1 - c.Int("exclude_padding_from_average")}});
}

Wire Upsample(const Translation& c) {
  Attributes attributes = {{"mode", "nearest"},
                           {"nearest_mode", "floor"},
                           {"coordinate_transformation_mode", "asymmetric"}};
  if (c.step().op == "mil.upsample_bilinear") {
    attributes = {{"mode", "linear"},
                  {"coordinate_transformation_mode",
                   c.Int("align_corners", 1) != 0 ? "align_corners" : "half_pixel"}};
  }
  const auto as_batch = [](const Shape& s) {
    return Shape{ElementCount({s.begin(), s.end() - 3}), FromEnd(s, 3, 0), FromEnd(s, 2, 0),
                 s.back()};
  };
  const bool is_batch = c.RankOf("x") == 4;
  const Wire x = is_batch ? c["x"] : c.Reshape(c["x"], as_batch(c.ShapeOf("x")));
  const Wire y = c("Resize", {x, {}, {}, c.Numbers(as_batch(c.shape()))}, attributes);
  return is_batch ? y : c.Reshape(y, c.shape());
}

}  // namespace

RuleTable WindowRules() {
  return {
      {"aten._adaptive_avg_pool2d aten.adaptive_avg_pool2d", OnBatch(AdaptivePool)},
      {"aten._convolution aten.conv1d aten.conv2d aten.convolution mil.conv", Convolution},
      {"aten.avg_pool2d", OnBatch(AveragePool)},
      {"aten.max_pool2d", OnBatch(MaxPool)},
      {"mil.avg_pool mil.max_pool", MilPool},
      {"mil.upsample_bilinear mil.upsample_nearest_neighbor", Upsample},
  };
}

}  // namespace difftest::harness::to_onnx
