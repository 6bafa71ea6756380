// Convolutions and pools.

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

// One int may stand for several equal ones.
Ints PerAxis(const Translation& c, std::string_view name, const Ints& fallback) {
  const Ints list = c.List(name);
  if (list.empty()) return fallback;
  return list.size() == 1 ? Ints(fallback.size(), list[0]) : list;
}

Window AtenWindow(const Translation& c, const Ints& kernel, const Ints& usual_strides) {
  Ints pads = PerAxis(c, "padding", Ints(kernel.size(), 0));
  pads.resize(2 * kernel.size());
  std::ranges::copy_n(pads.begin(), std::ssize(kernel), pads.begin() + std::ssize(kernel));
  return {kernel, PerAxis(c, "stride", usual_strides),
          PerAxis(c, "dilation", Ints(kernel.size(), 1)), pads};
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
  const bool is_mil = c.Has("x");
  const std::string_view x = is_mil ? "x" : "input";
  const Shape filter = c.ShapeOf("weight");
  if (c.RankOf(x) != std::ssize(filter)) c.Refuse("ONNX's Conv needs a batch");
  const Ints kernel(filter.begin() + 2, filter.end());
  Attributes attributes =
      (is_mil ? MilWindow(c, kernel) : AtenWindow(c, kernel, Ints(kernel.size(), 1)))
          .ToAttributes();
  attributes["group"] = c.Int("groups", 1);
  if (c.Int("transposed") != 0 || c.step().op.starts_with("aten.conv_transpose")) {
    attributes["output_padding"] = PerAxis(c, "output_padding", Ints(kernel.size(), 0));
    return Product(c, "ConvTranspose", "", {x, "weight", "bias"}, attributes);
  }
  return Product(c, "Conv", "ConvInteger", {x, "weight", "bias"}, attributes);
}

// As the op's name says, such as "aten.avg_pool3d".
size_t PooledAxes(const Translation& c) { return c.step().op[c.step().op.find("pool") + 4] - '0'; }

// ATen's pools also take an image without a batch.
template <typename Pool>
Rule OnBatch(Pool pool) {
  return [pool](const Translation& c) {
    if (c.ShapeOf("self").size() == PooledAxes(c) + 2) return Wires{pool(c, c["self"])};
    Wires results{pool(c, c("Unsqueeze", {c["self"], c.Numbers({0})}))};
    for (Wire& y : results) y = c("Squeeze", {y, c.Numbers({0})});
    return results;
  };
}

int64_t FromEnd(const Shape& shape, size_t rank, size_t axis) {
  return shape[shape.size() - rank + axis];
}

// Before opset 22, ONNX's ceil mode keeps a last window that starts past the input.
Wires Pool(const Translation& c, const std::string& type, const Wire& x, const Window& w,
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
  std::vector dtypes = {x.dtype, DType::kI64};
  dtypes.resize(c.step().results.size());
  return c.Node(type, {x}, attributes, dtypes);
}

Window AtenPoolWindow(const Translation& c) {
  const Ints kernel = PerAxis(c, "kernel_size", Ints(PooledAxes(c), 1));
  return AtenWindow(c, kernel, kernel);
}

// ONNX's indices count on through the channels.
Wires MaxPool(const Translation& c, const Wire& x) {
  const Window w = AtenPoolWindow(c);
  Wires results = Pool(c, "MaxPool", x, w, {});
  const Shape shape = c.ShapeOf("self");
  const int64_t plane = ElementCount({shape.end() - std::ssize(w.kernel), shape.end()});
  if (results.size() > 1) results[1] = c.With("Mod", results[1], static_cast<double>(plane));
  return results;
}

Wire AveragePool(const Translation& c, const Wire& x) {
  Window w = AtenPoolWindow(c);
  if (!c.Has("divisor_override"))
    return Pool(c, "AveragePool", x, w, {{"count_include_pad", c.Int("count_include_pad", 1)}})[0];
  // ONNX has no other divisor, so the sums come from a filter of ones.
  const size_t rank = w.rank();
  for (size_t i = 0; i < rank; ++i)
    w.pads[rank + i] = std::max<int64_t>(
        w.Overhang(i, FromEnd(c.ShapeOf("self"), rank, i), FromEnd(c.shape(), rank, i)), 0);
  Shape filter = {FromEnd(c.shape(), rank + 1, 0), 1};
  filter.insert(filter.end(), w.kernel.begin(), w.kernel.end());
  const DType dtype = Wide(x.dtype);
  Attributes attributes = w.ToAttributes();
  attributes["group"] = filter[0];
  const Wire ones = c.Constant(Tensor::Full(dtype, filter, 1));
  return c("Div",
           {c("Conv", {c.Cast(x, dtype), ones}, attributes), c.As("divisor_override", dtype)});
}

