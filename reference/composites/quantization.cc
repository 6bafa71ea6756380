// PyTorch's quantization ops. quantized_decomposed exists only in Python, and the rest are composed
// too, since their bounds then follow from one definition of rounding to a code.

#include "reference/composites/quantization.h"

#include <ATen/ScalarOps.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "reference/interpreter/tensors.h"

namespace difftest::reference {
namespace {

constexpr double kMostCode = 0x1p32;

at::Tensor AsCodes(const Composer& c, const at::Tensor& whole_numbers, at::ScalarType dtype) {
  if (c.context().spares_codes) return whole_numbers;
  // A code at the end of its range may be in doubt by 1, which is no overflow in i64.
  return c.Cast(c.Cast(whole_numbers, at::kLong), dtype);
}

at::Tensor TensorAt(const Composer& c, size_t i) {
  if (c.At(i).isNone()) return {};
  return c.At(i).isTensor() ? c.At(i).toTensor() : c10::scalar_to_tensor(c.At(i).toScalar());
}

// What differs between the per-tensor, per-channel and per-group forms. Each starts with the
// tensor, its scale and its zero point.
struct Form {
  std::function<at::Tensor(const Composer&, const at::Tensor&)> spread;
  size_t rest;  // The place of the next operand after those that describe the form.

