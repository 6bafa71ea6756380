// MIL's quantize and dequantize, and the constexpr ops that expand compressed weights. Those have
// no shadow, so they may call ATen directly.

#include <ATen/ops/arange.h>

#include <bit>

#include "ir/format.h"
#include "reference/composites/quantization.h"

namespace difftest::reference {
namespace {

Affine PerChannel(const Composer& c, const at::Tensor& x) {
  const int64_t axis = c.Int("axis", 0);
  const auto spread = [&](const at::Tensor& parameter) {
    return parameter.dim() == 0 ? parameter : AlongAxis(c, parameter, axis, x);
  };
  return {spread(c["scale"]), c.Has("zero_point") ? spread(c["zero_point"]) : at::Tensor()};
}

at::Tensor ToCodes(const Composer& c) {
  const at::ScalarType dtype = c.NamedType("output_dtype");
  if (dtype != at::kChar && dtype != at::kByte)
    throw InputError("output_dtype must be int8 or uint8");
  return Quantize(c, c["input"], PerChannel(c, c["input"]),
                  RangeOf(dtype == at::kChar ? DType::kI8 : DType::kU8), dtype);
}

Composite FromCodes(std::string_view codes) {
  return [codes](const Composer& c) {
    return Dequantize(c, c[codes], PerChannel(c, c[codes]), c["scale"].scalar_type());
  };
}

// Gives each element of `like` the value of its block.
at::Tensor PerElement(at::Tensor blocks, const at::Tensor& like) {
  for (int64_t axis = 0; axis < std::max(blocks.dim(), like.dim()); ++axis) {
    if (blocks.dim() != like.dim() || blocks.size(axis) == 0 ||
        like.size(axis) % blocks.size(axis) != 0) {
      throw InputError(Format("{} does not divide {} into blocks", ToString(blocks.sizes().vec()),
                              ToString(like.sizes().vec())));
    }
    if (blocks.size(axis) > 1)
      blocks = blocks.repeat_interleave(like.size(axis) / blocks.size(axis), axis);
  }
  return blocks.expand_as(like);
}

at::Tensor ShiftScale(const Composer& c, const at::Tensor& data) {
  return Dequantize(c, data,
                    {PerElement(c["scale"], data),
                     c.Has("offset") ? PerElement(c["offset"], data) : at::Tensor()},
                    c["scale"].scalar_type());
}

// The ops of ios16 pack fields of `width` bits into bytes, lowest bit first.
at::Tensor Fields(const Composer& c, std::string_view name, int64_t width) {
  const Ints shape = c.IntList("shape");
  const int64_t count = ElementCount(shape) * width;
  if (c[name].scalar_type() != at::kByte || c[name].numel() != (count + 7) / 8)
    throw InputError(Format("'{}' has the wrong length for that shape", name));
  const at::Tensor bits =
      c[name].reshape({-1, 1}).bitwise_right_shift(at::arange(8, at::kByte)).bitwise_and(1);
  return bits.flatten()
      .slice(0, 0, count)
      .view({-1, width})
      .bitwise_left_shift(at::arange(width, at::kByte))
      .sum(1)
      .view(shape);
}

at::Tensor LookUp(const Composer& c, const at::Tensor& indices) {
  const at::Tensor lut = c["lut"];
  if (lut.dim() != indices.dim() + 2)
    throw InputError("the table needs two more axes than the indices");
  const at::Tensor palettes = lut.reshape({-1, lut.size(-2), lut.size(-1)});
  const at::Tensor palette = PerElement(
      at::arange(palettes.size(0), at::kLong).view(lut.sizes().slice(0, indices.dim())), indices);
  const at::Tensor vectors = palettes.index({palette, indices.to(at::kLong)});
  const int64_t axis = c10::maybe_wrap_dim(c.Int("vector_axis", 0), indices.dim());
  return vectors.movedim(-1, axis + 1).flatten(axis, axis + 1).contiguous();
}

at::Tensor LutToDense(const Composer& c) {
  if (!c.Has("shape")) return LookUp(c, c["indices"]);
  const auto entries = static_cast<uint64_t>(c["lut"].numel());
  if (c["lut"].dim() != 1 || entries < 2 || entries > 256 || !std::has_single_bit(entries))
    throw InputError("the table's length is no power of two up to 256");
  return c["lut"].take(Fields(c, "indices", std::bit_width(entries) - 1));
}

at::Tensor Scatter(const at::Tensor& mask, const at::Tensor& nonzero) {
  if (nonzero.dim() != 1 || mask.count_nonzero().item<int64_t>() != nonzero.numel())
    throw InputError("the mask and the data differ in their number of elements");
  return nonzero.new_zeros(mask.sizes()).masked_scatter(mask.ne(0), nonzero);
}

Stack LutToSparse(const Composer& c) {
  const at::Tensor dense = LookUp(c, Scatter(c["indices_mask"], c["indices_nonzero_data"]));
  const at::Tensor mask = PerElement(c["indices_mask"], dense).contiguous();
  return {mask, dense.masked_select(mask.ne(0))};
}

Stack SparseShiftScale(const Composer& c) {
  const at::Tensor mask = c["data_mask"];
  return {mask.alias(), ShiftScale(c, Scatter(mask, c["nonzero_data"])).masked_select(mask.ne(0))};
}

}  // namespace

CompositeTable MilCompression() {
  return {
      {"constexpr_affine_dequantize", FromCodes("quantized_data")},
      {"constexpr_blockwise_shift_scale",
       [](const Composer& c) { return ShiftScale(c, c["data"]); }},
      {"constexpr_cast",
       [](const Composer& c) {
         return c.Cast(c["source_val"].alias(), c.NamedType("output_dtype"));
       }},
      {"constexpr_lut_to_dense", LutToDense},
      {"constexpr_lut_to_sparse", LutToSparse},
      {"constexpr_sparse_blockwise_shift_scale", SparseShiftScale},
      {"constexpr_sparse_to_dense",
       [](const Composer& c) {
         return Scatter(c.Has("shape") ? Fields(c, "mask", 1) : c["mask"], c["nonzero_data"]);
       }},
      {"dequantize", FromCodes("input")},
      {"quantize", ToCodes},
  };
}

}  // namespace difftest::reference