// ONNX has no pool whose windows differ in size.
Wire MeansOfSlices(const Translation& c, const Wire& x, size_t axis = 0) {
  const size_t rank = PooledAxes(c);
  if (axis == rank) return c("GlobalAveragePool", {x});
  const int64_t side = FromEnd(c.ShapeOf("self"), rank, axis);
  const int64_t count = FromEnd(c.shape(), rank, axis);
  const auto place = static_cast<int64_t>(axis + 2);
  Wires parts;
  for (int64_t i = 0; i < count; ++i) {
    const Wire part =
        c.Slice(x, {i * side / count}, {((i + 1) * side + count - 1) / count}, {place}, {1});
    parts.push_back(MeansOfSlices(c, part, axis + 1));
  }
  return c("Concat", parts, {{"axis", place}});
}

Wire AdaptivePool(const Translation& c, const Wire& x) {
  const size_t rank = PooledAxes(c);
  const Shape counts(c.shape().end() - static_cast<int64_t>(rank), c.shape().end());
  if (ElementCount(counts) == 1) return c("GlobalAveragePool", {x});
  if (ElementCount(counts) == 0) c.Refuse("ONNX has no pool with an empty result");
  Ints kernel;
  for (size_t i = 0; i < rank; ++i) {
    const int64_t side = FromEnd(c.ShapeOf("self"), rank, i);
    if (side % counts[i] != 0) return MeansOfSlices(c, c.Cast(x, Wide(x.dtype)));
    kernel.push_back(side / counts[i]);
  }
  return c("AveragePool", {x}, {{"kernel_shape", kernel}, {"strides", kernel}});
}

Wire ColumnsToImage(const Translation& c) {
  if (c.opset() < 18) c.Refuse("ONNX has Col2Im from opset 18 on");
  const Window w = AtenWindow(c, c.List("kernel_size"), {1, 1});
  Attributes attributes = w.ToAttributes();
  attributes.erase("kernel_shape");
  Shape batch = c.ShapeOf("self");
  if (batch.size() == 2) batch.insert(batch.begin(), 1);
  const Wire x = c.Reshape(c.As("self", Wide(c.dtype())), batch);
  return c.Reshape(
      c("Col2Im", {x, c.Numbers(c.List("output_size")), c.Numbers(w.kernel)}, attributes),
      c.shape());
}

Wires MilPool(const Translation& c) {
  const Window w = MilWindow(c, c.List("kernel_sizes"));
  if (c.step().op == "mil.max_pool") return Pool(c, "MaxPool", c["x"], w, {});
  return Pool(c, "AveragePool", c["x"], w,
              {{"count_include_pad", 1 - c.Int("exclude_padding_from_average")}});
}

}  // namespace

RuleTable WindowRules() {
  return {
      {"aten._adaptive_avg_pool2d aten._adaptive_avg_pool3d aten.adaptive_avg_pool1d "
       "aten.adaptive_avg_pool2d aten.adaptive_avg_pool3d",
       OnBatch(AdaptivePool)},
      {"aten._convolution aten.conv1d aten.conv2d aten.conv3d aten.conv_transpose1d "
       "aten.conv_transpose2d.input aten.conv_transpose3d.input aten.convolution mil.conv",
       Convolution},
      {"aten.avg_pool1d aten.avg_pool2d aten.avg_pool3d", OnBatch(AveragePool)},
      {"aten.col2im", ColumnsToImage},
      {"aten.max_pool1d aten.max_pool1d_with_indices aten.max_pool2d aten.max_pool2d_with_indices "
       "aten.max_pool3d aten.max_pool3d_with_indices",
       OnBatch(MaxPool)},
      {"mil.avg_pool mil.max_pool", MilPool},
  };
}

}  // namespace difftest::harness::to_onnx
