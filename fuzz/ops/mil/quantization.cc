// MIL's quantize and dequantize, and the constexpr ops that expand compressed weights.

#include <algorithm>

#include "fuzz/ops/quantizer.h"
#include "ir/case/program.h"

namespace difftest::fuzz {
namespace {

using namespace dtypes;

// The scale, the zero point and the axis.
std::array<Operand, 3> Affine(Builder& b, Ref x, DType real, DType codes) {
  const bool per_channel = b.rank(x) > 0 && b.Flip();
  const int64_t axis = per_channel ? b.Between(0, b.rank(x) - 1) : 0;
  Quantizer q = DrawQuantizer(b, RangeOf(codes), per_channel ? Shape{b.shape(x)[axis]} : Shape(),
                              real, codes);
  if (IsFloat(b.dtype(x))) AimAt(b, x, q);
  const bool has_zero_point = b.op().starts_with("mil.constexpr") || !b.OneIn(3);
  return {b.Constant(q.scales), has_zero_point ? b.Constant(q.zero_points) : Operand(),
          per_channel ? b.Spelled(axis, b.rank(x)) : Operand()};
}

void Quantize(Builder& b) {
  const Ref x = b.Self({kMilFloats, 0, 5, false});
  const DType codes = b.Pick(kBytes);
  const auto [scale, zero_point, axis] = Affine(b, x, b.dtype(x), codes);
  b.Emit({x, scale, zero_point, axis, MilName(codes)});
}

void Dequantize(Builder& b) {
  const Ref x = b.Self({kBytes, 0, 5, false});
  const auto [scale, zero_point, axis] = Affine(b, x, b.Pick(kMilFloats), b.dtype(x));
  b.Emit({x, scale, zero_point, axis});
}

Shape WeightShape(Builder& b) { return b.AnyShape(b.Between(1, 4)); }

Ref Weight(Builder& b, DTypes dtypes, const Shape& shape) {
  return b.Constant(b.Data(b.Pick(dtypes), shape));
}

// A number of blocks along each axis.
Shape BlocksOf(Builder& b, Shape shape) {
  for (int64_t& size : shape) {
    int64_t count = std::min(size, b.Pick<int64_t>({1, 1, 2, 3, 8}));
    while (size % count != 0) --count;
    size = count;
  }
  return shape;
}

// A mask, and how many of its elements are set.
std::pair<Ref, int64_t> Mask(Builder& b, const Shape& shape) {
  const Tensor mask = FillBetween(kU8, shape, 0, 1, b.Bits());
  mask.Set(0, 1);
  return {b.Constant(mask), std::ranges::count(mask.elements<uint8_t>(), 1)};
}

void AffineDequantize(Builder& b) {
  const Ref codes = Weight(b, kBytes, WeightShape(b));
  const auto [scale, zero_point, axis] = Affine(b, codes, b.Pick(kMilFloats), b.dtype(codes));
  b.Emit({codes, zero_point, scale, std::holds_alternative<int64_t>(axis) ? axis : 0});
}

void ShiftScale(Builder& b) {
  const Shape shape = WeightShape(b);
  const DType codes = b.Pick(kBytes);
  const DType real = b.Pick(kMilFloats);
  const Shape blocks = BlocksOf(b, shape);
  const Quantizer q = DrawQuantizer(b, RangeOf(codes), blocks, real, b.Flip() ? codes : real);
  const Ref scale = b.Constant(q.scales);
  const Operand offset = b.OneIn(3) ? Operand() : b.Constant(q.zero_points);
  if (b.op() == "mil.constexpr_blockwise_shift_scale") {
    b.Emit({b.Constant(b.Data(codes, shape)), scale, offset});
    return;
  }
  const auto [mask, count] = Mask(b, shape);
  b.Emit({mask, b.Constant(b.Data(codes, {count})), scale, offset}, 2);
}

void LookUp(Builder& b) {
  const Shape shape = WeightShape(b);
  const int64_t bits = b.Pick({1, 2, 4, 6});
  const int64_t entries = int64_t{1} << bits;
  const bool is_sparse = b.op() == "mil.constexpr_lut_to_sparse";
  if (!is_sparse && b.OneIn(3)) {  // Before ios18 the indices were packed into bytes.
    const Tensor packed =
        FillBetween(kU8, {(ElementCount(shape) * bits + 7) / 8}, 0, 255, b.Bits());
    b.Emit({b.Constant(packed), Weight(b, kMilFloats, {entries}), kNone, shape});
    return;
  }
  const int64_t length = b.Pick({1, 1, 2, 3});
  Shape table = BlocksOf(b, shape);
  table.insert(table.end(), {entries, length});
  const Ref lut = Weight(b, kMilFloats, table);
  const Operand axis = length > 1 ? b.Axis(std::ssize(shape)) : Operand();
  if (!is_sparse) {
    b.Emit({b.Constant(FillBetween(kU8, shape, 0, entries - 1, b.Bits())), lut, axis});
    return;
  }
  const auto [mask, count] = Mask(b, shape);
  b.Emit({mask, b.Constant(FillBetween(kU8, {count}, 0, entries - 1, b.Bits())), lut, axis}, 2);
}

void SparseToDense(Builder& b) {
  const auto [mask, count] = Mask(b, WeightShape(b));
  b.Emit({Weight(b, kMilFloats, {count}), mask});
}

void CastConstant(Builder& b) { b.Emit({b.Constant(b.Data(kF16, WeightShape(b))), "fp32"}); }

}  // namespace

OpTable MilQuantization() {
  using enum Role;
  return {
      {"mil.constexpr_affine_dequantize", "quantized_data zero_point scale axis", AffineDequantize},
      {"mil.constexpr_blockwise_shift_scale", "data scale offset?", ShiftScale},
      {"mil.constexpr_cast", "source_val output_dtype", CastConstant, kOther, 1},
      {"mil.constexpr_lut_to_dense", "indices lut vector_axis? shape?", LookUp},
      {"mil.constexpr_lut_to_sparse", "indices_mask indices_nonzero_data lut vector_axis?", LookUp,
       kOther, 1},
      {"mil.constexpr_sparse_blockwise_shift_scale", "data_mask nonzero_data scale offset?",
       ShiftScale, kOther, 1},
      {"mil.constexpr_sparse_to_dense", "nonzero_data mask shape?", SparseToDense, kOther, 1},
      {"mil.dequantize", "input scale zero_point? axis?", Dequantize, kDequantize, 5},
      {"mil.quantize", "input scale zero_point? axis? output_dtype", Quantize, kQuantize, 6},
  };
}

}  // namespace difftest::fuzz