  Affine Parameters(const Composer& c) const {
    Expect(!c.At(2).isInt() || std::abs(c.At(2).toScalar().toDouble()) <= kMostCode,
           "the zero point is wider than 32 bits");
    return {spread(c, TensorAt(c, 1)), c.At(2).isNone() ? at::Tensor() : spread(c, TensorAt(c, 2))};
  }
  Range Limits(const Composer& c) const {
    const Range range = {TensorAt(c, rest).item<double>(), TensorAt(c, rest + 1).item<double>()};
    Expect(
        -kMostCode <= range.lowest && range.lowest <= range.highest && range.highest <= kMostCode,
        "the range of codes is empty, or wider than 32 bits");
    return range;
  }
};

Form PerTensor() {
  return {[](const Composer& c, const at::Tensor& x) { return c.Reshape(x, {}); }, 3};
}

Form PerChannel() {
  return {[](const Composer& c, const at::Tensor& x) {
            return AlongAxis(c, x, c.At(3).toInt(), TensorAt(c, 0));
          },
          4};
}

Form PerGroup() {
  return {[](const Composer& c, const at::Tensor& x) {
            const at::Tensor self = TensorAt(c, 0);
            const int64_t size = std::min(c.At(6).toInt(), self.size(-1));
            if (size <= 0) throw InputError("the group size is not positive");
            return c.Reshape(c.Reshape(x, {-1, 1}).expand({-1, size}), self.sizes().vec());
          },
          3};
}

Composite ToCodes(const Form& form) {
  return [form](const Composer& c) {
    return Quantize(c, TensorAt(c, 0), form.Parameters(c), form.Limits(c),
                    c.At(form.rest + 2).toScalarType());
  };
}

// PyTorch adds a group's zero point before it rounds, which decides ties differently.
at::Tensor GroupsToCodes(const Composer& c) {
  Expect(TensorAt(c, 0).is_floating_point(), "only floats can be quantized");
  const auto [scale, zero_point] = PerGroup().Parameters(c);
  const at::Tensor scaled = c("div.Tensor", {c.Widen(TensorAt(c, 0)), c.Cast(scale, at::kFloat)});
  at::Tensor shifted =
      IsZero(zero_point) ? scaled : c("add.Tensor", {scaled, c.Cast(zero_point, at::kFloat)});
  const Range range = PerGroup().Limits(c);
  if (c.context().watch) c.context().watch(shifted, zero_point, range);
  if (c.context().spares_codes) return shifted;
  at::Tensor codes = c("round", {shifted});
  if (c.At(4).toInt() > 1 << 24) codes = c.Cast(codes, at::kDouble);
  return AsCodes(c, c("clamp", {codes, c.At(3), c.At(4)}), c.At(5).toScalarType());
}

Composite FromCodes(const Form& form, size_t dtype) {
  return [=](const Composer& c) {
    return Dequantize(
        c, TensorAt(c, 0), form.Parameters(c),
        c.At(dtype).isNone() ? c.context().default_float : c.At(dtype).toScalarType());
  };
}

Composite Fake(const Form& form, bool with_mask) {
  return [=](const Composer& c) {
    const at::Tensor x = TensorAt(c, 0);
    const Affine affine = form.Parameters(c);
    const Range range = form.Limits(c);
    Stack results = {Dequantize(c, RoundToCodes(c, x, affine, range), affine, x.scalar_type())};
    if (!with_mask) return results;
    const at::Tensor free = RoundToCodes(c, x, affine, {range.lowest - 1, range.highest + 1});
    results.emplace_back(c("logical_and", {c("gt.Scalar", {free, range.lowest - 0.5}),
                                           c("lt.Scalar", {free, range.highest + 0.5})}));
    return results;
  };
}

at::Tensor MarkQuantized(const Composer& c, const at::Tensor& codes, const Affine& affine) {
  at::Tensor tensor = codes.alias();
  c.context().quantized->Set(WeakKey(tensor), affine);
  return tensor;
}

Composite ToQuantizedTensor(const Form& form) {
  return [form](const Composer& c) {
    const at::ScalarType type = c.At(form.rest).toScalarType();
    if (type != at::kQInt8 && type != at::kQUInt8 && type != at::kQInt32)
      throw UnsupportedError("the reference has qint8, quint8 and qint32 only");
    DType dtype = type == at::kQInt8 ? DType::kI8 : DType::kU8;
    if (type == at::kQInt32) dtype = DType::kI32;
    const Affine affine = form.Parameters(c);
    return MarkQuantized(
        c, Quantize(c, TensorAt(c, 0), affine, RangeOf(dtype), ScalarTypeOf(dtype)), affine);
  };
}

Composite AsQuantizedTensor(const Form& form) {
  return [form](const Composer& c) { return MarkQuantized(c, TensorAt(c, 0), form.Parameters(c)); };
}

// LibTorch has no such kernel. torch-mlir means by an i32 result the sums over code − zero_point,
// plus an i32 bias; and by any other, the op on the dequantized operands.
Composite QuantizedProduct(std::string_view name) {
  return [name](const Composer& c) {
    const bool gives_sums = c.context().declared == DType::kI32;
    Stack arguments;
    for (size_t i = 0; i < c.context().op->operands.size(); ++i) {
      c10::IValue& argument = arguments.emplace_back(c.At(i));
      const Affine* affine = AffineOf(*c.context().quantized, argument);
      if (gives_sums && argument.isTensor()) {
        argument = c.Cast(argument.toTensor(), at::kDouble);  // Whose sums are exact, and are fast.
        if (affine != nullptr && !IsZero(affine->zero_point))
          argument = c("sub.Tensor", {argument, affine->zero_point});
      } else if (affine != nullptr) {
        argument = Dequantize(c, argument.toTensor(), *affine, c.context().default_float);
      }
    }
    const at::Tensor y = c(name, arguments);
    return gives_sums ? AsCodes(c, c("round", {y}), at::kInt) : y;
  };
}

const Affine& AffineOfSelf(const Composer& c) {
  const Affine* affine = AffineOf(*c.context().quantized, c.At(0));
  if (affine == nullptr) throw InputError("its first operand is not quantized");
  return *affine;
}

at::Tensor QuantizedRelu(const Composer& c) {
  const Affine affine = AffineOfSelf(c);
  const at::Tensor codes = TensorAt(c, 0);
  return MarkQuantized(c, c("maximum", {codes, c.Cast(affine.zero_point, codes.scalar_type())}),
                       affine);
}

}  // namespace

bool IsZero(const at::Tensor& x) { return !x.defined() || !x.to(at::kBool).any().item<bool>(); }

at::Tensor RoundToCodes(const Composer& c, const at::Tensor& x, const Affine& affine, Range range) {
  if (!x.is_floating_point()) throw InputError("only floats can be quantized");
  const at::Tensor wide = c.Widen(x);
  at::Tensor codes = c("div.Tensor", {wide, c.Cast(affine.scale, wide.scalar_type())});
  if (c.context().watch || c.context().spares_codes) {
    const at::Tensor zero_point =
        affine.zero_point.defined() ? affine.zero_point.to(at::kFloat) : codes.new_zeros({});
    // Quantizing tools drop a ReLU where the lowest code stands for 0, and so does its work.
    const at::Tensor free =
        codes.clamp_min(0).where(zero_point.eq(range.lowest), codes) + zero_point;
    if (c.context().watch) c.context().watch(free, zero_point, range);
    if (c.context().spares_codes) return free;
  }
  codes = c("round", {codes});
  if (range.highest > 0x1p24) codes = c.Cast(codes, at::kDouble);
  // The second rounding changes no value. It tells the bound that the sum is whole.
  if (!IsZero(affine.zero_point))
    codes = c("round", {c("add.Tensor", {codes, c.Cast(affine.zero_point, codes.scalar_type())})});
  return c("clamp", {codes, range.lowest, range.highest});
}

at::Tensor Quantize(const Composer& c, const at::Tensor& x, const Affine& affine, Range range,
                    at::ScalarType dtype) {
  if (!c.IsHugeTable(x)) return AsCodes(c, RoundToCodes(c, x, affine, range), dtype);
  constexpr int64_t kSlices = 16;
  const int64_t axis = std::ranges::max_element(x.sizes()) - x.sizes().begin();
  std::vector<at::Tensor> slices;
  for (int64_t i = 0; i < std::min(kSlices, x.size(axis)); ++i) {
    const auto slice = [&](const at::Tensor& whole) {
      return whole.defined() && whole.dim() > 0
                 ? whole.expand(x.sizes()).tensor_split(kSlices, axis).at(i)
                 : whole;
    };
    slices.push_back(AsCodes(
        c, RoundToCodes(c, slice(x), {slice(affine.scale), slice(affine.zero_point)}, range),
        dtype));
  }
  return c("cat", {slices, axis});
}

at::Tensor Dequantize(const Composer& c, const at::Tensor& codes, const Affine& affine,
                      at::ScalarType dtype) {
  if (!c10::isFloatingType(dtype)) throw InputError("codes stand for floats only");
  const at::ScalarType real = dtype == at::kDouble ? dtype : at::kFloat;
  at::Tensor centered = c.Widen(codes);
  if (!IsZero(affine.zero_point)) {
    // Never in the codes' own type, where it would wrap.
    const at::ScalarType wide =
        codes.is_floating_point() || affine.zero_point.is_floating_point() ? real : at::kLong;
    centered = c("sub.Tensor", {c.Cast(codes, wide), c.Cast(affine.zero_point, wide)});
  }
  const at::Tensor y = c("mul.Tensor", {centered, c.Cast(affine.scale, real)});
  if (c.context().allow && codes.scalar_type() == at::kInt && real == at::kFloat) {
    // A wide code may be rounded to f32 before its zero point is taken off.
    const at::Tensor is_wide = codes.to(at::kLong).abs().gt(1 << 24);
    if (is_wide.any().item<bool>())
      c.context().allow(
          y, (y.abs().to(at::kDouble).nan_to_num(0, 0) * is_wide * 0x1p-23).contiguous());
  }
  if (c.context().allow && c.context().stores_steps && c10::isReducedFloatingType(dtype) &&
      codes.element_size() > 1 && !codes.is_floating_point()) {
    // PyTorch's own definition casts a code to the result's dtype, and then takes its zero point
    // off.
    const at::Tensor steps = codes.to(at::kDouble).abs() + centered.to(at::kDouble).abs();
    const double unit = UnitRoundoff(dtype == at::kHalf ? DType::kF16 : DType::kBF16);
    c.context().allow(
        y, (steps * affine.scale.to(at::kDouble).abs() * unit).nan_to_num(0, 0).contiguous());
  }
  if (c.context().defers_zero_points) {
    // A signed code may be made unsigned first, which gives it a zero point.
    const bool is_signed = codes.scalar_type() == at::kChar || codes.scalar_type() == at::kShort;
    const double shift =
        is_signed ? std::ldexp(0.5, 8 * static_cast<int>(codes.element_size())) : 0;
    const at::Tensor steps = affine.zero_point.defined()
                                 ? affine.zero_point.to(at::kDouble).abs() + shift
                                 : y.new_full({}, shift, at::kDouble);
    const at::Tensor error = (steps * affine.scale.to(at::kDouble).abs()).nan_to_num(0, 0);
    const DType half = dtype == at::kHalf ? DType::kF16 : DType::kBF16;
    const bool is_stored = c.context().stores_steps && c10::isReducedFloatingType(dtype);
    const double unit = UnitRoundoff(is_stored ? half : DType::kF32);
    c.context().allow(y, (error * (2 * unit)).expand_as(y).contiguous());
  }
  return c.Cast(y, dtype);
}

at::Tensor AlongAxis(const Composer& c, const at::Tensor& vector, int64_t axis,
                     const at::Tensor& x) {
  Ints shape(x.dim(), 1);
  shape.at(c10::maybe_wrap_dim(axis, x.dim())) = x.size(axis);
  return c.Reshape(vector, vector.numel() == 1 ? Ints() : shape);
}

CompositeTable QuantizationComposites() {
  CompositeTable table = {
      {"aten._make_per_channel_quantized_tensor", AsQuantizedTensor(PerChannel())},
      {"aten._make_per_tensor_quantized_tensor", AsQuantizedTensor(PerTensor())},
      {"aten.fake_quantize_per_channel_affine", Fake(PerChannel(), false)},
      {"aten.fake_quantize_per_channel_affine_cachemask", Fake(PerChannel(), true)},
      {"aten.fake_quantize_per_tensor_affine", Fake(PerTensor(), false)},
      {"aten.fake_quantize_per_tensor_affine.tensor_qparams", Fake(PerTensor(), false)},
      {"aten.fake_quantize_per_tensor_affine_cachemask", Fake(PerTensor(), true)},
      {"aten.quantize_per_channel", ToQuantizedTensor(PerChannel())},
      {"aten.quantize_per_tensor", ToQuantizedTensor(PerTensor())},
      {"aten.quantize_per_tensor.tensor_qparams", ToQuantizedTensor(PerTensor())},
      {"quantized_decomposed.dequantize_per_channel", FromCodes(PerChannel(), 7)},
      {"quantized_decomposed.dequantize_per_channel_group", FromCodes(PerGroup(), 7)},
      {"quantized_decomposed.quantize_per_channel", ToCodes(PerChannel())},
      {"quantized_decomposed.quantize_per_channel_group", GroupsToCodes},
  };
  for (const std::string overload : {"", ".tensor", ".tensor2"}) {
    table.emplace_back("quantized_decomposed.dequantize_per_tensor" + overload,
                       FromCodes(PerTensor(), 6));
    table.emplace_back("quantized_decomposed.quantize_per_tensor" + overload, ToCodes(PerTensor()));
  }
  return table;
}

const Composite* FindQuantizedForm(std::string_view op_name) {
  static const std::map<std::string_view, Composite> kForms = {
      {"aten.convolution", QuantizedProduct("convolution")},
      {"aten.dequantize.self",
       [](const Composer& c) {
         return Dequantize(c, TensorAt(c, 0), AffineOfSelf(c), c.context().default_float);
       }},
      {"aten.int_repr", [](const Composer& c) { return TensorAt(c, 0).alias(); }},
      {"aten.mm", QuantizedProduct("mm")},
      {"aten.relu", QuantizedRelu},
  };
  const auto found = kForms.find(op_name);
  return found == kForms.end() ? nullptr : &found->second;
}

}  // namespace difftest::reference
