#include <algorithm>
#include <cmath>

#include "harness/engines/onnx/translation.h"

namespace difftest::harness::to_onnx {
namespace {

using enum DType;

// A parameter in the shape that broadcasts.
Wire AlongAxis(const Translation& c, std::string_view name, DType dtype) {
  const int64_t count = ElementCount(c.ShapeOf(name));
  Shape shape(count == 1 ? 0 : c.RankOf(c.first()), 1);
  if (count != 1) shape[Wrapped(c.Int("axis"), std::ssize(shape))] = count;
  return c.Parameter(name, dtype, shape);
}

Affine AffineOf(const Translation& c, DType real, DType codes) {
  const int64_t count =
      std::max(ElementCount(c.ShapeOf("scale")), ElementCount(c.ShapeOf("zero_point")));
  const Shape shape = count == 1 ? Shape() : Shape{count};
  const auto each = [&](std::string_view name, DType dtype) {
    if (!c.Has(name) || ElementCount(c.ShapeOf(name)) == count)
      return c.Parameter(name, dtype, shape);
    return c.Expand(c.Parameter(name, dtype, Shape()), shape);
  };
  return {each("scale", real), each("zero_point", codes),
          count == 1 ? Attributes() : Attributes{{"axis", c.Int("axis")}}};
}

bool IsPowerOfTwo(const Variable* scale) {
  if (scale == nullptr || scale->source != Variable::Source::kWeight) return false;
  for (int64_t i = 0; i < scale->contents.size(); ++i) {
    if (int exponent = 0; std::frexp(scale->contents.At(i), &exponent) != 0.5) return false;
  }
  return true;
}

Wire Clip(const Translation& c, const Wire& x) {
  return c("Clip", {x, c.Parameter("quant_min", x.dtype, Shape()),
                    c.Parameter("quant_max", x.dtype, Shape())});
}

// In f16, ONNX rounds the quotient to f16 too. Only with a power of two is that the same code.
Wire Quantize(const Translation& c) {
  const bool stays_half = c.opset() >= 19 && c[c.first()].dtype == kF16 &&
                          IsPowerOfTwo(c.Find("scale")) && c.Find("scale")->dtype == kF16;
  const DType real = stays_half ? kF16 : Wide(c[c.first()].dtype);
  Affine affine = AffineOf(c, real, c.dtype());
  if (!c.Has("zero_point"))
    affine.zero_point = c.Constant(
        Tensor::Full(c.dtype(), affine.attributes.empty() ? Shape() : c.ShapeOf("scale"), 0));

  const Wire codes = c("QuantizeLinear", {c.As(c.first(), real), affine.scale, affine.zero_point},
                       affine.attributes, c.dtype());
  const Range all = RangeOf(c.dtype());
  const bool is_narrower = c.Real("quant_min", all.lowest) > all.lowest ||
                           c.Real("quant_max", all.highest) < all.highest;
  return is_narrower ? Clip(c, codes) : codes;
}

Wire Dequantized(const Translation& c, const Wire& codes, const Affine& affine) {
  return c("DequantizeLinear", {codes, affine.scale, affine.zero_point}, affine.attributes,
           affine.scale.dtype);
}

Wire Dequantize(const Translation& c) {
  const Wire codes = c[c.first()];
  if (codes.dtype == kI32 && c.Has("zero_point")) {  // ONNX allows i32 no zero point but 0.
    const Wire centered = c("Sub", {c.Cast(codes, kI64), AlongAxis(c, "zero_point", kI64)});
    return c("Mul", {c.Cast(centered, kF32), AlongAxis(c, "scale", kF32)});
  }
  const bool stays_half =
      c.opset() >= 19 && c.Find("scale") != nullptr && c.Find("scale")->dtype == kF16;
  return Dequantized(c, codes, AffineOf(c, stays_half ? kF16 : kF32, codes.dtype));
}

// Gives each element its block's parameter.
Wire PerElement(const Translation& c, const Wire& parameter, const Shape& blocks,
                const Shape& shape) {
  Shape coarse;
  Shape fine;
  for (size_t i = 0; i < blocks.size(); ++i) {
    coarse.insert(coarse.end(), {blocks[i], 1});
    fine.insert(fine.end(), {blocks[i], shape[i] / blocks[i]});
  }
  return c.Reshape(c.Expand(c.Reshape(parameter, coarse), fine), shape);
}

Wire PerElement(const Translation& c, std::string_view name, const Shape& blocks) {
  return PerElement(c, c.Parameter(name, kF32), blocks, c.shape());
}

Wire DequantizeBlocks(const Translation& c) {
  const std::string_view offset = c.Has("offset") ? "offset" : "zero_point";
  const Shape blocks = c.ShapeOf("scale");
  if (blocks.size() != c.shape().size() || c[c.first()].dtype == kI32)
    c.Refuse("difftest has no translation of such blocks");
  Wire y = c.As(c.first(), kF32);
  if (c.Has(offset)) y = c("Sub", {y, PerElement(c, offset, blocks)});
  return c("Mul", {y, PerElement(c, "scale", blocks)});
}

Wire LookUp(const Translation& c) {
  if (c.Has("shape")) c.Refuse("difftest translates no packed indices");
  const Shape shape = c.ShapeOf("indices");
  const Shape table = c.ShapeOf("lut");  // The blocks, the entries of each, and an entry's length.
  const Shape blocks(table.begin(), table.end() - 2);
  Ints firsts(ElementCount(blocks));
  for (size_t i = 0; i < firsts.size(); ++i) firsts[i] = i * table[blocks.size()];
  const Wire rows =
      c("Add", {c.As("indices", kI64), PerElement(c, c.Numbers(firsts), blocks, shape)});
  const Wire entries = c.Reshape(c["lut"], {ElementCount(table) / table.back(), table.back()});
  const int64_t rank = std::ssize(shape);
  Ints order = Axes(rank);
  order.insert(order.begin() + Wrapped(c.Int("vector_axis", -1), rank) + 1, rank);
  return c.Reshape(c.Transpose(c("Gather", {entries, rows}), order), c.shape());
}

// PyTorch adds a group's zero point before it rounds, and QuantizeLinear after.
Wire QuantizeGroups(const Translation& c) {
  const Shape blocks = c.ShapeOf("scale");
  if (blocks.size() != c.shape().size()) c.Refuse("difftest has no translation of such blocks");
  const Wire scaled = c("Div", {c.As("self", kF32), PerElement(c, "scale", blocks)});
  const Wire codes = c("Round", {c("Add", {scaled, PerElement(c, "zero_point", blocks)})});
  return Clip(c, c.dtype() == kI32 ? c.Cast(codes, kF64) : codes);
}

// It stays in floats, since NaN has no code and has to come through.
Wires FakeQuantize(const Translation& c) {
  const DType real = Wide(c.dtype());
  const Wire scale = AlongAxis(c, "scale", real);
  const Wire zero_point = AlongAxis(c, "zero_point", real);
  const Wire free = c("Add", {c("Round", {c("Div", {c.As("self", real), scale})}), zero_point});
  const Wire codes = Clip(c, free);
  Wires results = {c("Mul", {c("Sub", {codes, zero_point}), scale})};
  if (c.step().results.size() > 1) results.push_back(c("Equal", {codes, free}, {}, kBool));
  return results;
}

const Affine* FindAffine(const Translation& c, std::string_view name) {
  const auto* ref = c.step().Find<Ref>(name);
  const std::map<size_t, Affine>& quantized = c.context().quantized;
  return ref != nullptr && quantized.contains(ref->index) ? &quantized.at(ref->index) : nullptr;
}

Wire MarkQuantized(const Translation& c) {
  c.context().quantized[c.step().results[0].index] = AffineOf(c, kF32, c.dtype());
  return c["self"];
}

Wire DequantizeSelf(const Translation& c) {
  const Affine* affine = FindAffine(c, "self");
  if (affine == nullptr) c.Refuse("its operand's scale is not known");
  return Dequantized(c, c["self"], *affine);
}

}  // namespace

Wire Product(const Translation& c, const std::string& type, const std::string& integer_type,
             const std::vector<std::string_view>& operands, const Attributes& attributes) {
  const Affine* left = FindAffine(c, operands[0]);
  const Affine* right = FindAffine(c, operands[1]);
  if ((left != nullptr || right != nullptr) && c.dtype() == kI32) {
    if (c.Has("bias") || left == nullptr || right == nullptr)
      c.Refuse("ONNX's integer products take only codes");
    return c(integer_type, {c[operands[0]], c[operands[1]], left->zero_point, right->zero_point},
             attributes, kI32);
  }
  const DType dtype = c[operands[0]].dtype == c[operands[1]].dtype ? c.dtype() : Wide(c.dtype());
  Wires inputs;
  for (const std::string_view name : operands) {
    const Affine* affine = FindAffine(c, name);
    inputs.push_back(affine != nullptr ? c.Cast(Dequantized(c, c[name], *affine), dtype)
                                       : c.As(name, dtype));
  }
  return c(type, inputs, attributes);
}

RuleTable QuantizationRules() {
  const auto decomposed = [](const std::string& verb) {
    const std::string stem = "quantized_decomposed." + verb;
    return stem + "_per_channel " + stem + "_per_tensor " + stem + "_per_tensor.tensor " + stem +
           "_per_tensor.tensor2";
  };
  return {
      {"aten._make_per_channel_quantized_tensor aten._make_per_tensor_quantized_tensor",
       MarkQuantized},
      {"aten.dequantize.self", DequantizeSelf},
      {"aten.fake_quantize_per_channel_affine aten.fake_quantize_per_channel_affine_cachemask "
       "aten.fake_quantize_per_tensor_affine aten.fake_quantize_per_tensor_affine.tensor_qparams "
       "aten.fake_quantize_per_tensor_affine_cachemask",
       FakeQuantize},
      {"aten.quantize_per_channel aten.quantize_per_tensor aten.quantize_per_tensor.tensor_qparams",
       [](const Translation& c) {
         c.context().quantized[c.step().results[0].index] = AffineOf(c, kF32, c.dtype());
         return Quantize(c);
       }},
      {"mil.constexpr_affine_dequantize mil.dequantize " + decomposed("dequantize"), Dequantize},
      {"mil.constexpr_blockwise_shift_scale quantized_decomposed.dequantize_per_channel_group",
       DequantizeBlocks},
      {"mil.constexpr_lut_to_dense", LookUp},
      {"mil.quantize " + decomposed("quantize"), Quantize},
      {"quantized_decomposed.quantize_per_channel_group", QuantizeGroups},
  };
}

}  // namespace difftest::harness::to_onnx
