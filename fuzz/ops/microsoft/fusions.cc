// What ONNX Runtime's optimizers fuse: activations, norms, and products with what follows them.

#include <algorithm>

#include "fuzz/ops/microsoft/common.h"

namespace difftest::fuzz {
namespace {

void GeluWithBias(Builder& b) {
  const Ref x = b.Self({kOnlyF32, 1, 4, false});
  const bool has_bias = b.op().ends_with("BiasGelu") || b.Flip();
  b.Emit({x, has_bias ? Operand(b.Parameter(b.dtype(x), {b.shape(x).back()})) : kNone});
}

void SkipNorm(Builder& b) {
  const Ref x = b.Self({kMostlyF32, 3, 3, false});
  const DType dtype = b.dtype(x);
  Shape skip = b.shape(x);
  if (b.OneIn(5)) skip[0] = 1;
  const Shape row = {skip[2]};
  std::vector<Operand> operands = {x, b.Other(dtype, skip), b.Parameter(dtype, row),
                                   MaybeParameter(b, dtype, row)};
  if (b.op().ends_with("SkipLayerNormalization")) operands.push_back(MaybeParameter(b, dtype, row));
  operands.push_back(b.Maybe(1e-5));
  b.Emit(operands, b.OneIn(4) ? 4 : 1);
}

void SimplifiedNorm(Builder& b) {
  const Ref x = b.Self({kMostlyF32, 1, 4, false});
  const Shape shape = b.shape(x);
  const int64_t axis = b.OneIn(3) ? b.Between(0, b.rank(x) - 1) : b.rank(x) - 1;
  b.Emit({x, b.Parameter(b.dtype(x), {shape.begin() + axis, shape.end()}),
          b.Spelled(axis, b.rank(x)), b.Maybe(1e-3)});
}

void EmbedNorm(Builder& b) {
  const Shape ids = {b.Between(1, 3), b.Size(6)};
  const int64_t width = b.Size(40);
  const auto wholes = [&](int64_t count) {
    return b.Input(DrawWholes(b, DType::kI32, ids, 0, count - 1));
  };
  const auto table = [&](const Shape& shape) { return b.Parameter(DType::kF32, shape); };
  const bool has_segments = b.Flip();
  const Tensor mask(DType::kI32, ids);
  const int64_t length = b.Between(1, ids[1]);
  for (int64_t i = 0; i < mask.size(); ++i) mask.Set(i, i % ids[1] < length ? 1 : 0);
  b.Emit({wholes(11), has_segments ? Operand(wholes(2)) : kNone, table({11, width}),
          table({ids[1] + 2, width}), has_segments ? Operand(table({2, width})) : kNone,
          table({width}), table({width}), b.Input(mask),
          b.Flip() ? kNone : Operand(wholes(ids[1] + 2)), b.Maybe(1e-5)},
         b.Between(2, 3));
}

void FusedMatMul(Builder& b) {
  const Ref x = b.Self({kOnlyF32, 2, 4, false, false, DrawMatrix(b, b.Between(0, 2))});
  const bool moves_batch = b.rank(x) > 2 && b.OneIn(4);
  const bool flips_first = b.OneIn(3);
  const bool flips_second = b.OneIn(3);
  Shape left = b.shape(x);
  if (moves_batch) std::rotate(left.begin(), left.begin() + 1, left.end() - 1);
  if (flips_first) std::swap(left.end()[-2], left.back());
  Shape right = moves_batch || b.Flip() ? left : Shape(2);
  right.end()[flips_second ? -1 : -2] = left.back();
  // A long axis of the batch may have become the rows.
  const int64_t rows = std::max<int64_t>(ElementCount({left.begin(), left.end() - 1}), 1);
  right.end()[flips_second ? -2 : -1] =
      std::min(DrawColumns(b, left), moves_batch ? kModestLayer * 16 / rows + 1 : INT64_MAX);
  b.Emit({x, b.Parameter(b.dtype(x), right), b.Pick({1.0, 0.125, -3.0}), flips_first, flips_second,
          moves_batch});
}

std::pair<std::string, Reals> DrawActivation(Builder& b) {
  return b.Pick<std::pair<std::string, Reals>>({{"Relu", {}},
                                                {"Tanh", {}},
                                                {"Sigmoid", {}},
                                                {"LeakyRelu", {0.125}},
                                                {"HardSigmoid", {0.25, 0.5}}});
}

void FusedGemm(Builder& b) {
  const Ref x = b.Self({kOnlyF32, 2, 2, false, false, DrawMatrix(b, 0)});
  const int64_t columns = DrawColumns(b, b.shape(x));
  const auto [name, parameters] = DrawActivation(b);
  std::vector<Operand> numbers(parameters.begin(), parameters.end());
  numbers.resize(2, kNone);
  b.Emit({x, b.Parameter(b.dtype(x), {columns, b.shape(x)[1]}),
          MaybeParameter(b, b.dtype(x), {columns}), true, b.Pick({1.0, 0.5}), name, numbers[0],
          numbers[1]});
}

void FusedConv(Builder& b) {
  const Ref x = b.Self({kOnlyF32, 4, 4, false, false, DrawImage(b, 2)});
  const Shape image = b.shape(x);
  const Sliding s = DrawSliding(b, {image[2], image[3]}, {});
  const Filter filter = DrawFilter(b, image, s.kernel);
  Shape result = {image[0], filter.shape[0]};
  for (size_t i = 0; i < 2; ++i)
    result.push_back(
        (image[2 + i] + 2 * s.before[i] - s.dilation[i] * (s.kernel[i] - 1) - 1) / s.stride[i] + 1);
  const auto [name, numbers] =
      b.OneIn(5) ? std::pair<std::string, Reals>("Clip", {0, 6}) : DrawActivation(b);
  b.Emit({x, b.Parameter(b.dtype(x), filter.shape), MaybeParameter(b, b.dtype(x), {result[1]}),
          b.OneIn(3) ? Operand(b.Other(b.dtype(x), result)) : kNone, filter.groups, s.stride,
          s.dilation, Ints{s.before[0], s.before[1], s.after[0], s.after[1]}, name,
          numbers.empty() ? kNone : Operand(numbers)});
}

}  // namespace

OpTable MicrosoftFusions() {
  using enum Role;
  OpTable rows = WithPrefix(
      kMicrosoftPrefix,
      {{"BiasGelu", "X bias", GeluWithBias, kEpilogue, 1},
       {"EmbedLayerNormalization",
        "input_ids segment_ids word_embedding position_embedding segment_embedding gamma beta mask "
        "position_ids? epsilon?",
        EmbedNorm, kOther, 1},
       {"FastGelu", "X bias?", GeluWithBias, kEpilogue, 1},
       {"FusedConv", "X W B? Z? group=1 strides=1 dilations=1 pads=0 activation activation_params",
        FusedConv, kProduct, 1},
       {"FusedGemm", "A B C? transB alpha=1 activation activation_alpha activation_beta", FusedGemm,
        kProduct, 1},
       {"FusedMatMul", "A B alpha=1 transA=0 transB=0 transBatchA=0", FusedMatMul, kProduct, 1},
       {"Gelu", "X", [](Builder& b) { b.Emit({b.Self({kOnlyF32})}); }, kEpilogue, 1},
       {"QuickGelu", "X alpha?", [](Builder& b) { b.Emit({b.Self({kOnlyF32}), b.Maybe(1.0)}); },
        kEpilogue, 1},
       {"SkipLayerNormalization", "input skip gamma beta? bias? epsilon?", SkipNorm, kReduction, 1},
       {"SkipSimplifiedLayerNormalization", "input skip gamma bias? epsilon?", SkipNorm, kReduction,
        1}});
  rows.push_back({"onnx.SimplifiedLayerNormalization", "X scale axis=-1 epsilon?", SimplifiedNorm,
                  kReduction, 1});
  return rows;
}

}  // namespace difftest::fuzz
