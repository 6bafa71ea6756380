// ONNX Runtime's ops on 8-bit codes, and on weights of a few bits.

#include <algorithm>

#include "fuzz/ops/microsoft/common.h"

namespace difftest::fuzz {
namespace {

using Operands = std::vector<Operand>;

Operands operator+(Operands a, const Operands& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Ref SomeCodes(Builder& b, int64_t least_rank, int64_t most_rank, const Shape& shape = {}) {
  return b.Self({dtypes::kBytes, least_rank, most_rank, false, false, shape});
}

// A result's scale and zero point.
Operands ScaleLike(Builder& b, Ref x) {
  const Operands all = WithScale(b, x);
  return {all[1], all[2]};
}

Operands UnaryOperands(Builder& b, Ref x) {
  const Operands own = WithScale(b, x);
  return own + ScaleLike(b, x);
}

void OfTwoCodes(Builder& b) {
  const Ref x = SomeCodes(b, 1, 4);
  Operands operands;
  if (b.op().ends_with("Where")) operands = {b.Other(DType::kBool, b.shape(x))};
  operands = operands + WithScale(b, x);
  operands = operands + WithScale(b, b.Beside(x, b.dtype(x), true));
  b.Emit(operands + ScaleLike(b, x));
}

void SoftmaxOfCodes(Builder& b) {
  const Ref x = SomeCodes(b, 1, 4);
  const DType dtype = b.dtype(x);
  const Operands own = WithScale(b, x);
  b.Emit(own + Operands{b.Constant(Tensor::Full(DType::kF32, {}, 0x1p-8)),
                        b.Constant(Tensor::Full(dtype, {}, RangeOf(dtype).lowest)),
                        b.Axis(b.rank(x)), b.Pick<int64_t>({13, 13, 11})});
}

void PoolOfCodes(Builder& b) {
  const Ref x = SomeCodes(b, 4, 4, DrawImage(b, 2));
  const bool is_last = b.OneIn(3);
  const Operands own = UnaryOperands(b, x) + Operands{is_last};
  if (b.op().ends_with("GlobalAveragePool")) {
    b.Emit(own);
    return;
  }
  const Shape image = b.shape(x);
  const Sliding s = DrawSliding(b, {image[is_last ? 1 : 2], image[is_last ? 2 : 3]},
                                {.dilates = false, .is_pool = true});
  b.Emit(own + Operands{s.kernel, s.stride, Ints{s.before[0], s.before[1], s.after[0], s.after[1]},
                        b.Flip(), b.Flip()});
}

void ConcatOfCodes(Builder& b) {
  const Ref x = SomeCodes(b, 1, 4);
  const int64_t axis = b.Between(0, b.rank(x) - 1);
  Shape shape = b.shape(x);
  shape[axis] = b.Size(9);
  Refs inputs;
  for (const Ref part : {x, b.Other(b.dtype(x), shape)}) {
    for (const Operand& operand : WithScale(b, part)) inputs.push_back(std::get<Ref>(operand));
  }
  b.Emit(ScaleLike(b, x) + Operands{inputs, axis});
}

void ProductWithScales(Builder& b) {
  const bool is_gemm = b.op().ends_with("QGemm");
  const bool is_dynamic = b.op().ends_with("DynamicQuantizeMatMul");
  const Shape left = b.Sizes(is_gemm ? 2 : b.Between(2, 3), 40);
  const Ref x = b.Self(
      {is_dynamic ? DTypes(kOnlyF32) : dtypes::kBytes, 2, is_gemm ? 2 : 3, false, false, left});
  const int64_t columns = b.Size(40);
  const bool flips = is_gemm && b.Flip();
  const DType dtype = b.dtype(x) == DType::kI8 ? DType::kI8 : b.Pick(dtypes::kBytes);
  const int64_t depth = b.shape(x).back();
  const Ref codes =
      b.Constant(b.Data(dtype, flips ? Shape{columns, depth} : Shape{depth, columns}));
  const Operands w = WithScale(b, codes, b.Flip() ? Shape{columns} : Shape());
  const Operands a = is_dynamic ? Operands() : WithScale(b, x);
  if (is_gemm) {
    const Operands bias = {
        b.Flip() ? kNone : Operand(b.Constant(DrawWholes(b, DType::kI32, {columns}, -999, 999)))};
    const Operands result = b.Flip() ? Operands(2) : ScaleLike(b, x);
    b.Emit(a + w + bias + result + Operands{flips, b.Pick({1.0, 0.5})});
    return;
  }
  const Operands bias = {MaybeParameter(b, DType::kF32, {columns})};
  b.Emit((is_dynamic ? Operands{x} + w : Operands{x, codes, a[1], w[1], a[2], w[2]}) + bias);
}

void PlainQuantizer(Builder& b) {
  const bool quantizes = b.op().ends_with(".QuantizeLinear");
  const Ref x = b.Self({quantizes ? DTypes(kOnlyF32) : dtypes::kBytes, 1, 4, false});
  const DType codes =
      quantizes ? b.Pick({DType::kU8, DType::kI8, DType::kU16, DType::kI16}) : b.dtype(x);
  const int64_t axis = b.Between(0, b.rank(x) - 1);
  Quantizer q = DrawQuantizer(b, RangeOf(codes), b.OneIn(3) ? Shape{b.shape(x)[axis]} : Shape(),
                              DType::kF32, codes);
  if (quantizes) AimAt(b, x, q);
  b.Emit({x, b.Constant(q.scales), b.Constant(q.zero_points), axis});
}

Ref PackedBytes(Builder& b, const Shape& shape) {
  return b.Constant(DrawWholes(b, DType::kU8, shape, 0, 255));
}

Ref ScalesOfBlocks(Builder& b, DType dtype, const Shape& shape) {
  const Tensor scales(dtype, shape);
  for (int64_t i = 0; i < scales.size(); ++i) scales.Set(i, (b.Uniform() - 0.3) / 8);
  return b.Constant(scales);
}

void MatMulNBits(Builder& b) {
  // Its K and N have to be positive.
  Shape left = DrawMatrix(b, b.Between(0, 1));
  left.back() = std::max<int64_t>(left.back(), 1);
  const Ref x = b.Self({kMostlyF32, 2, 3, false, false, left});
  const int64_t depth = b.shape(x).back();
  const int64_t columns = std::max<int64_t>(DrawColumns(b, b.shape(x)), 1);
  const int64_t bits = b.Pick({4, 4, 4, 8, 2});
  const int64_t block = b.Pick({16, 32, 32, 64, 128});
  const int64_t blocks = (depth + block - 1) / block;
  Operand zero_points;
  if (b.Flip()) {
    zero_points = bits == 4 && b.OneIn(4)
                      ? b.Constant(DrawWholes(b, b.dtype(x), {columns, blocks}, 0, 15))
                      : PackedBytes(b, {columns, (blocks * bits + 7) / 8});
  }
  b.Emit({x, PackedBytes(b, {columns, blocks, block * bits / 8}),
          ScalesOfBlocks(b, b.dtype(x), {columns, blocks}), zero_points,
          MaybeParameter(b, b.dtype(x), {columns}), depth, columns, bits, block,
          b.Pick<int64_t>({0, 0, 1, 2, 3, 4, 4})});
}

void GatherOfBlocks(Builder& b) {
  const int64_t rows = b.Size(9);
  const int64_t bits = b.Pick({4, 4, 8, 2});
  const int64_t block = b.Pick({16, 32});
  const int64_t blocks = b.Between(1, 5);
  const Shape indices = b.Sizes(b.Between(1, 2), 4);
  const DType dtype = b.Pick(kMostlyF32);
  b.Emit({PackedBytes(b, {rows, blocks * block * bits / 8}),
          b.Input(DrawWholes(b, DType::kI64, indices, -rows, rows - 1)),
          ScalesOfBlocks(b, dtype, {rows, blocks}),
          b.Flip() ? kNone : Operand(PackedBytes(b, {rows, (blocks * bits + 7) / 8})), bits,
          block});
}

}  // namespace

OpTable MicrosoftQuantization() {
  using enum Role;
  const std::string unary = "X X_scale X_zero_point Y_scale Y_zero_point";
  const std::string binary = "A A_scale A_zero_point B B_scale B_zero_point C_scale C_zero_point";
  return WithPrefix(
      kMicrosoftPrefix,
      {{"DequantizeLinear", "x x_scale x_zero_point? axis?", PlainQuantizer, kOther, 1},
       {"DynamicQuantizeMatMul", "A B b_scale b_zero_point? bias?", ProductWithScales, kProduct, 1},
       {"GatherBlockQuantized", "data indices scales zero_points? bits block_size", GatherOfBlocks,
        kOther, 1},
       {"MatMulIntegerToFloat", "A B a_scale b_scale a_zero_point? b_zero_point? bias?",
        ProductWithScales, kProduct, 1},
       {"MatMulNBits", "A B scales zero_points? bias? K N bits block_size accuracy_level=0",
        MatMulNBits, kProduct, 2},
       {"QGemm",
        "A a_scale a_zero_point B b_scale b_zero_point C? Y_scale Y_zero_point transB=0 alpha=1",
        ProductWithScales, kProduct, 1},
       {"QLinearAdd", binary, OfTwoCodes, kOther, 1},
       {"QLinearAveragePool",
        unary + " channels_last=0 kernel_shape strides=1 pads=0 ceil_mode=0 count_include_pad=0",
        PoolOfCodes, kReduction, 1},
       {"QLinearConcat", "Y_scale Y_zero_point inputs axis", ConcatOfCodes, kOther, 1},
       {"QLinearGlobalAveragePool", unary + " channels_last=0", PoolOfCodes, kReduction, 1},
       {"QLinearLeakyRelu", unary + " alpha?",
        [](Builder& b) {
          const Operands own = UnaryOperands(b, SomeCodes(b, 0, 4));
          b.Emit(own + Operands{b.Maybe(0.25)});
        },
        kOther, 1},
       {"QLinearMul", binary, OfTwoCodes, kOther, 1},
       {"QLinearSigmoid", unary, [](Builder& b) { b.Emit(UnaryOperands(b, SomeCodes(b, 0, 4))); },
        kOther, 1},
       {"QLinearSoftmax", unary + " axis=-1 opset", SoftmaxOfCodes, kReduction, 1},
       {"QLinearWhere", "condition " + binary, OfTwoCodes, kOther, 1},
       {"QuantizeLinear", "x y_scale y_zero_point? axis?", PlainQuantizer, kOther, 1}});
}

}  // namespace difftest::fuzz
