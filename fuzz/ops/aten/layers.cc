// ATen's products, batch norm, softmax and sums.

#include <algorithm>
#include <tuple>
#include <utility>

#include "fuzz/ops/quantizer.h"
#include "fuzz/ops/windows.h"

namespace difftest::fuzz {
namespace {

using namespace dtypes;

constexpr std::array kProductTypes = {kF32, kF32, kF32, kF32, kF32,  kF32,  kF32, kF32, kF32,
                                      kF32, kF16, kF16, kF16, kBF16, kBF16, kF64, kI32, kI64};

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

// The name says how many sides there are, unless it is that of the general op.
void Convolution(Builder& b) {
  const bool is_general = b.op().ends_with("convolution");
  const bool on_codes = b.op() == "aten.convolution" && b.OneIn(8);
  const bool is_unusual = is_general && !on_codes && b.OneIn(4);
  const int64_t general_sides = is_unusual ? b.Between(1, 3) : 2;
  const int64_t sides = is_general ? general_sides : b.op()[b.op().find_first_of("123")] - '0';
  const bool is_transposed =
      is_general ? is_unusual && (sides == 2 || b.Flip()) : b.op().starts_with("aten.conv_");
  const bool has_batch = is_general || !b.OneIn(12);
  Shape image = DrawImage(b, sides);
  const int64_t rank = sides + (has_batch ? 2 : 1);
  const Ref x = b.Self({on_codes ? DTypes(kBytes) : kFloats,
                        rank,
                        rank,
                        false,
                        false,
                        {image.end() - rank, image.end()}});
  std::ranges::copy(b.shape(x), image.end() - rank);

  Sliding s = DrawSliding(b, {image.begin() + 2, image.end()}, {});
  Filter filter = DrawFilter(b, image, s.kernel);
  Ints extra(sides);
  for (int64_t i = 0; is_transposed && i < sides; ++i) {
    s.stride[i] = std::min<int64_t>(s.stride[i], sides > 2 || b.is_layer() ? 2 : 3);
    s.before[i] = std::min(s.before[i], (s.kernel[i] - 1) * s.dilation[i] / 2);
    extra[i] = b.Between(0, s.stride[i] - 1);
  }
  const int64_t channels = filter.shape[0];
  if (is_transposed)
    std::tie(filter.shape[0], filter.shape[1]) = std::pair(image[1], channels / filter.groups);
  std::vector<Operand> operands = {
      on_codes ? Quantized(b, x) : x,
      on_codes ? QuantizedWeights(b, filter.shape) : WeightsFor(b, x, filter.shape, 0),
      on_codes || b.Flip() ? Operand() : b.Parameter(b.dtype(x), {channels}),
      Abbreviated(b, s.stride),
      Abbreviated(b, s.before),
      Abbreviated(b, s.dilation)};
  if (b.op().ends_with(".padding")) {
    const bool is_same = std::ranges::max(s.before) > 0;
    operands[4] = is_same ? "same" : "valid";
    if (is_same) operands[3] = Ints(sides, 1);
  }
  if (is_general) operands.insert(operands.end(), {is_transposed, extra});
  operands.emplace_back(filter.groups);
  if (is_transposed && !is_general) operands.push_back(std::exchange(operands[5], extra));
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

bool IsTooMuchForCodes(const std::optional<Layer>& layer) {
  return layer && layer->work() > kMostWorkInAnyDType;
}

void MatrixProduct(Builder& b) {
  const int64_t rank = b.op() == "aten.bmm" ? 3 : 2;
  const bool on_codes = rank == 2 && b.OneIn(5) && !IsTooMuchForCodes(MaybeProductOfLayer(b));
  const Ref x = Left(b, on_codes ? DTypes(kBytes) : kProductTypes, rank, rank);
  Shape right = b.shape(x);
  // Square, so that a product with a transposed operand still fits.
  const int64_t columns =
      right.back() < 20 && !b.is_layer() && b.OneIn(4) ? right.back() : DrawColumns(b, right);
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
  const int64_t rank = b.op() == "aten.baddbmm" ? 3 : 2;
  const Ref x = Left(b, kFloats, rank, rank);
  Shape result = b.shape(x);
  Shape right = result;
  result.back() = DrawColumns(b, result);
  right[rank - 2] = std::exchange(right.back(), result.back());
  const Ref addend = b.Parameter(b.dtype(x), b.Partner(result, false));
  const auto factor = [&] { return b.OneIn(3) ? b.Number(kF32) : Operand(1); };
  b.Emit({addend, x, WeightsFor(b, x, right, rank - 1), factor(), factor()});
}

void WithVector(Builder& b) {
  const int64_t rank = b.op() == "aten.mv" ? 2 : 1;
  const Ref x = Left(b, kProductTypes, rank, rank);
  b.Emit({x, b.Other(b.dtype(x), {b.op() == "aten.outer" ? b.Size(9) : b.shape(x).back()})});
}

void EinsumOfLayer(Builder& b) {
  const Ref x = Left(b, kFloats, 3, 3);
  const Shape left = b.shape(x);
  b.Emit({b.Pick<std::string>({"bik,jk->bij", "bik,jk->jbi", "...k,jk"}),
          Refs{x, b.Parameter(b.dtype(x), {DrawColumns(b, left), left[2]})}});
}

char Letter(int64_t label) { return std::string_view("qbZdKfghijlm").at(label); }

// Some of the labels that the operands use, in any order.
std::string OutputOf(Builder& b, const std::string& operands, int64_t labels, bool has_dots) {
  std::string output;
  for (const int64_t label : b.Permutation(labels)) {
    const std::string term = has_dots && label == 0 ? "..." : std::string(1, Letter(label));
    if (operands.find(term) != std::string::npos && !b.OneIn(3)) output += term;
  }
  return output;
}

// Each further operand has some of the labels so far, and some new ones.
void Einsum(Builder& b) {
  if (b.result().kind == CaseKind::kOp && MaybeProductOfLayer(b)) return EinsumOfLayer(b);
  const Ref x = b.Self({kProductTypes, 1, 4, false, false, b.Sizes(b.Between(1, 4), 9)});
  Shape sizes = b.shape(x);          // By label.
  const bool has_dots = b.OneIn(5);  // They stand for the first label.
  std::string equation = has_dots ? "..." : "";
  for (int64_t label = has_dots ? 1 : 0; label < b.rank(x); ++label) equation += Letter(label);
  Refs operands = {x};
  // LibTorch widens an i32 operand that it sums alone, and then cannot multiply it by the other.
  const bool shares_all = b.dtype(x) == kI32;
  for (auto more = b.Weighted<int64_t>({{1, 0}, {5, 1}, {2, 2}}); more > 0; --more) {
    equation += ',';
    Shape shape;
    if (!shares_all && b.Flip()) sizes.push_back(b.Size(5));
    for (const int64_t label : b.Permutation(std::ssize(sizes))) {
      if (!shares_all && (shape.size() > 3 || b.OneIn(4))) continue;
      const bool is_dots = has_dots && label == 0;
      for (int64_t uses = !is_dots && sizes[label] < 6 && b.OneIn(10) ? 2 : 1; uses > 0; --uses) {
        equation += is_dots ? "..." : std::string(1, Letter(label));
        shape.push_back(sizes[label]);
      }
    }
    operands.push_back(b.Other(b.dtype(x), shape));
  }
  if (!b.OneIn(5)) equation += "->" + OutputOf(b, equation, std::ssize(sizes), has_dots);
  b.Emit({equation, operands});
}

void BatchNorm(Builder& b) {
  const Ref x = b.Self({kFloats, 2, 5, false});
  const DType dtype = IsHalf(b.dtype(x)) && b.OneIn(3) ? kF32 : b.dtype(x);
  const Shape channels = {b.shape(x)[1]};
  const auto affine = [&] { return b.OneIn(4) ? Operand() : b.Parameter(dtype, channels); };
  std::vector<Operand> operands = {x, affine(), affine(), b.Parameter(dtype, channels),
                                   b.Parameter(dtype, channels, true)};
  const bool is_functional = b.op() != "aten.batch_norm";
  if (!b.op().ends_with("no_training")) operands.emplace_back(false);
  operands.insert(operands.end(), {0.1, b.Pick({1e-5, 1e-5, 1e-3, 0.1})});
  if (!is_functional) operands.emplace_back(false);
  b.Emit(operands, is_functional ? 3 : 1);
}

void Softmax(Builder& b) {
  const Ref x = b.Self({kFloats, 1});
  const int64_t axis = b.Axis(b.rank(x));
  if (b.op() == "aten._softmax" || b.op() == "aten._log_softmax") {
    b.Emit({x, axis, false});
  } else {
    b.Emit({x, axis, b.OneIn(4) ? Operand(ScalarTypeCode(b.Pick(kFloats))) : kNone});
  }
}

// Now and then a million terms: a narrow accumulator or one dropped term shows only there.
Ref Terms(Builder& b, DTypes dtypes, int64_t least_rank, bool may_be_empty) {
  const bool is_longest = b.budget() > 100'000 && b.OneIn(3);
  Need need = {dtypes, least_rank, 5, may_be_empty};
  if (b.result().kind == CaseKind::kOp && b.OneIn(8)) need.shape = {b.Between(16'000, 40'000)};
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
  OpTable ops = WithFreeStrides({
      {"aten._log_softmax", "self dim=-1 half_to_float=0", Softmax, kReduction},
      {"aten._native_batch_norm_legit", statistics + " training=0 momentum eps=1e-5", BatchNorm,
       kAlone, 1},
      {"aten._safe_softmax", "self dim=-1 dtype?", Softmax, kReduction, 1},
      {"aten.amin", "self dim keepdim=0", Largest, kReduction},
      {"aten.baddbmm", "self batch1 batch2 beta=1 alpha=1", AddMatMul, kProduct},
      {"aten.conv1d", window + " groups=1", Convolution, kProduct},
      {"aten.conv3d", window + " groups=1", Convolution, kProduct},
      {"aten.dot", "self tensor", WithVector, kProduct, 1},
      {"aten.einsum", "equation tensors path?", Einsum, kProduct, 5},
      {"aten.log_softmax.int", "self dim=-1 dtype?", Softmax, kReduction},
      {"aten.mv", "self vec", WithVector, kProduct, 1},
      {"aten.native_batch_norm", statistics + " training=0 momentum eps=1e-5", BatchNorm, kEpilogue,
       1},
      {"aten.outer", "self vec2", WithVector, kOther, 1},
  });
  for (const std::string sides : {"1d", "2d", "3d"}) {
    ops.push_back({"aten.conv" + sides + ".padding",
                   "input weight bias? stride=1 padding dilation=1 groups=1", Convolution, kProduct,
                   1, false});
    ops.push_back({"aten.conv_transpose" + sides + (sides == "1d" ? "" : ".input"),
                   "input weight bias? stride=1 padding=0 output_padding=0 groups=1 dilation=1",
                   Convolution, kProduct, 2, false});
  }
  ops.insert(
      ops.end(),
      {
          {"aten._convolution", general + " benchmark deterministic cudnn_enabled allow_tf32",
           Convolution, kProduct},
          {"aten._native_batch_norm_legit_no_training", statistics + " momentum eps=1e-5",
           BatchNorm, kEpilogue, 6},
          {"aten._softmax", "self dim=-1 half_to_float=0", Softmax, kReduction, 4},
          {"aten.addmm", "self mat1 mat2 beta=1 alpha=1", AddMatMul, kProduct, 6},
          {"aten.amax", "self dim keepdim=0", Largest, kReduction, 6},
          {"aten.batch_norm", statistics + " training=0 momentum eps=1e-5 cudnn_enabled", BatchNorm,
           kEpilogue, 6},
          {"aten.bmm", "self mat2", MatrixProduct, kProduct, 5},
          {"aten.conv2d", window + " groups=1", Convolution, kProduct, 8},
          {"aten.convolution", general, Convolution, kProduct, 16},
          {"aten.linear", "input weight bias?", Linear, kProduct, 8},
          {"aten.matmul", "self other", MatMul, kProduct, 7},
          {"aten.mean", "self dtype?", Reduce(kFloats, false), kReduction},
          {"aten.mean.dim", "self dim? keepdim=0 dtype?", Reduce(kFloats, true), kReduction, 6},
          {"aten.mm", "self mat2", MatrixProduct, kProduct, 9},
          {"aten.softmax.int", "self dim=-1 dtype?", Softmax, kReduction, 4},
          {"aten.sum", "self dtype?", Reduce(kNumbersAndBool, false), kReduction, 6},
          {"aten.sum.dim_IntList", "self dim? keepdim=0 dtype?", Reduce(kNumbersAndBool, true),
           kReduction, 8},
      });
  return ops;
}

}  // namespace difftest::fuzz
