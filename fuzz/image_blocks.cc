#include "fuzz/motifs.h"

namespace difftest::fuzz {
namespace {

class ImageBlock {
 public:
  explicit ImageBlock(Builder& builder)
      : b_(&builder),
        channels_(builder.Pick({16, 16, 17, 24, 33, 40, 70})),
        shape_{builder.Pick({1, 1, 1, 2}), channels_, builder.Between(2, 7),
               builder.OneIn(4) ? builder.Between(8, 37) : builder.Between(2, 7)} {
    if (const std::optional<Layer> layer = builder.MaybeLayer(15, kModestLayer)) {
      channels_ = layer->middle();
      shape_ = {1, channels_, shape_[2], std::min<int64_t>(shape_[3], 7)};
    }
  }

  // As in ResNet.
  void Residual() {
    Ref x = Image(b_->Pick({DType::kF32, DType::kF32, DType::kF16, DType::kBF16}));
    // An engine may pad an input while it changes its layout, so only a later layer meets borders.
    if (!b_->OneIn(3))
      x = Convolve(x, Weight({channels_, channels_, 1, 1}), channels_, 1, {0, 0}, 1);
    const bool keeps_shape = !b_->OneIn(3);
    const int64_t outputs = keeps_shape ? channels_ : b_->Pick({16, 19, 32, 65});
    const Ints padding =
        keeps_shape ? Ints{1, 1} : Ints{b_->Between(1, 2), b_->Between(shape_[3] > 2 ? 0 : 1, 2)};
    Ref y = Convolve(x, Weight({outputs, channels_, 3, 3}), outputs, 1, padding, 1);
    if (b_->OneIn(3)) y = b_->Op("aten.mul.Tensor", {y, Weight({outputs, 1, 1})});
    if (b_->OneIn(4)) y = Activate(y);
    if (keeps_shape && b_->Flip()) y = b_->Op("aten.add.Tensor", {y, x, 1});
    if (b_->result().steps.size() == 1 || b_->Flip()) Activate(y);
  }

  // Each slice of the channels has a depthwise filter of its own size, or a pointwise one.
  void Mixed() {
    const Ref image = Image(b_->Pick({DType::kF32, DType::kF16, DType::kBF16}));
    const int64_t total = channels_ + 16;
    const Ref x = Convolve(image, Weight({total, channels_, 1, 1}), total, 1, {0, 0}, 1);
    const int64_t stride = b_->Pick({1, 1, 2});
    Refs parts;
    for (int64_t first = 0, count = 0; first < total; first += count) {
      count = std::min(b_->Pick<int64_t>({5, 16, 23, 48}), total - first);
      const Ref slice = b_->Op("aten.slice.Tensor", {x, 1, first, first + count, 1});
      const int64_t taps = b_->Pick({1, 3, 5, 7});
      const Ref y = Convolve(slice, Weight({count, taps == 1 ? count : 1, taps, taps}), count,
                             stride, {taps / 2, taps / 2}, taps == 1 ? 1 : count);
      parts.push_back(b_->Flip() ? Activate(y) : y);
    }
    b_->Op("aten.cat", {parts, 1});
  }

  // As a quantizer for integer kernels leaves it, with codes between all ops.
  void Quantized() {
    const Ref x =
        Dequantize(Codes(DType::kU8, shape_, false), DType::kU8, 1.0 / 64, b_->Between(0, 255));

    const int64_t taps = b_->Pick({1, 3});
    const Ref filter = Dequantize(Codes(DType::kI8, {channels_, channels_, taps, taps}, true),
                                  DType::kI8, 0.001, b_->Pick({0, 0, 3}));
    Ref y = Convolve(x, filter, channels_, 1, {taps / 2, taps / 2}, 1);
    if (b_->Flip()) y = Requantize(y, 0.05);
    y = b_->Op("aten.add.Tensor", {y, x, 1});
    y = Requantize(b_->Flip() ? Activate(y) : y, 0.07);
    if (b_->Flip())
      b_->Op("aten.max_pool2d", {y, Ints{3, 3}, Ints{2, 2}, Ints{1, 1}, Ints{1, 1}, b_->Flip()});
  }

 private:
  Ref Image(DType dtype) {
    dtype_ = dtype;
    return b_->Input(b_->Data(dtype, shape_));
  }
  Ref Weight(const Shape& shape) { return b_->Constant(b_->Data(dtype_, shape)); }

  Ref Convolve(Ref x, Ref filter, int64_t outputs, int64_t stride, const Ints& padding,
               int64_t groups) {
    return b_->Op("aten.conv2d", {x, filter, b_->Flip() ? Operand(Weight({outputs})) : kNone,
                                  Ints{stride, stride}, padding, Ints{1, 1}, groups});
  }

  Ref Activate(Ref x) {
    if (b_->OneIn(4)) return b_->Op("aten.hardtanh", {x, 0.0, 6.0});
    return b_->Op(b_->Pick({"aten.relu", "aten.relu", "aten.hardswish", "aten.sigmoid"}), {x});
  }

  Ref Codes(DType dtype, const Shape& shape, bool is_weight) {
    const Tensor codes = b_->Data(dtype, shape);
    return is_weight ? b_->Constant(codes) : b_->Input(codes);
  }

  Ref OnCodes(std::string_view name, Ref x, DType dtype, double scale, int64_t zero_point) {
    const Range range = RangeOf(dtype);
    return b_->Op(name, {x, scale, zero_point, static_cast<int64_t>(range.lowest),
                         static_cast<int64_t>(range.highest), ScalarTypeCode(dtype)});
  }
  Ref Quantize(Ref x, double scale, int64_t zero_point) {
    return OnCodes("quantized_decomposed.quantize_per_tensor", x, DType::kU8, scale, zero_point);
  }
  Ref Dequantize(Ref codes, DType dtype, double scale, int64_t zero_point) {
    return OnCodes("quantized_decomposed.dequantize_per_tensor", codes, dtype, scale, zero_point);
  }
  Ref Requantize(Ref x, double scale) {
    const int64_t zero_point = b_->Between(100, 150);
    return Dequantize(Quantize(x, scale, zero_point), DType::kU8, scale, zero_point);
  }

  Builder* b_;
  int64_t channels_;
  Shape shape_;
  DType dtype_ = DType::kF32;
};

}  // namespace

void WriteImageBlock(Builder& b) {
  ImageBlock block(b);
  (block.*b.Pick({&ImageBlock::Residual, &ImageBlock::Residual, &ImageBlock::Mixed,
                  &ImageBlock::Quantized}))();
}

}  // namespace difftest::fuzz
