// Affine quantization, in each of PyTorch's three forms: the quantized_decomposed ops on plain
// integer tensors, fake quantization, and tensors of qint8 and the like.

#include "subject/blocks/elementwise.h"
#include "subject/blocks/movement.h"
#include "subject/blocks/products.h"
#include "subject/lowering/registry.h"
#include "subject/ops/convolution.h"
#include "subject/passes/evaluate.h"

namespace difftest::subject {
namespace {

// Operands 1 and 2 are the scale and the zero point. These forms differ in what follows them.
enum class Grain : uint8_t { kTensor, kChannel, kGroup };

View Parameter(const Call& call, size_t i, Grain grain) {
  Graph& graph = call.graph();
  if (!call.Has(i)) return graph.Scalar(DType::kI64, 0);
  if (call[i].IsNumber()) return call.ReadAs(i, DType::kF64);
  const View x = call.Read(i);
  const Shape& shape = call.Self().shape();
  if (grain == Grain::kTensor) return graph.Reshape(x, {});
  if (grain == Grain::kChannel)
    return AlongAxis(graph, x, call.Axis(3, shape.size()), shape.size());

  // A group is a run of the last axis. One longer than the axis covers it.
  Require(!shape.empty() && call.Int(6, 0) > 0, "it needs an axis, and a group size above 0");
  Shape groups = shape;
  groups.back() = DivideUp(shape.back(), std::min(call.Int(6, 0), INT64_MAX / 2));
  return Stretch(graph, graph.Reshape(x, groups), shape);
}

Affine AffineOf(const Call& call, Grain grain) {
  return {Parameter(call, 1, grain), Parameter(call, 2, grain)};
}

// Where quant_min stands; quant_max and the dtype follow it.
size_t RangeOperand(Grain grain) { return grain == Grain::kChannel ? 4 : 3; }

Range RangeAt(const Call& call, size_t i) {
  const auto limit = [&](size_t operand) {
    const std::optional<double> value =
        EvaluateScalar(call.graph(), call.ReadAs(operand, DType::kF64));
    if (!value) throw UnsupportedError("the engine needs constant limits for codes");
    return *value;
  };
  return {limit(i), limit(i + 1)};
}

// PyTorch multiplies by the reciprocal, which it takes in the scale's own precision.
View QuantizeSelf(const Call& call, const Affine& affine, Range range, DType dtype) {
  Graph& graph = call.graph();
  return Quantize(graph, call.Read(0),
                  Apply(graph, "reciprocal", {affine.scale}, ComputeType(affine.scale.dtype)),
                  affine.zero_point, range, dtype);
}

Lowering ToCodes(Grain grain) {
  return [grain](const Call& call) {
    const size_t i = RangeOperand(grain);
    return call.LikeSelf(QuantizeSelf(call, AffineOf(call, grain), RangeAt(call, i),
                                      call.DTypeOr(i + 2, DType::kI8)));
  };
}

// Unlike the others, this adds the zero point before it rounds.
Traced GroupsToCodes(const Call& call) {
  Graph& graph = call.graph();
  const auto [scale, zero_point] = AffineOf(call, Grain::kGroup);
  const View scaled =
      graph.Map("mul", {call.Read(0), Apply(graph, "reciprocal", {scale}, DType::kF32)});
  return TracedTensor(Quantize(graph, graph.Map("add", {scaled, zero_point}),
                               graph.Scalar(DType::kF32, 1), graph.Scalar(DType::kF32, 0),
                               RangeAt(call, 3), call.DTypeOr(5, DType::kI8)));
}

Lowering FromCodes(Grain grain) {
  return [grain](const Call& call) {
    const DType dtype = call.DTypeOr(grain == Grain::kTensor ? 6 : 7, call.default_float());
    return call.LikeSelf(Dequantize(call.graph(), call.Read(0), AffineOf(call, grain), dtype));
  };
}

Lowering Fake(Grain grain) {
  return [grain](const Call& call) {
    const Affine affine = AffineOf(call, grain);
    const DType dtype = call.Self().dtype();
    const View codes =
        QuantizeSelf(call, affine, RangeAt(call, RangeOperand(grain)), ComputeType(dtype));
    return call.LikeSelf(Dequantize(call.graph(), codes, affine, dtype));
  };
}

// The second result says which elements were not clamped.
Lowering FakeWithMask(Grain grain) {
  return [grain](const Call& call) {
    Graph& graph = call.graph();
    const Range range = RangeAt(call, RangeOperand(grain));
    const View codes = QuantizeSelf(call, AffineOf(call, grain),
                                    {range.lowest - 1, range.highest + 1}, DType::kF64);
    const View clamped = graph.Map("clamp", {codes, graph.Scalar(DType::kF64, range.lowest),
                                             graph.Scalar(DType::kF64, range.highest)});
    return Traced::List(
        {Fake(grain)(call), call.LikeSelf(Apply(graph, "eq", {codes, clamped}, DType::kF64))});
  };
}

Lowering ToQuantizedTensor(Grain grain) {
  return [grain](const Call& call) {
    constexpr int64_t kQInt8 = 12;
    constexpr std::array kCodeTypes = {DType::kI8, DType::kU8, DType::kI32};
    const int64_t type = call.Int(RangeOperand(grain), 0) - kQInt8;
    if (type < 0 || type >= std::ssize(kCodeTypes))
      throw UnsupportedError("the engine has qint8, quint8 and qint32 only");
    const Affine affine = AffineOf(call, grain);
    return TracedTensor(
               QuantizeSelf(call, affine, RangeOf(kCodeTypes.at(type)), kCodeTypes.at(type)))
        .WithAffine(affine);
  };
}

Lowering AsQuantizedTensor(Grain grain) {
  return [grain](const Call& call) { return call.Self().WithAffine(AffineOf(call, grain)); };
}

// An operand as floats, whether or not it is quantized.
View ReadReal(const Call& call, size_t i) {
  const std::optional<Affine>& affine = call[i].As<TracedTensor>().affine();
  return affine ? Dequantize(call.graph(), call.Read(i), *affine, call.default_float())
                : call.Read(i);
}

// torch-mlir's products of quantized tensors give floats, or else the plain sums in i32.
bool GivesSums(const Call& call) { return call.declared_dtype() == DType::kI32; }

int32_t ZeroPointOf(const Call& call, size_t i) {
  const auto& tensor = call[i].As<TracedTensor>();
  const std::optional<Affine>& affine = tensor.affine();
  const std::optional<double> zero_point =
      affine ? EvaluateScalar(call.graph(), affine->zero_point) : std::nullopt;
  const Range range = RangeOf(tensor.dtype());
  if (!zero_point || SizeOf(tensor.dtype()) != 1 || *zero_point < range.lowest ||
      *zero_point > range.highest)
    throw UnsupportedError("the engine sums 8-bit codes with one constant zero point only");
  return static_cast<int32_t>(*zero_point);
}

Traced QuantizedConvolution(const Call& call) {
  Graph& graph = call.graph();
  Convolution op = ConvolutionOf(call);
  if (!GivesSums(call)) {
    return call.Image(Convolve(graph, ReadReal(call, 0), ReadReal(call, 1), op,
                               call.Has(2) ? std::optional(ReadReal(call, 2)) : std::nullopt));
  }
  View image = call.Read(0);
  View filter = call.Read(1);
  op.epilogue.codes =
      WithKernelSigns(graph, image, filter,
                      {ZeroPointOf(call, 0), std::vector(filter.shape()[0], ZeroPointOf(call, 1))});
  return call.Image(Convolve(graph, image, filter, op, call.ReadIfGiven(2)));
}

Traced QuantizedProduct(const Call& call) {
  Graph& graph = call.graph();
  if (!GivesSums(call)) return TracedTensor(Multiply(graph, ReadReal(call, 0), ReadReal(call, 1)));
  View a = call.Read(0);
  View b = call.Read(1);
  Require(b.rank() == 2, "the second operand is not a matrix");
  const Codes codes = WithKernelSigns(
      graph, a, b, {ZeroPointOf(call, 0), std::vector(b.shape()[1], ZeroPointOf(call, 1))});
  return TracedTensor(Multiply(graph, a, b, std::nullopt, {{codes}}));
}

Traced QuantizedRelu(const Call& call) {
  const std::optional<Affine>& affine = call.Self().affine();
  const View zero = affine ? affine->zero_point : call.graph().Scalar(DType::kI64, 0);
  return TracedTensor(Apply(call.graph(), "maximum", {call.Read(0), zero}, call.Self().dtype()))
      .WithAffine(affine);
}

}  // namespace

OpTable QuantizationOps() {
  using enum Grain;
  OpTable ops = {
      {"_make_per_channel_quantized_tensor", AsQuantizedTensor(kChannel)},
      {"_make_per_tensor_quantized_tensor", AsQuantizedTensor(kTensor)},
      {"fake_quantize_per_channel_affine", Fake(kChannel)},
      {"fake_quantize_per_channel_affine_cachemask", FakeWithMask(kChannel)},
      {"fake_quantize_per_tensor_affine", Fake(kTensor)},
      {"fake_quantize_per_tensor_affine.tensor_qparams", Fake(kTensor)},
      {"fake_quantize_per_tensor_affine_cachemask", FakeWithMask(kTensor)},
      {"quantize_per_channel", ToQuantizedTensor(kChannel)},
      {"quantize_per_tensor", ToQuantizedTensor(kTensor)},
      {"quantize_per_tensor.tensor_qparams", ToQuantizedTensor(kTensor)},
      {"quantized_decomposed.dequantize_per_channel", FromCodes(kChannel)},
      {"quantized_decomposed.dequantize_per_channel_group", FromCodes(kGroup)},
      {"quantized_decomposed.quantize_per_channel", ToCodes(kChannel)},
      {"quantized_decomposed.quantize_per_channel_group", GroupsToCodes},
  };
  for (const std::string overload : {"", ".tensor", ".tensor2"}) {
    ops.emplace_back("quantized_decomposed.quantize_per_tensor" + overload, ToCodes(kTensor));
    ops.emplace_back("quantized_decomposed.dequantize_per_tensor" + overload, FromCodes(kTensor));
  }
  return ops;
}

OpTable QuantizedTensorOps() {
  return {
      {"convolution", QuantizedConvolution},
      {"dequantize.self", [](const Call& call) { return TracedTensor(ReadReal(call, 0)); }},
      {"int_repr", [](const Call& call) { return call.Self().WithAffine(std::nullopt); }},
      {"mm", QuantizedProduct},
      {"relu", QuantizedRelu},
  };
}

}  // namespace difftest::subject
