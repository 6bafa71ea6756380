// ATen's products, pools, normalizations and reductions.

#include <algorithm>

#include "fuzz/ops/quantizer.h"
#include "fuzz/ops/windows.h"

namespace difftest::fuzz {
namespace {

using namespace dtypes;

constexpr std::array kProductTypes = {kF32, kF32, kF32, kF32, kF32,  kF32,  kF32, kF32, kF32,
                                      kF32, kF16, kF16, kF16, kBF16, kBF16, kF64, kI32, kI64};

// One int may stand for two equal ones.
Ints Abbreviated(Builder& b, const Ints& pair) {
  return pair[0] == pair[1] && b.OneIn(4) ? Ints{pair[0]} : pair;
}

// Constant codes as one of PyTorch's quantized tensors.
Ref Quantized(Builder& b, Ref codes) {
  const Quantizer q = DrawQuantizer(b, RangeOf(b.dtype(codes)), {}, kF32, kI64);
  return b.Add("aten._make_per_tensor_quantized_tensor", {codes, q.scale(), q.zero_point()},
               b.dtype(codes), b.shape(codes));
}

Ref QuantizedWeights(Builder& b, const Shape& shape) {
  return Quantized(b, b.Parameter(b.Pick(kBytes), shape));
}

// A product of quantized tensors gives floats, or else the plain sums.
void MaybeGiveSums(Builder& b, Ref y) {
  if (b.Flip()) b.result()[y] = {.dtype = kI32, .declares_dtype = true};
}

void Convolution(Builder& b) {
  const bool on_codes = b.op() == "aten.convolution" && b.OneIn(8);
  const Ref x = b.Self({on_codes ? DTypes(kBytes) : kFloats, 4, 4, false, false, DrawImage(b, 2)});
  const Shape image = b.shape(x);
  const Sliding s = DrawSliding(b, {image[2], image[3]}, {});
  const Filter filter = DrawFilter(b, image, s.kernel);
  std::vector<Operand> operands = {
      on_codes ? Quantized(b, x) : x,
      on_codes ? QuantizedWeights(b, filter.shape) : WeightsFor(b, x, filter.shape, 0),
      on_codes || b.Flip() ? Operand() : b.Parameter(b.dtype(x), {filter.shape[0]}),
      Abbreviated(b, s.stride),
      Abbreviated(b, s.before),
      Abbreviated(b, s.dilation)};
  if (b.op() != "aten.conv2d") operands.insert(operands.end(), {false, Ints{0, 0}});
  operands.emplace_back(filter.groups);
  if (b.op() == "aten._convolution") operands.insert(operands.end(), {false, false, true, true});
  const Ref y = b.Emit(operands);
  if (on_codes) MaybeGiveSums(b, y);
}

Ref Left(Builder& b, DTypes dtypes, int64_t least_rank, int64_t most_rank) {
  const int64_t rank = std::clamp<int64_t>(b.Pick({1, 2, 2, 2, 3, 3, 4}), least_rank, most_rank);
  Shape shape = DrawMatrix(b, std::max<int64_t>(rank - 2, 0));
  if (rank == 1) shape.erase(shape.begin());
  return b.Self({dtypes, least_rank, most_rank, true, false, shape});
}

void MatrixProduct(Builder& b) {
  const int64_t rank = b.op() == "aten.bmm" ? 3 : 2;
  const bool on_codes = rank == 2 && b.OneIn(5);
  const Ref x = Left(b, on_codes ? DTypes(kBytes) : kProductTypes, rank, rank);
  Shape right = b.shape(x);
  // Square, so that a product with a transposed operand still fits.
  const int64_t columns = right.back() < 20 && b.OneIn(4) ? right.back() : DrawColumns(b, right);
  right[rank - 2] = std::exchange(right.back(), columns);
  if (on_codes) return MaybeGiveSums(b, b.Emit({Quantized(b, x), QuantizedWeights(b, right)}));
  b.Emit({x, b.Flip() ? b.Other(b.dtype(x), right) : WeightsFor(b, x, right, rank - 1)});
}

void MatMul(Builder& b) {
  const Ref x = Left(b, kProductTypes, 1, 4);
  const Shape right = DrawRight(b, b.shape(x));
  b.Emit(
      {x, b.Flip() ? b.Other(b.dtype(x), right) : WeightsFor(b, x, right, std::ssize(right) - 1)});
}

void Linear(Builder& b) {
  const Ref x = Left(b, kFloats, 1, 4);
  const int64_t columns = DrawColumns(b, b.shape(x));
  b.Emit({x, WeightsFor(b, x, {columns, b.shape(x).back()}, 0),
          b.Flip() ? Operand() : b.Parameter(b.dtype(x), {columns})});
}

void AddMatMul(Builder& b) {
  const Ref x = Left(b, kFloats, 2, 2);
  const Shape left = b.shape(x);
  const int64_t columns = DrawColumns(b, left);
  const Ref addend = b.Parameter(b.dtype(x), b.Partner({left[0], columns}, false));
  const auto factor = [&] { return b.OneIn(3) ? b.Number(kF32) : Operand(1); };
  b.Emit({addend, x, WeightsFor(b, x, {left[1], columns}, 1), factor(), factor()});
}

Ref Image(Builder& b, DTypes dtypes) {
  Shape shape = DrawImage(b, 2);
  if (b.OneIn(5)) shape.erase(shape.begin());
  return b.Self({dtypes, 3, 4, false, false, shape});
}

Generator Pool(bool is_max) {
  return [is_max](Builder& b) {
    const Ref x = Image(b, is_max ? DTypes(kNumbers) : kFloats);
    const Shape image = b.shape(x);
    const Sliding s =
        DrawSliding(b, {image.end() - 2, image.end()}, {.dilates = is_max, .is_pool = true});
    std::vector<Operand> operands = {x, Abbreviated(b, s.kernel),
                                     b.OneIn(6) ? Ints() : Abbreviated(b, s.stride),
                                     Abbreviated(b, s.before)};
    if (is_max) {
      operands.insert(operands.end(), {Abbreviated(b, s.dilation), b.Flip()});
    } else {
      operands.insert(operands.end(),
                      {b.Flip(), b.Flip(), b.OneIn(4) ? Operand(b.Pick({1, 3, 7, -2})) : kNone});
    }
    b.Emit(operands);
  };
}

void AdaptivePool(Builder& b) {
  b.Emit({Image(b, kFloats), b.OneIn(4) ? Ints{1, 1} : Ints{b.Size(9), b.Size(9)}});
}

void BatchNorm(Builder& b) {
  const Ref x = b.Self({kFloats, 2, 5, false});
  const DType dtype = IsHalf(b.dtype(x)) && b.OneIn(3) ? kF32 : b.dtype(x);
  const Shape channels = {b.shape(x)[1]};
  const auto affine = [&] { return b.OneIn(4) ? Operand() : b.Parameter(dtype, channels); };
  std::vector<Operand> operands = {x, affine(), affine(), b.Parameter(dtype, channels),
                                   b.Parameter(dtype, channels, true)};
  const bool is_functional = b.op() != "aten.batch_norm";
  if (!is_functional) operands.emplace_back(false);
  operands.insert(operands.end(), {0.1, b.Pick({1e-5, 1e-5, 1e-3, 0.1})});
  if (!is_functional) operands.emplace_back(false);
  b.Emit(operands, is_functional ? 3 : 1);
}

void Softmax(Builder& b) {
  const Ref x = b.Self({kFloats, 1});
  const int64_t axis = b.Axis(b.rank(x));
  if (b.op() == "aten._softmax") {
    b.Emit({x, axis, false});
  } else {
    b.Emit({x, axis, b.OneIn(4) ? Operand(ScalarTypeCode(b.Pick(kFloats))) : kNone});
  }
}

// Now and then a million terms: a narrow accumulator or one dropped term shows only there.
Ref Terms(Builder& b, DTypes dtypes, int64_t least_rank, bool may_be_empty) {
  const bool is_longest = b.budget() > 100'000 && b.OneIn(3);
  Need need = {dtypes, least_rank, 5, may_be_empty};
  if (b.result().kind == Kind::kOp && b.OneIn(8)) need.shape = {b.Between(16'000, 40'000)};
  if (is_longest) need.shape = {1 << 20};
  if (need.shape.empty() && b.budget() < 1000 && b.OneIn(4)) need.shape = Shape(2, b.Between(2, 5));
  return b.Self(need);
}

Generator Reduce(DTypes dtypes, bool along_axes) {
  return [=](Builder& b) {
    const Ref x = Terms(b, dtypes, along_axes ? 1 : 0, b.op().starts_with("aten.sum"));
    const Operand dtype =
        b.OneIn(5)
            ? Operand(ScalarTypeCode(b.Pick(IsFloat(b.dtype(x)) ? DTypes(kFloats) : kNumbers)))
            : kNone;
    if (along_axes) {
      b.Emit({x, b.OneIn(10) ? Operand() : b.Axes(b.rank(x)), b.Flip(), dtype});
    } else {
      b.Emit({x, dtype});
    }
  };
}

void Largest(Builder& b) {
  const Ref x = Terms(b, kNumbersAndBool, 1, false);
  b.Emit({x, b.OneIn(10) ? Ints() : b.Axes(b.rank(x)), b.Flip()});
}

}  // namespace

OpTable AtenLayers() {
  using enum Role;
  const std::string window = "input weight bias? stride=1 padding=0 dilation=1";
  const std::string general = window + " transposed=0 output_padding=0 groups=1";
  const std::string statistics = "input weight? bias? running_mean running_var";
  return {
      {"aten._adaptive_avg_pool2d", "self output_size", AdaptivePool, kReduction},
      {"aten._convolution", general + " benchmark deterministic cudnn_enabled allow_tf32",
       Convolution, kProduct},
      {"aten._native_batch_norm_legit_no_training", statistics + " momentum eps=1e-5", BatchNorm,
       kEpilogue, 6},
      {"aten._softmax", "self dim=-1 half_to_float=0", Softmax, kReduction, 4},
      {"aten.adaptive_avg_pool2d", "self output_size", AdaptivePool, kReduction, 4},
      {"aten.addmm", "self mat1 mat2 beta=1 alpha=1", AddMatMul, kProduct, 6},
      {"aten.amax", "self dim keepdim=0", Largest, kReduction, 6},
      {"aten.avg_pool2d",
       "self kernel_size stride=1 padding=0 ceil_mode=0 count_include_pad=1 divisor_override?",
       Pool(false), kReduction, 10},
      {"aten.batch_norm", statistics + " training=0 momentum eps=1e-5 cudnn_enabled", BatchNorm,
       kEpilogue, 6},
      {"aten.bmm", "self mat2", MatrixProduct, kProduct, 5},
      {"aten.conv2d", window + " groups=1", Convolution, kProduct, 8},
      {"aten.convolution", general, Convolution, kProduct, 16},
      {"aten.linear", "input weight bias?", Linear, kProduct, 8},
      {"aten.matmul", "self other", MatMul, kProduct, 7},
      {"aten.max_pool2d", "self kernel_size stride=1 padding=0 dilation=1 ceil_mode=0", Pool(true),
       kReduction, 10},
      {"aten.mean", "self dtype?", Reduce(kFloats, false), kReduction},
      {"aten.mean.dim", "self dim? keepdim=0 dtype?", Reduce(kFloats, true), kReduction, 6},
      {"aten.mm", "self mat2", MatrixProduct, kProduct, 9},
      {"aten.softmax.int", "self dim=-1 dtype?", Softmax, kReduction, 4},
      {"aten.sum", "self dtype?", Reduce(kNumbersAndBool, false), kReduction, 6},
      {"aten.sum.dim_IntList", "self dim? keepdim=0 dtype?", Reduce(kNumbersAndBool, true),
       kReduction, 8},
  };
}

}  // namespace difftest::fuzz
