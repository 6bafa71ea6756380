#include "fuzz/ops/windows.h"

#include <algorithm>
#include <cmath>

#include "fuzz/ops/quantizer.h"

namespace difftest::fuzz {
namespace {

// Hundreds of channels, as late in a network, or else the large sides of its start.
Shape ImageOfLayer(Builder& b, const Layer& layer, int64_t sides) {
  const bool is_early = b.OneIn(4);
  const int64_t channels = is_early ? b.Pick({3, 16, 32, 64}) : layer.middle();
  const int64_t pixels =
      is_early ? std::min(layer.elements(), kModestLayer) / channels
               : std::min(b.Pick<int64_t>({9, 16, 49, 49, 196, 300}), kModestLayer / channels);
  const auto side =
      static_cast<int64_t>(std::round(std::pow(pixels, 1.0 / static_cast<double>(sides))));
  Shape shape = {pixels < 50 && b.OneIn(3) ? 2 : 1, channels};
  for (int64_t i = 0; i < sides; ++i) shape.push_back(side + b.Pick({0, 0, 1}));
  return shape;
}

// As many channels again, as far as the filter, the result and the work stay affordable.
int64_t OutputsOfLayer(Builder& b, const Shape& image, const Ints& kernel) {
  const int64_t taps = ElementCount(kernel);
  const int64_t most =
      std::min({2 * kMostWorkInAnyDType / (ElementCount(image) * taps),
                kWideLayer / (image[1] * taps), 2 * kModestLayer * image[1] / ElementCount(image)});
  int64_t base = b.Pick({64, 128, 256, 256, 256, 512});
  while (base > 8 && base > most) base /= 2;
  return SizeNear(b, base);
}

}  // namespace

Sliding DrawSliding(Builder& b, const Shape& sides, SlidingRules rules) {
  Sliding sliding;
  // Engines have kernels of their own for the usual square windows.
  const auto usual = b.Weighted<int64_t>({{9, 0}, {2, 1}, {3, 3}, {1, 5}});
  const int64_t usual_stride = b.Pick({1, 1, 2});
  for (const int64_t side : sides) {
    int64_t kernel = usual > 0 ? usual : b.Pick({1, 2, 2, 3, 3, 4, 5, 7});
    // LibTorch copies an image once for each tap.
    if (b.is_layer() && sides.size() > 1)
      kernel = std::min<int64_t>(kernel, sides.size() > 2 ? 3 : 5);
    const int64_t dilation = rules.dilates && usual == 0 ? b.Pick({1, 1, 2, 3}) : 1;
    const auto padding = [&] {
      return usual > 0 ? kernel / 2 : b.Between(0, rules.is_pool ? kernel / 2 : 2);
    };
    int64_t before = padding();
    int64_t after = rules.is_symmetric ? before : padding();
    while ((kernel - 1) * dilation >= side + before + after) {
      --kernel;
      if (!rules.is_pool) continue;
      before = std::min(before, kernel / 2);
      after = std::min(after, kernel / 2);
    }
    sliding.kernel.push_back(kernel);
    sliding.stride.push_back(usual > 0 ? usual_stride : b.Pick({1, 1, 2, 2, 3, 4}));
    sliding.dilation.push_back(dilation);
    sliding.before.push_back(before);
    sliding.after.push_back(after);
  }
  return sliding;
}

Ints Abbreviated(Builder& b, const Ints& sizes) {
  return std::ranges::count(sizes, sizes[0]) == std::ssize(sizes) && b.OneIn(4) ? Ints{sizes[0]}
                                                                                : sizes;
}

Shape DrawImage(Builder& b, int64_t sides) {
  if (const auto layer = b.MaybeLayer(b.role() == Role::kProduct ? 20 : 80, kWideLayer))
    return ImageOfLayer(b, *layer, sides);
  const int64_t room = std::clamp<int64_t>(b.budget(), 200, 12000);
  Shape shape = {b.Pick({1, 1, 1, 2, 3}), b.Size(std::min<int64_t>(room / 8, 130))};
  if (b.OneIn(3)) shape[1] = 2 * b.Between(1, 6);  // For the groups to divide.
  for (int64_t left = sides; left > 0; --left) {
    const int64_t rest = room / ElementCount(shape);
    const auto even = static_cast<int64_t>(std::pow(rest, 1.0 / static_cast<double>(left)));
    shape.push_back(room > 4000 ? even + b.Between(1, 2) : b.Size(std::min<int64_t>(2 * even, 40)));
  }
  return shape;
}

Filter DrawFilter(Builder& b, const Shape& image, const Ints& kernel) {
  const int64_t channels = image[1];
  auto groups = b.Weighted<int64_t>({{5, 1}, {2, channels}, {3, b.Between(2, 4)}});
  while (channels % groups != 0) --groups;
  const int64_t work = std::max<int64_t>(ElementCount(image) * ElementCount(kernel), 1);
  const bool is_depthwise = groups == channels && groups > 1 && !b.OneIn(4);
  int64_t each = 1;
  if (!is_depthwise && b.is_layer()) {
    each = groups == channels ? 2 : OutputsOfLayer(b, image, kernel) / groups + groups / 2;
  } else if (!is_depthwise) {
    each = b.Size(std::clamp<int64_t>(60 * b.budget() / work, 3, groups > 4 ? 3 : 70));
  }
  Shape shape = {groups * each, channels / groups};
  shape.insert(shape.end(), kernel.begin(), kernel.end());
  return {shape, groups};
}

std::optional<Layer> MaybeProductOfLayer(Builder& b) { return b.MaybeLayer(12, kAnyLayer); }

Shape DrawMatrix(Builder& b, int64_t batch_axes) {
  if (const std::optional<Layer> layer = MaybeProductOfLayer(b)) {
    Shape shape(batch_axes, 1);
    if (batch_axes > 0 && layer->elements() <= kModestLayer && layer->shortest() < 64)
      shape[b.Between(0, batch_axes - 1)] = b.Between(1, 2);
    shape.insert(shape.end(), {layer->sizes[0], layer->sizes[1]});
    return shape;
  }
  Shape shape;
  while (std::ssize(shape) < batch_axes) shape.push_back(b.Between(1, 3));
  const int64_t room = std::max<int64_t>(b.budget(), 200) / ElementCount(shape) + 1;
  const bool is_deep = b.budget() > 1000 && b.Flip();
  const int64_t rows =
      b.budget() > 1000 && !is_deep ? b.Between(90, 200) : b.Size(is_deep ? 7 : 20);
  if (rows >= 90 && b.Flip()) {
    shape.insert(shape.end(), {rows, b.Between(8, 30)});
    return shape;
  }
  shape.insert(shape.end(), {rows, is_deep ? b.Between(room / rows / 2 + 1, room / rows + 1)
                                           : b.Size(room / rows)});
  if (b.OneIn(50)) shape[shape.size() - b.Between(1, 2)] = 0;
  return shape;
}

int64_t DrawColumns(Builder& b, const Shape& left) {
  if (const std::optional<Layer> layer = b.layer()) return layer->sizes[2];
  // Many rows by many columns is what threads split both ways.
  const int64_t elements = ElementCount(left);
  if (elements > 1000 && elements < 10'000 && left.back() <= 512 && !b.OneIn(3))
    return b.Between(40, 200);
  return b.Size(
      std::clamp<int64_t>(12 * b.budget() / std::max<int64_t>(ElementCount(left), 1), 3, 130));
}

std::optional<AttentionSizes> MaybeAttentionOfLayer(Builder& b) {
  const std::optional<Layer> layer = b.MaybeLayer(6, kModestLayer);
  if (!layer) return std::nullopt;
  if (b.OneIn(3))
    return AttentionSizes{1, layer->middle(), b.Flip() ? layer->middle() : layer->longest(),
                          b.Pick({16, 64, 80, 128})};
  const int64_t keys = SizeNear(b, b.Pick({512, 1024, 2048, 4096, 4096, 4096, 4096, 4096, 8192}));
  return AttentionSizes{b.Pick({1, 1, 2}), b.Pick({1, 1, 2, 5, 17}), keys,
                        keys > 3000 ? b.Pick({8, 16, 32, 64}) : b.Pick({64, 80, 128})};
}

Shape DrawRight(Builder& b, const Shape& left) {
  if (b.OneIn(8)) return {left.back()};
  Shape shape;
  if (left.size() > 2 && !b.OneIn(3)) shape = b.Partner({left.begin(), left.end() - 2}, true);
  shape.insert(shape.end(), {left.back(), DrawColumns(b, left)});
  return shape;
}

Ref WeightsFor(Builder& b, Ref x, const Shape& shape, int64_t axis) {
  const Step* producer = b.result().Producer(b.Root(x));
  if (producer == nullptr || RoleOf(producer->op) != Role::kDequantize || !IsFloat(b.dtype(x)) ||
      ElementCount(shape) == 0 || b.OneIn(8))
    return b.Parameter(b.dtype(x), shape);
  // Scales along another axis are a near miss of what engines turn into integer products.
  if (b.OneIn(8)) axis = b.Between(0, std::ssize(shape) - 1);
  const bool is_mil = b.op().starts_with("mil.");
  const bool is_aten = !is_mil && !b.result().is_onnx();
  const DType dtype = b.dtype(x);
  const DType code_type = b.Pick(dtypes::kBytes);
  const Ref codes = b.Constant(b.Data(code_type, shape));
  const Quantizer q =
      DrawQuantizer(b, RangeOf(code_type), b.OneIn(3) ? Shape() : Shape{shape[axis]},
                    is_aten ? DType::kF32 : dtype, is_aten ? DType::kI64 : code_type);
  const int64_t code = ScalarTypeCode(code_type);
  if (is_mil) {
    return b.Add("mil.constexpr_affine_dequantize",
                 {codes, b.Constant(q.zero_points), b.Constant(q.scales), axis}, dtype, shape);
  }
  if (!is_aten) {
    return b.Add("onnx.DequantizeLinear",
                 {codes, b.Constant(q.scales), b.Constant(q.zero_points), axis}, dtype, shape);
  }
  if (q.scales.shape().empty()) {
    return b.Add("quantized_decomposed.dequantize_per_tensor",
                 {codes, q.scale(), q.zero_point(), q.least, q.most, code, ScalarTypeCode(dtype)},
                 dtype, shape);
  }
  return b.Add("quantized_decomposed.dequantize_per_channel",
               {codes, b.Constant(q.scales), b.Constant(q.zero_points), axis, q.least, q.most, code,
                ScalarTypeCode(dtype)},
               dtype, shape);
}

}  // namespace difftest::fuzz
