#include <cmath>

#include "fuzz/builder.h"

namespace difftest::fuzz {
namespace {

using namespace dtypes;

enum class Scaling : uint8_t { kTensor, kRow, kBlocks, kMxFp8, kMxFp4, kNvFp4 };

int64_t BlocksIn(int64_t size, int64_t block) { return (size + block - 1) / block; }

Ref Scales(Builder& b, DType dtype, const Shape& shape) {
  const Tensor scales(dtype, shape);
  for (int64_t i = 0; i < scales.size(); ++i) scales.Set(i, std::exp2(6 * b.Uniform() - 4));
  return b.Flip() ? b.Input(scales) : b.Constant(scales);
}

// Of the first factor, or of the transposed second.
Ref ScalesOf(Builder& b, Scaling scaling, int64_t rows, int64_t depth, bool is_second) {
  if (scaling == Scaling::kTensor) return Scales(b, kF32, b.Flip() ? Shape() : Shape{1});
  if (scaling >= Scaling::kMxFp8) {
    const bool is_mx = scaling != Scaling::kNvFp4;
    const int64_t tiles = BlocksIn(rows, 128) * BlocksIn(depth, is_mx ? 128 : 64);
    return Scales(b, is_mx ? kF8E8M0 : kF8E4M3Fn, {512 * tiles});
  }
  const bool has_blocks = scaling == Scaling::kBlocks;
  const int64_t down = has_blocks && is_second && b.Flip() ? BlocksIn(rows, 128) : rows;
  const int64_t across = has_blocks ? BlocksIn(depth, 128) : 1;
  return Scales(b, kF32, is_second ? Shape{across, down} : Shape{down, across});
}

void ScaledProduct(Builder& b) {
  using enum Scaling;
  const Scaling scaling = b.Pick({kTensor, kRow, kBlocks, kMxFp8, kMxFp4, kNvFp4});
  const int64_t packing = scaling >= kMxFp4 ? 2 : 1;
  const int64_t depth = scaling <= kRow ? b.Size(200) : 32 * b.Between(1, 12);
  const int64_t rows = b.Size(b.OneIn(6) ? 160 : 40);
  const int64_t columns = b.Size(b.OneIn(6) ? 160 : 40);
  const auto codes = [&](const Shape& shape) {
    return packing == 2 ? FillBetween(kU8, shape, 0, 255, b.Bits())
                        : b.Data(b.Pick(kFloat8s), shape);
  };
  const Ref x = b.Input(codes({rows, depth / packing}));
  const Tensor weights = codes({depth / packing, columns});
  const DType dtype = b.Pick({kF32, kF32, kBF16, kF16, kF8E4M3Fn});
  b.Emit(
      {x, b.Flip() ? b.Input(weights) : b.Constant(weights),
       ScalesOf(b, scaling, rows, depth, false), ScalesOf(b, scaling, columns, depth, true),
       b.OneIn(3) ? Operand(b.Constant(b.Data(IsFloat8(dtype) ? kBF16 : dtype, {columns}))) : kNone,
       kNone, ScalarTypeCode(dtype)});
}

}  // namespace

OpTable AtenScaledProducts() {
  return {{"aten._scaled_mm", "self mat2 scale_a scale_b bias? scale_result? out_dtype",
           ScaledProduct, Role::kAlone, 8}};
}

}  // namespace difftest::fuzz
