// MIL's products, pools, resizes and reductions, and the layers that are made of them.

#include <algorithm>
#include <numeric>

#include "fuzz/ops/windows.h"

namespace difftest::fuzz {
namespace {

using namespace dtypes;

Ref Image(Builder& b) {
  return b.Self({kMilFloats, 3, 4, false, false, DrawImage(b, b.OneIn(4) ? 1 : 2)});
}

Shape SidesOf(const Shape& image) { return {image.begin() + 2, image.end()}; }

// pad_type and pad. The window fits the input only with its padding, unless that is none.
std::pair<std::string, Operand> Padding(Builder& b, const Sliding& s, bool must_be_custom = false) {
  Ints pad;
  for (size_t i = 0; i < s.before.size(); ++i) pad.insert(pad.end(), {s.before[i], s.after[i]});
  if (!must_be_custom && b.OneIn(3)) return {b.Flip() ? "same" : "same_lower", kNone};
  if (std::ranges::max(pad) == 0) return {"valid", kNone};
  return {"custom", pad};
}

void Conv(Builder& b) {
  const Ref x = Image(b);
  const Sliding s = DrawSliding(b, SidesOf(b.shape(x)), {.is_symmetric = b.Flip()});
  const Filter filter = DrawFilter(b, b.shape(x), s.kernel);
  const auto [pad_type, pad] = Padding(b, s);
  b.Emit({x, WeightsFor(b, x, filter.shape, 0),
          b.Flip() ? Operand() : b.Constant(b.Data(b.dtype(x), {filter.shape[0]})), s.stride,
          pad_type, pad, s.dilation, filter.groups});
}

void Pool(Builder& b) {
  const Ref x = Image(b);
  const Shape sides = SidesOf(b.shape(x));
  const bool is_symmetric = b.Flip();
  const Sliding s =
      DrawSliding(b, sides, {.dilates = false, .is_symmetric = is_symmetric, .is_pool = true});
  // MIL defines ceil mode for symmetric padding, and for windows that start inside the input.
  bool ceil_mode = is_symmetric && b.Flip();
  for (size_t i = 0; i < sides.size(); ++i) ceil_mode &= s.stride[i] <= s.kernel[i];
  const auto [pad_type, pad] = Padding(b, s, ceil_mode);
  std::vector<Operand> operands = {x, s.kernel, s.stride, pad_type, pad, ceil_mode};
  if (b.op() == "mil.avg_pool") operands.emplace_back(b.Flip());
  b.Emit(operands);
}

// Every small pair of input and output size comes up, and so every exact and half position.
void Upsample(Builder& b) {
  const Shape fresh = {b.Between(1, 2), b.Between(1, 2), b.Size(23), b.Between(1, 23)};
  const Ref x = b.Self({kMilFloats, 3, 5, false, false, fresh});
  const auto factor = [&](int64_t from_end) -> Operand {
    const int64_t side = b.shape(x)[b.rank(x) - from_end];
    if (side > 23 || b.OneIn(5)) return b.Between(1, 3);
    // Only sizes with a common factor have whole positions between their ends.
    int64_t size = b.Between(1, 23);
    if (std::gcd(size, side) == 1) size = b.Between(1, 23);
    return (static_cast<double>(size) + 0.25) / static_cast<double>(side);
  };
  std::vector<Operand> operands = {x, factor(2), factor(1)};
  if (b.op() == "mil.upsample_bilinear") operands.push_back(b.Maybe(b.OneIn(4)));
  b.Emit(operands);
}

Ref Left(Builder& b, int64_t most_rank) {
  return b.Self({kMilFloats, 1, most_rank, false, false, [&] {
                   Shape shape = DrawMatrix(b, b.Between(0, most_rank - 2));
                   std::ranges::replace(shape, 0, 1);
                   return shape;
                 }()});
}

void Linear(Builder& b) {
  const Ref x = Left(b, 3);
  const int64_t columns = DrawColumns(b, b.shape(x));
  b.Emit({x, WeightsFor(b, x, {columns, b.shape(x).back()}, 0),
          b.Flip() ? Operand() : b.Constant(b.Data(b.dtype(x), {columns}))});
}

void MatMul(Builder& b) {
  const auto maybe_transpose = [&](Shape& shape) {
    const bool transposes = shape.size() > 1 && b.OneIn(3);
    if (transposes) std::swap(shape.back(), shape[shape.size() - 2]);
    return transposes;
  };
  const Ref x = Left(b, 4);
  Shape left = b.shape(x);
  const bool transposes_x = maybe_transpose(left);
  Shape right = DrawRight(b, left);
  const bool transposes_y = maybe_transpose(right);
  b.Emit({x, b.Other(b.dtype(x), right), transposes_x, transposes_y});
}

void Einsum(Builder& b) {
  const std::optional<Layer> layer = MaybeProductOfLayer(b);
  const Ref x = b.Self({kMilFloats, 3, 4, false, false,
                        layer ? Shape{layer->sizes[0], 1, layer->sizes[1]} : Shape()});
  Shape right = b.shape(x);
  right[right.size() - 3] =
      std::exchange(right.back(), layer ? layer->sizes[2] : b.Size(b.budget() > 1000 ? 2 : 9));
  b.Emit(
      {Refs{x, b.Other(b.dtype(x), right)}, b.rank(x) == 4 ? "nchw,nwhu->nchu" : "chw,whr->chr"});
}

Generator Reduce(DTypes dtypes) {
  return [=](Builder& b) {
    const Ref x = b.Self({dtypes, 1, 5, false});
    b.Emit({x, b.OneIn(8) ? Operand() : b.Axes(b.rank(x)), b.Flip()});
  };
}

void IndexOfExtreme(Builder& b) {
  const Ref x = b.Self({kMilNumbers, 1, 5, false});
  b.Emit({x, b.Axis(b.rank(x)), b.Flip()});
}

void TopK(Builder& b) {
  const Ref x = b.Self({kMilNumbers, 1, 5, false});
  const int64_t axis = b.Between(0, b.rank(x) - 1);
  const bool gives_indices = !b.OneIn(4);
  b.Emit({x, b.Size(b.shape(x)[axis]), b.Spelled(axis, b.rank(x)), b.Flip(), kNone, gives_indices},
         gives_indices ? 2 : 1);
}

void Softmax(Builder& b) {
  const Ref x = b.Self({kMilFloats, 1, 5, false});
  b.Emit({x, b.Maybe(b.Axis(b.rank(x)))});
}

void LayerNorm(Builder& b) {
  const Ref x = b.Self({kMilFloats, 1, 5, false});
  Ints axes;
  Shape shape;
  for (int64_t axis = 0; axis < b.rank(x); ++axis) {
    if (!b.OneIn(3) && (axis + 1 < b.rank(x) || !axes.empty())) continue;
    axes.push_back(b.Spelled(axis, b.rank(x)));
    shape.push_back(b.shape(x)[axis]);
  }
  const auto affine = [&] { return b.Flip() ? Operand() : b.Constant(b.Data(b.dtype(x), shape)); };
  b.Emit(
      {x, axes, affine(), affine(),
       b.Flip() ? Operand() : b.Constant(Tensor::Full(b.dtype(x), {}, b.Pick({1e-5, 1e-3, 0.1})))});
}

void Lstm(Builder& b) {
  const std::optional<Layer> layer = b.MaybeLayer(100, kModestLayer);
  const Ref x = b.Self({kMilFloats,
                        3,
                        3,
                        false,
                        false,
                        {b.Between(1, 3), b.Between(1, 2), layer ? layer->longest() : b.Size(9)}});
  const Shape shape = b.shape(x);
  const int64_t size = layer ? SizeNear(b, 64) : b.Size(5);
  const auto weight = [&](const Shape& sizes) { return b.Constant(b.Data(b.dtype(x), sizes)); };
  const auto activation = [&] {
    return b.OneIn(4) ? Operand(b.Pick<std::string>({"relu", "sigmoid", "tanh"})) : kNone;
  };
  b.Emit({x, b.Other(b.dtype(x), {shape[1], size}), b.Other(b.dtype(x), {shape[1], size}),
          weight({4 * size, shape[2]}), weight({4 * size, size}),
          b.Flip() ? Operand() : weight({4 * size}), b.Maybe("reverse"), b.Flip(), activation(),
          activation(), activation()},
         3);
}

}  // namespace

OpTable MilLayers() {
  using enum Role;
  const std::string pool = "x kernel_sizes strides=1 pad_type pad=0 ceil_mode=0";
  const std::string resize = "x scale_factor_height=1 scale_factor_width=1";
  return {
      {"mil.avg_pool", pool + " exclude_padding_from_average=0", Pool, kReduction, 6},
      {"mil.conv", "x weight bias? strides=1 pad_type pad=0 dilations=1 groups=1", Conv, kProduct,
       14},
      {"mil.einsum", "values equation", Einsum, kProduct},
      {"mil.layer_norm", "x axes gamma? beta? epsilon?", LayerNorm, kReduction, 5},
      {"mil.linear", "x weight bias?", Linear, kProduct, 5},
      {"mil.lstm",
       "x initial_h initial_c weight_ih weight_hh bias? direction? output_sequence=0 "
       "recurrent_activation? cell_activation? activation?",
       Lstm, kAlone, 1},
      {"mil.matmul", "x y transpose_x=0 transpose_y=0", MatMul, kProduct, 5},
      {"mil.max_pool", pool, Pool, kReduction, 5},
      {"mil.reduce_argmax", "x axis=-1 keep_dims=0", IndexOfExtreme, kReduction, 4},
      {"mil.reduce_argmin", "x axis=-1 keep_dims=0", IndexOfExtreme, kReduction},
      {"mil.reduce_max", "x axes? keep_dims=0", Reduce(kMilNumbers), kReduction, 3},
      {"mil.reduce_mean", "x axes? keep_dims=0", Reduce(kMilFloats), kReduction, 3},
      {"mil.reduce_sum", "x axes? keep_dims=0", Reduce(kMilNumbers), kReduction, 3},
      {"mil.softmax", "x axis=-1", Softmax, kReduction, 3},
      {"mil.topk", "x k=1 axis=-1 ascending=0 sort=1 return_indices=1", TopK, kReduction, 4},
      {"mil.upsample_bilinear", resize + " align_corners=1", Upsample, kOther, 5},
      {"mil.upsample_nearest_neighbor", resize, Upsample, kOther, 12},
  };
}

}  // namespace difftest::fuzz
