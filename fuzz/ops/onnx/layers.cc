// ONNX's products, windows, normalizations, recurrent layers and quantizers.

#include <algorithm>

#include "fuzz/ops/quantizer.h"
#include "fuzz/ops/windows.h"

namespace difftest::fuzz {
namespace {

using namespace dtypes;

constexpr std::array kUsual = {kF32, kF32, kF32, kF16};
constexpr std::array kSingle = {kF32};
constexpr std::array kCodes = {kU8, kU8, kI8, kI8, kU16, kI16};

Ref Image(Builder& b, DTypes dtypes) {
  const int64_t sides = b.Pick({1, 2, 2, 2, 2, 3});
  return b.Self({dtypes, 3, 5, false, false, DrawImage(b, sides)});
}

Shape SidesOf(const Builder& b, Ref x) {
  const Shape shape = b.shape(x);
  return {shape.begin() + 2, shape.end()};
}

// (strides, dilations, pads, auto_pad)
void AddWindow(Builder& b, const Sliding& s, std::vector<Operand>& operands) {
  Ints pads = s.before;
  pads.insert(pads.end(), s.after.begin(), s.after.end());
  const bool is_automatic = std::ranges::max(s.dilation) == 1 && b.OneIn(5);
  operands.insert(operands.end(),
                  {s.stride, s.dilation, is_automatic ? Operand() : pads,
                   is_automatic ? Operand(b.Pick({"SAME_UPPER", "SAME_LOWER"})) : kNone});
}

void Conv(Builder& b) {
  const Ref x = Image(b, kUsual);
  const Sliding s = DrawSliding(b, SidesOf(b, x), {.is_symmetric = b.Flip()});
  const Filter filter = DrawFilter(b, b.shape(x), s.kernel);
  std::vector<Operand> operands = {
      x, WeightsFor(b, x, filter.shape, 0),
      b.Flip() ? Operand() : b.Parameter(b.dtype(x), {filter.shape[0]}), filter.groups};
  AddWindow(b, s, operands);
  b.Emit(operands);
}

void ConvTranspose(Builder& b) {
  const Ref x = Image(b, kUsual);
  const int64_t channels = b.shape(x)[1];
  const int64_t groups = channels % 2 == 0 && b.OneIn(3) ? 2 : 1;
  const int64_t count = b.rank(x) - 2;
  Sliding s = {b.Sizes(count, 3), b.Sizes(count, 2), b.Sizes(count, 2), {}, {}};
  Ints more;
  for (int64_t i = 0; i < count; ++i) {
    s.before.push_back(b.Between(0, s.kernel[i] / 2));
    s.after.push_back(b.Between(0, (s.kernel[i] - 1) / 2));
    more.push_back(b.Between(0, s.stride[i] - 1));
  }
  Shape filter = {channels, b.is_layer() && channels > 64 ? SizeNear(b, 64) : b.Size(3)};
  filter.insert(filter.end(), s.kernel.begin(), s.kernel.end());
  Ints pads = s.before;
  pads.insert(pads.end(), s.after.begin(), s.after.end());
  b.Emit({x, b.Parameter(b.dtype(x), filter),
          b.Flip() ? Operand() : b.Parameter(b.dtype(x), {groups * filter[1]}), groups, s.stride,
          s.dilation, pads, more});
}

void Pool(Builder& b) {
  const Ref x = Image(b, kUsual);
  Sliding s = DrawSliding(b, SidesOf(b, x), {.is_symmetric = b.Flip(), .is_pool = true});
  // ONNX does not define a window that steps over all of the input.
  for (size_t i = 0; i < s.kernel.size(); ++i)
    s.dilation[i] = std::min(s.dilation[i], SidesOf(b, x)[i]);
  std::vector<Operand> operands = {x, s.kernel};
  AddWindow(b, s, operands);
  operands.insert(operands.end(),
                  {b.Flip(), b.op() == "onnx.LpPool" ? b.Between(1, 3) : b.Between(0, 1)});
  b.Emit(operands, b.op() == "onnx.MaxPool" && b.OneIn(4) ? 2 : 1);
}

void Resize(Builder& b) {
  const Ref x = b.Self({kSingle, 4, 4, false, false, DrawImage(b, 2)});
  const std::string mode = b.Pick({"nearest", "linear", "linear", "cubic"});
  const std::string mapping = b.Pick({"half_pixel", "half_pixel", "pytorch_half_pixel",
                                      "asymmetric", "align_corners", "half_pixel_symmetric"});
  Reals scales = {1, 1};
  Ints sizes = b.shape(x);
  for (size_t axis = 2; axis < 4; ++axis) {
    scales.push_back(b.Pick({1.0, 2.0, 3.0, 1.5, sizes[axis] > 1 ? 0.5 : 2}));
    sizes[axis] = b.Size(sizes[axis] + 6);
  }
  const bool has_sizes = mapping == "align_corners" || b.Flip();
  b.Emit({x, kNone, has_sizes ? Operand() : scales, has_sizes ? sizes : Operand(), mode, mapping,
          mode == "nearest" ? b.Maybe(b.Pick({"round_prefer_ceil", "floor", "ceil"})) : kNone,
          mode == "cubic" ? b.Maybe(-0.5) : kNone, mode == "cubic" && b.OneIn(4),
          mode != "nearest" && b.OneIn(5)});
}

void Upsample(Builder& b) {
  const Ref x = b.Self({kSingle, 4, 4, false, false, DrawImage(b, 2)});
  const auto scale = [&] { return b.Pick({1.0, 2.0, 2.0, 3.0, 1.5}); };
  b.Emit({x, Reals{1, 1, scale(), scale()}, b.Maybe("linear")});
}

void GridSample(Builder& b) {
  const Ref x = b.Self({kSingle, 4, 4, false, false, DrawImage(b, 2)});
  const Tensor grid(kF32, {b.shape(x)[0], b.Size(5), b.Size(5), 2});
  for (int64_t i = 0; i < grid.size(); ++i) grid.Set(i, 2.6 * b.Uniform() - 1.3);
  b.Emit({x, b.Input(grid), b.Maybe(b.Pick({"nearest", "cubic"})),
          b.Maybe(b.Pick({"border", "reflection"})), b.Flip()});
}

Ref Matrix(Builder& b, DTypes dtypes, int64_t most_rank) {
  return b.Self({dtypes, 2, most_rank, true, false, DrawMatrix(b, b.Between(0, most_rank - 2))});
}

void MatMul(Builder& b) {
  const Ref x = Matrix(b, kFloats, 4);
  const Shape right = DrawRight(b, b.shape(x));
  b.Emit({x, WeightsFor(b, x, right, std::ssize(right) - 1)});
}

void Gemm(Builder& b) {
  const Ref x = Matrix(b, kFloats, 2);
  const bool flips_first = b.OneIn(4);
  const bool flips_second = b.Flip();
  Shape left = b.shape(x);
  if (flips_first) std::ranges::reverse(left);
  const int64_t columns = DrawColumns(b, left);
  b.Emit({x,
          WeightsFor(b, x, flips_second ? Shape{columns, left[1]} : Shape{left[1], columns},
                     flips_second ? 0 : 1),
          b.OneIn(4) ? Operand() : b.Parameter(b.dtype(x), b.Partner({left[0], columns}, false)),
          b.Pick({1.0, 1.0, 0.5, -2.0}), b.Pick({1.0, 1.0, 0.25}), flips_first, flips_second});
}

void Einsum(Builder& b) {
  const bool is_layer = MaybeProductOfLayer(b).has_value();
  const Ref x = b.Self({kUsual, 3, 3, false, false, is_layer ? DrawMatrix(b, 1) : Shape()});
  const int64_t columns = is_layer ? DrawColumns(b, b.shape(x)) : b.Size(9);
  const Ref y = b.Other(b.dtype(x), {b.shape(x)[0], columns, b.shape(x)[2]});
  b.Emit({Refs{x, y}, b.Pick({"bik,bjk->bij", "bik,bjk->ji", "...ik,...jk", "bik,bjk->bk"})});
}

Operand Epsilon(Builder& b) { return b.Maybe(b.Pick({1e-3, 1e-12, 0.5})); }

// (x, and so many vectors by channel, of which a fourth is a variance; epsilon, groups)
Generator ByChannel(int vectors) {
  return [=](Builder& b) {
    const Ref x = Image(b, kUsual);
    std::vector<Operand> operands = {x};
    for (int i = 0; i < vectors; ++i)
      operands.emplace_back(b.Parameter(b.dtype(x), {b.shape(x)[1]}, i == 3));
    operands.push_back(Epsilon(b));
    if (b.op() == "onnx.GroupNormalization")
      operands.emplace_back(int64_t{b.shape(x)[1] % 2 == 0 ? 2 : 1});
    b.Emit(operands);
  };
}

void OverLastAxes(Builder& b) {
  const Ref x = b.Self({kUsual, 1, 4, false});
  const int64_t axis = b.OneIn(3) ? b.Between(0, b.rank(x) - 1) : b.rank(x) - 1;
  const Shape whole = b.shape(x);
  const Shape shape(whole.begin() + axis, whole.end());
  std::vector<Operand> operands = {x, b.Parameter(b.dtype(x), shape)};
  if (b.op() == "onnx.LayerNormalization")
    operands.push_back(b.OneIn(4) ? Operand() : b.Parameter(b.dtype(x), shape));
  operands.insert(operands.end(), {b.Spelled(axis, b.rank(x)), Epsilon(b)});
  b.Emit(operands);
}

void Attention(Builder& b) {
  const int64_t heads = b.Between(1, 2);
  Shape queries = {b.Between(1, 2), heads * b.Between(1, 2), b.Size(5), b.Size(8)};
  Shape keys = {queries[0], heads, b.Size(6), queries[3]};
  // It starts from no value, so a graph has no use for a large one.
  if (const auto layer =
          b.result().kind == CaseKind::kOp ? MaybeAttentionOfLayer(b) : std::nullopt) {
    queries = {1, layer->heads, layer->queries, layer->depth};
    keys = {1, std::min(heads, layer->heads), layer->keys, layer->depth};
  }
  const bool is_causal = b.OneIn(3);
  b.Emit({b.Other(kF32, queries), b.Other(kF32, keys), b.Other(kF32, keys),
          is_causal || b.Flip() ? Operand() : b.Other(kF32, {queries[2], keys[2]}), is_causal,
          b.Maybe(0.25)});
}

void RotaryEmbedding(Builder& b) {
  const Shape shape = {b.Between(1, 2), b.Size(3), b.Size(5), 2 * b.Size(6)};
  const Shape angles = {shape[0], shape[2], shape[3] / 2};
  b.Emit({b.Other(kF32, shape), b.Other(kF32, angles), b.Other(kF32, angles), kNone, b.Flip()});
}

Generator Recurrent(int64_t gates) {
  return [=](Builder& b) {
    const std::optional<Layer> layer = b.MaybeLayer(100, kModestLayer);
    const Shape input = {b.Size(3), b.Size(3), layer ? layer->longest() : b.Size(6)};
    const int64_t size = layer ? SizeNear(b, 64) : b.Size(5);
    const std::string direction = b.Pick({"forward", "forward", "reverse", "bidirectional"});
    const int64_t count = direction == "bidirectional" ? 2 : 1;
    const auto maybe = [&](const Shape& shape) {
      return b.Flip() ? Operand() : b.Parameter(kF32, shape);
    };
    const Tensor lengths(kI32, {input[1]});
    for (int64_t i = 0; i < input[1]; ++i)
      lengths.Set(i, static_cast<double>(b.Between(1, input[0])));
    std::vector<Operand> operands = {b.Other(kF32, input),
                                     b.Parameter(kF32, {count, gates * size, input[2]}),
                                     b.Parameter(kF32, {count, gates * size, size}),
                                     maybe({count, 2 * gates * size}),
                                     b.OneIn(4) ? Operand(b.Constant(lengths)) : kNone,
                                     maybe({count, input[1], size})};
    if (gates == 4)
      operands.insert(operands.end(), {maybe({count, input[1], size}), maybe({count, 3 * size})});
    operands.insert(operands.end(), {size, direction});
    if (gates == 3) operands.emplace_back(b.Flip());
    b.Emit(operands, gates == 4 ? 3 : 2);
  };
}

// Of the tensor, of each slice along an axis, or of each block along one.
void Linear(Builder& b) {
  const bool quantizes = b.op() == "onnx.QuantizeLinear";
  const DTypes kinds = b.OneIn(6) ? DTypes(kFloat8s) : kCodes;
  const Ref x = b.Self({quantizes ? DTypes(kSingle) : kinds, 1, 4, false});
  const DType codes = quantizes ? b.Pick(kinds) : b.dtype(x);
  const int64_t axis = b.Between(0, b.rank(x) - 1);
  const int64_t block = b.OneIn(6) ? b.Between(2, 4) : 0;
  Shape shape = block > 0 ? b.shape(x) : Shape{b.shape(x)[axis]};
  if (block > 0) shape[axis] = (shape[axis] + block - 1) / block;
  if (block == 0 && !b.OneIn(3)) shape = {};
  Quantizer q = DrawQuantizer(b, RangeOf(codes), shape, kF32, codes);
  if (quantizes) AimAt(b, x, q);
  b.Emit({x, b.Constant(q.scales), b.Constant(q.zero_points), axis, block});
}

// QLinearConv and QLinearMatMul have scales, and the other two give the sums.
void ProductOfCodes(Builder& b) {
  const bool is_conv = b.op().find("Conv") != std::string::npos;
  const bool has_scales = b.op().starts_with("onnx.QLinear");
  const bool is_layer = !is_conv && b.MaybeLayer(16, kModestLayer);
  const auto left = [&] { return is_layer ? DrawMatrix(b, 0) : b.Sizes(b.Between(2, 3), 40); };
  const Ref x = is_conv ? Image(b, kBytes) : b.Self({kBytes, 2, 3, false, false, left()});
  const Sliding s = is_conv ? DrawSliding(b, SidesOf(b, x), {}) : Sliding();
  const auto columns = [&] { return is_layer ? DrawColumns(b, b.shape(x)) : b.Size(40); };
  const Filter filter =
      is_conv ? DrawFilter(b, b.shape(x), s.kernel) : Filter{{b.shape(x).back(), columns()}, 1};
  const DType weight_type = b.dtype(x) == kI8 ? kI8 : b.Pick(kBytes);
  const Shape by_channel = has_scales && b.Flip() ? Shape{filter.shape[is_conv ? 0 : 1]} : Shape();
  const Quantizer input = DrawQuantizer(b, RangeOf(b.dtype(x)), {}, kF32, b.dtype(x));
  Quantizer weight = DrawQuantizer(b, RangeOf(weight_type), by_channel, kF32, weight_type);
  weight.zero_points = Tensor::Full(weight_type, by_channel, weight.zero_points.At(0));
  const Ref codes = b.Constant(b.Data(weight_type, filter.shape));
  std::vector<Operand> operands = {x, codes, b.Constant(input.zero_points),
                                   b.Constant(weight.zero_points)};
  if (has_scales) {
    const Quantizer output = DrawQuantizer(b, RangeOf(b.dtype(x)), {}, kF32, b.dtype(x));
    output.scales.Set(0, input.scale() * weight.scale() * b.Pick({50, 256, 1000}));
    operands = {x,
                b.Constant(input.scales),
                operands[2],
                codes,
                b.Constant(weight.scales),
                operands[3],
                b.Constant(output.scales),
                b.Constant(output.zero_points)};
    if (is_conv)
      operands.push_back(b.Flip() ? Operand()
                                  : b.Constant(Tensor::Full(kI32, {filter.shape[0]}, 300)));
  }
  if (is_conv) {
    operands.emplace_back(filter.groups);
    AddWindow(b, s, operands);
  }
  b.Emit(operands);
}

}  // namespace

OpTable OnnxLayers() {
  using enum Role;
  const std::string window = " strides=1 dilations=1 pads=0 auto_pad?";
  const std::string pool = "X kernel_shape" + window + " ceil_mode=0";
  const std::string recurrent = "X W R B? sequence_lens? initial_h?";
  const auto image = [](Builder& b) { b.Emit({Image(b, kUsual)}); };
  return WithPrefix(
      "onnx.",
      {
          {"Attention", "Q K V attn_mask? is_causal=0 scale?", Attention, kProduct, 1},
          {"AveragePool", pool + " count_include_pad=0", Pool, kReduction, 4},
          {"BatchNormalization", "X scale B input_mean input_var epsilon?", ByChannel(4), kEpilogue,
           4},
          {"Conv", "X W B? group=1" + window, Conv, kProduct, 12},
          {"ConvInteger", "x w x_zero_point? w_zero_point? group=1" + window, ProductOfCodes,
           kProduct},
          {"ConvTranspose", "X W B? group=1 strides=1 dilations=1 pads=0 output_padding=0",
           ConvTranspose, kProduct},
          {"DequantizeLinear", "x x_scale x_zero_point? axis? block_size=0", Linear, kDequantize,
           6},
          {"DynamicQuantizeLinear", "x",
           [](Builder& b) { b.Emit({b.Self({kSingle, 1, 4, false})}, 3); }},
          {"Einsum", "Inputs equation", Einsum, kProduct, 1},
          {"GRU", recurrent + " hidden_size direction? linear_before_reset=0", Recurrent(3), kOther,
           1},
          {"Gemm", "A B C? alpha=1 beta=1 transA=0 transB=0", Gemm, kProduct, 6},
          {"GlobalAveragePool", "X", image, kReduction},
          {"GlobalMaxPool", "X", image, kReduction},
          {"GridSample", "X grid mode? padding_mode? align_corners=0", GridSample, kOther, 1},
          {"GroupNormalization", "X scale bias epsilon? num_groups", ByChannel(2), kReduction, 1},
          {"InstanceNormalization", "input scale B epsilon?", ByChannel(2), kReduction},
          {"LRN", "X size alpha? beta?",
           [](Builder& b) {
             b.Emit({b.Self({kSingle, 4, 4, false}), b.Pick<int64_t>({1, 3, 5}), b.Maybe(0.5),
                     b.Maybe(0.5)});
           },
           kOther, 1},
          {"LSTM", recurrent + " initial_c? P? hidden_size direction?", Recurrent(4), kOther, 1},
          {"LayerNormalization", "X Scale B? axis=-1 epsilon?", OverLastAxes, kReduction, 4},
          {"LpNormalization", "input axis=-1 p=2",
           [](Builder& b) {
             const Ref x = b.Self({kSingle, 1, 4, false});
             b.Emit({x, b.Axis(b.rank(x)), b.Between(1, 2)});
           },
           kReduction, 1},
          {"LpPool", pool + " p=2", Pool, kReduction, 1},
          {"MatMul", "A B", MatMul, kProduct, 8},
          {"MatMulInteger", "A B a_zero_point? b_zero_point?", ProductOfCodes, kProduct},
          {"MaxPool", pool + " storage_order=0", Pool, kReduction, 4},
          {"QLinearConv",
           "x x_scale x_zero_point w w_scale w_zero_point y_scale y_zero_point B? group=1" + window,
           ProductOfCodes, kProduct},
          {"QLinearMatMul", "a a_scale a_zero_point b b_scale b_zero_point y_scale y_zero_point",
           ProductOfCodes, kProduct},
          {"QuantizeLinear", "x y_scale y_zero_point? axis? block_size=0", Linear, kQuantize, 6},
          {"RMSNormalization", "X scale axis=-1 epsilon?", OverLastAxes, kReduction, 1},
          {"RNN", recurrent + " hidden_size direction?", Recurrent(1), kOther, 1},
          {"Resize",
           "X roi? scales? sizes? mode? coordinate_transformation_mode? nearest_mode? "
           "cubic_coeff_a? exclude_outside=0 antialias=0",
           Resize, kOther, 4},
          {"RotaryEmbedding", "X cos_cache sin_cache position_ids? interleaved=0", RotaryEmbedding,
           kOther, 1},
          {"Upsample", "X scales mode?", Upsample, kAlone, 1, true, 9},
      });
}

}  // namespace difftest::fuzz
