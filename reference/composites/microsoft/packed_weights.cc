// ONNX Runtime's weights of a few bits, with a scale for each block.

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>

#include <cmath>

#include "reference/composites/onnx/node.h"
#include "reference/composites/quantization.h"

namespace difftest::reference::onnx {
namespace {

int64_t BlocksOf(int64_t count, int64_t block) { return (count + block - 1) / block; }

int64_t BitsOf(const Node& n) {
  const int64_t bits = n.Whole("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8)
    throw UnsupportedError("the reference has 2, 4 and 8 bits");
  return bits;
}

// Along the last axis, with the lowest bits first.
at::Tensor Unpacked(const at::Tensor& bytes, int64_t bits) {
  Expect(bytes.scalar_type() == at::kByte, "packed codes have to be u8");
  const at::Tensor shifts = at::arange(8 / bits).mul(bits).to(at::kByte);
  return bytes.unsqueeze(-1).bitwise_right_shift(shifts).bitwise_and((1 << bits) - 1).flatten(-2);
}

// What an accuracy level lets an engine do to a factor: round it, or quantize each of its blocks.
at::Tensor Coarsened(const Node& n, const at::Tensor& x, int64_t level, int64_t block) {
  if (level < 2 || !n.context().allow || x.numel() == 0) return x;
  at::Tensor copy = n("clone", {x});
  const at::Tensor sizes = x.to(at::kDouble).abs().nan_to_num(0, 0);
  if (level < 4) {
    const DType dtype = level == 2 ? DType::kF16 : DType::kBF16;
    n.context().may_round(copy, dtype,
                          sizes.clamp_min(FormatOf(dtype).least_normal()) * UnitRoundoff(dtype));
    return copy;
  }
  constexpr double kHalfSteps = 2 * 127;
  std::vector<at::Tensor> errors = sizes.split(block, -1);
  for (at::Tensor& error : errors) {
    const at::Tensor largest = error.amax(-1, true);
    // A step that is denormal has no reciprocal.
    const at::Tensor has_step = largest.ge(127 * FormatOf(DType::kF32).least_normal());
    error = (largest / kHalfSteps).where(has_step, 2 * largest).expand_as(error);
  }
  n.context().allow(copy, at::cat(errors, -1));
  return copy;
}

// A kernel may multiply the codes as they are, and take the zero points' share off afterwards. Both
// parts are then rounded at their own size, and may overflow. `offsets` are by column and block.
void AllowLateZeroPoints(const Node& n, const at::Tensor& y, const at::Tensor& offsets,
                         int64_t block) {
  if (!n.context().allow || y.numel() == 0) return;
  std::vector<at::Tensor> sums = n.In(0).to(at::kDouble).abs().split(block, -1);
  for (at::Tensor& sum : sums) sum = sum.sum(-1, true);
  const double roundings = 4 + std::sqrt(static_cast<double>(sums.size()));
  const at::Tensor sizes = at::cat(sums, -1).matmul(offsets.abs().t()).nan_to_num(0, 0);
  const at::Tensor overflows =
      at::cat(sums, -1).amax(-1, true).mul(1 << BitsOf(n)).gt(RangeOf(DType::kF32).highest);
  n.context().allow(
      y, (sizes * (roundings * UnitRoundoff(DType::kF32))).masked_fill(overflows, HUGE_VAL));
}

at::Tensor MatMulNBits(const Node& n) {
  if (n.Is("weight_prepacked") || n.In(1).numel() == 0)
    throw UnsupportedError("the reference has only the plain layout of its weights");
  const int64_t depth = n.Whole("K", 0);
  const int64_t columns = n.Whole("N", 0);
  const int64_t block = n.Whole("block_size", 0);
  const int64_t bits = BitsOf(n);
  Expect(depth > 0 && columns > 0 && block > 0 && block <= kMaxSize, "its sizes are out of range");
  const Ints by_block = {columns, BlocksOf(depth, block), 1};
  const at::Tensor codes = Unpacked(n.In(1), bits).reshape({columns, by_block[1], block});
  at::Tensor zero_points = codes.new_full({}, 1 << (bits - 1));
  if (n.Has("zero_points")) {
    zero_points = n.Reshape(n["zero_points"], {columns, -1});
    if (!zero_points.is_floating_point())
      zero_points = Unpacked(zero_points, bits).narrow(1, 0, by_block[1]);
    zero_points = zero_points.unsqueeze(2);
  }
  const at::Tensor centered = zero_points.is_floating_point()
                                  ? n("sub.Tensor", {codes.to(at::kFloat), n.Widen(zero_points)})
                                  : codes.to(at::kFloat) - zero_points;
  const at::Tensor weights =
      n.Cast(n("mul.Tensor", {centered, n.Widen(n.Reshape(n.In(2), by_block))}), n.dtype());
  const int64_t level = n.Whole("accuracy_level", 0);
  Expect(level >= 0 && level <= 4, "its accuracy level is none of 0 to 4");
  at::Tensor y =
      n("linear", {Coarsened(n, n.In(0), level, block),
                   Coarsened(n, weights, level % 4, block).flatten(1).narrow(1, 0, depth),
                   OrNone(n.Optional("bias"))});
  AllowLateZeroPoints(n, y, (n.In(2).reshape(by_block).to(at::kDouble) * zero_points).squeeze(2),
                      block);
  return y;
}

// An index that is out of range gives zeros.
at::Tensor GatherBlocks(const Node& n) {
  const at::Tensor data = n.In(0);
  const at::Tensor scales = n.In(2);
  const int64_t along = c10::maybe_wrap_dim(n.Whole("gather_axis", 0), data.dim(), false);
  const int64_t axis = c10::maybe_wrap_dim(n.Whole("quantize_axis", 1), data.dim(), false);
  if (data.is_floating_point() || axis == along)
    throw UnsupportedError("the reference gathers only whole blocks of integers");
  const int64_t bits = BitsOf(n);
  const int64_t block = n.Whole("block_size", 128);
  Expect(block > 0 && block <= kMaxSize, "its block_size is out of range");
  const bool is_packed = !n.Is("is_unpacked") && data.scalar_type() == at::kByte;
  const int64_t size = data.size(along);
  const at::Tensor indices = n.In(1).to(at::kLong).flatten();
  const at::Tensor is_outside = indices.lt(-size).logical_or(indices.ge(size));
  const auto rows = [&](const at::Tensor& x) {
    return n("index_select", {x, along, indices.remainder(size)});
  };
  const auto codes_of = [&](const at::Tensor& x) {
    return is_packed ? Unpacked(rows(x), bits) : rows(x);
  };
  const at::Tensor codes = codes_of(data);
  const auto spread = [&](const at::Tensor& x) {
    return n("index_select", {x, axis, at::arange(codes.size(axis)).floor_divide(block)});
  };
  const at::Tensor zero_points = n.Has("zero_points")
                                     ? spread(codes_of(n["zero_points"]))
                                     : codes.new_full({}, is_packed ? 1 << (bits - 1) : 0);
  const at::Tensor y =
      Dequantize(n, codes, {spread(rows(scales)), zero_points}, scales.scalar_type());
  Ints shape = y.sizes().vec();
  shape.erase(shape.begin() + along);
  shape.insert(shape.begin() + along, n.In(1).sizes().begin(), n.In(1).sizes().end());
  return n.Reshape(n("masked_fill.Scalar", {y, StartingAt(is_outside, along, y.dim()), 0}), shape);
}

}  // namespace

Table PackedWeights() {
  return {{"GatherBlockQuantized", GatherBlocks}, {"MatMulNBits", MatMulNBits}};
}

}  // namespace difftest::reference::onnx
