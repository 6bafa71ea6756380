
#include "fuzz/ops/quantizer.h"

namespace difftest::fuzz {
namespace {

using namespace dtypes;

constexpr std::array kCodes = {kU8, kU8, kU8, kI8, kI8, kI8, kI16, kI32};
constexpr std::array kReals = {kF32, kF32, kF32, kF32, kF16, kBF16};
constexpr std::array kSingle = {kF32};

// All of the dtype, or the fewer codes of symmetric, 7-bit or 4-bit quantization.
Range DrawRange(Builder& b, DType dtype) {
  const Range range = RangeOf(dtype);
  if (SizeOf(dtype) > 1 || !b.OneIn(4)) return range;
  return b.Flip() ? RangeOf(dtype, static_cast<int>(b.Pick({4, 7})))
                  : Range{range.lowest + 1, range.highest};
}

bool Names(const Builder& b, std::string_view part) {
  return b.op().find(part) != std::string::npos;
}

Ref Subject(Builder& b, DTypes dtypes) {
  const bool in_groups = Names(b, "group");
  Need need = {dtypes, Names(b, "channel") ? 1 : 0, 5, false};
  if (in_groups) need = {dtypes, 2, 2, false, false, {b.Size(6), b.Size(4) * b.Pick({2, 4, 8})}};
  return b.Self(need);
}

// What stands between the tensor and the rest: scale, zero point and axis, as the op's name has it.
struct Parameters {
  std::vector<Operand> operands;
  Quantizer quantizer;
  int64_t group_size = 0;
};

Parameters DrawParameters(Builder& b, Ref x, Range codes, DType zero_point_type) {
  const Shape shape = b.shape(x);
  const int64_t axis = shape.empty() ? 0 : b.Between(0, b.rank(x) - 1);
  Shape each = Names(b, "channel") ? Shape{shape[axis]} : Shape();
  int64_t group_size = 0;
  if (Names(b, "group")) {
    group_size = b.Pick({2, 4, 8, 32});
    if (shape[1] % group_size != 0) group_size = shape[1];
    each = {shape[0], shape[1] / group_size};
  }
  Quantizer q = DrawQuantizer(b, codes, each, kF32, zero_point_type);
  if (IsFloat(b.dtype(x))) AimAt(b, x, q);
  if (each.empty() && !Names(b, ".tensor")) return {{x, q.scale(), q.zero_point()}, q};
  const bool is_dynamic = b.OneIn(6);
  std::vector<Operand> operands = {x, is_dynamic ? b.Input(q.scales) : b.Constant(q.scales),
                                   b.Constant(q.zero_points)};
  if (each.size() == 1) operands.emplace_back(axis);
  return {operands, q, group_size};
}

void Decomposed(Builder& b) {
  const bool quantizes = !Names(b, "dequantize");
  const bool in_groups = Names(b, "group");
  const Ref x = Subject(b, quantizes ? DTypes(kReals) : kCodes);
  const DType code_type = quantizes ? b.Pick(kCodes) : b.dtype(x);
  auto [operands, q, group_size] = DrawParameters(b, x, DrawRange(b, code_type), kI64);
  for (const int64_t limit : {q.least, q.most}) {
    operands.push_back(Names(b, "tensor2")
                           ? Operand(b.Constant(Tensor::Full(kI64, {}, static_cast<double>(limit))))
                           : limit);
  }
  operands.emplace_back(ScalarTypeCode(code_type));
  if (in_groups) operands.emplace_back(group_size);
  if (!quantizes && (in_groups || b.OneIn(3)))
    operands.emplace_back(ScalarTypeCode(b.Pick(kReals)));
  b.Emit(operands);
}

void Fake(Builder& b) {
  const Ref x = Subject(b, kReals);
  auto [operands, q, group_size] = DrawParameters(b, x, DrawRange(b, b.Pick(kBytes)), kI32);
  operands.insert(operands.end(), {q.least, q.most});
  b.Emit(operands, Names(b, "cachemask") ? 2 : 1);
}

void ToQuantizedTensor(Builder& b) {
  constexpr int64_t kQInt8 = 12;
  const Ref x = Subject(b, kSingle);
  const int64_t type = b.Pick({0, 0, 1, 1, 2});
  std::vector<Operand> operands =
      DrawParameters(b, x, RangeOf(std::array{kI8, kU8, kI32}.at(type)), kI64).operands;
  operands.emplace_back(kQInt8 + type);
  b.Emit(operands);
}

void AsQuantizedTensor(Builder& b) {
  const Ref x = Subject(b, kBytes);
  const Ref y = b.Emit(DrawParameters(b, x, RangeOf(b.dtype(x)), kI64).operands);
  b.Add("aten.dequantize.self", {y}, kF32, b.shape(x));
}

void OfQuantizedTensor(Builder& b) {
  const Ref codes = Subject(b, kBytes);
  const std::vector<Operand> operands =
      DrawParameters(b, codes, RangeOf(b.dtype(codes)), kI64).operands;
  const Ref x =
      b.Add("aten._make_per_tensor_quantized_tensor", operands, b.dtype(codes), b.shape(codes));
  b.Emit({b.Flip() ? x : b.Add("aten.relu", {x}, b.dtype(codes), b.shape(codes))});
}

}  // namespace

OpTable AtenQuantization() {
  using enum Role;
  const std::string tensor = "self scale zero_point=0";
  const std::string channel = tensor + " axis";
  const std::string limits = " quant_min quant_max";
  const std::string decomposed = "quantized_decomposed.";
  OpTable ops = {
      {"aten._make_per_channel_quantized_tensor", channel, AsQuantizedTensor, kAlone},
      {"aten._make_per_tensor_quantized_tensor", tensor, AsQuantizedTensor, kAlone},
      {"aten.dequantize.self", "self", OfQuantizedTensor, kAlone},
      {"aten.fake_quantize_per_channel_affine", channel + limits, Fake, kEpilogue},
      {"aten.fake_quantize_per_channel_affine_cachemask", channel + limits, Fake},
      {"aten.fake_quantize_per_tensor_affine", tensor + limits, Fake, kEpilogue},
      {"aten.fake_quantize_per_tensor_affine.tensor_qparams", tensor + limits, Fake},
      {"aten.fake_quantize_per_tensor_affine_cachemask", tensor + limits, Fake},
      {"aten.int_repr", "self", OfQuantizedTensor, kAlone},
      {"aten.quantize_per_channel", channel + " dtype", ToQuantizedTensor, kAlone},
      {"aten.quantize_per_tensor", tensor + " dtype", ToQuantizedTensor, kAlone},
      {"aten.quantize_per_tensor.tensor_qparams", tensor + " dtype", ToQuantizedTensor, kAlone},
      {decomposed + "dequantize_per_channel", channel + limits + " dtype out_dtype?", Decomposed,
       kDequantize, 3},
      {decomposed + "quantize_per_channel", channel + limits + " dtype", Decomposed, kQuantize, 4},
  };
  // Their results' strides depend on whether PyTorch's reshape into groups happens to be a view.
  const OpTable grouped = WithFreeStrides({
      {decomposed + "dequantize_per_channel_group",
       tensor + limits + " dtype group_size output_dtype", Decomposed, kDequantize},
      {decomposed + "quantize_per_channel_group", tensor + limits + " dtype group_size", Decomposed,
       kQuantize},
  });
  ops.insert(ops.end(), grouped.begin(), grouped.end());
  for (const std::string overload : {"", ".tensor", ".tensor2"}) {
    const int weight = overload.empty() ? 10 : 2;
    ops.push_back({decomposed + "quantize_per_tensor" += overload, tensor + limits + " dtype",
                   Decomposed, kQuantize, weight});
    ops.push_back({decomposed + "dequantize_per_tensor" += overload,
                   tensor + limits + " dtype out_dtype?", Decomposed, kDequantize, weight});
  }
  return ops;
}

}  // namespace difftest::fuzz
