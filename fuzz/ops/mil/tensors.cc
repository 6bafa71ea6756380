// MIL's ops that rearrange elements, or make them from a shape.

#include <algorithm>

#include "fuzz/builder.h"
#include "fuzz/ops/operands.h"

namespace difftest::fuzz {
namespace {

using namespace dtypes;

Ref Elements(Builder& b, int64_t most_rank = 5) { return b.Self({kMilAny, 1, most_rank, false}); }

void SliceByIndex(Builder& b) {
  const Ref x = Elements(b);
  Ints begin;
  Ints end;
  Ints stride;
  std::array<Ints, 3> masks;  // Of the beginning, of the end, and of what is squeezed.
  const bool has_strides = !b.OneIn(3);
  for (const int64_t size : b.shape(x)) {
    stride.push_back(has_strides ? b.Pick({1, 1, 1, 2, 3, -1, -1, -2}) : 1);
    const bool squeezes = b.OneIn(8);
    const int64_t low = b.Between(0, size / 2);
    const int64_t high = b.Between(low, size - 1);
    begin.push_back(b.Spelled(stride.back() > 0 ? low : high, size));
    const int64_t past = stride.back() > 0 ? high + 1 : low - 1 - size;
    end.push_back(b.OneIn(12) ? b.Between(-size - 3, size + 3) : past);
    masks[0].push_back(b.OneIn(4) ? 1 : 0);
    masks[1].push_back(b.OneIn(4) ? 1 : 0);
    masks[2].push_back(squeezes ? 1 : 0);
  }
  b.Emit({x, begin, end, has_strides ? stride : Operand(), b.Maybe(masks[0]), b.Maybe(masks[1]),
          b.Maybe(masks[2])});
}

Refs Parts(Builder& b, Ref x, std::optional<int64_t> free_axis) {
  Refs parts = {x};
  for (int64_t count = b.Between(0, 3); count > 0; --count) {
    Shape shape = b.shape(x);
    if (free_axis && b.Flip()) shape[*free_axis] = b.Size(shape[*free_axis] + 2);
    const Ref part = b.Other(b.dtype(x), shape);
    parts.insert(b.Flip() ? parts.begin() : parts.end(), part);
  }
  return parts;
}

void Concat(Builder& b) {
  const Ref x = Elements(b);
  const int64_t axis = b.Between(0, b.rank(x) - 1);
  const bool interleaves = b.OneIn(4);
  b.Emit({Parts(b, x, interleaves ? std::nullopt : std::optional(axis)), b.Spelled(axis, b.rank(x)),
          interleaves});
}

void Stack(Builder& b) {
  const Ref x = Elements(b, 4);
  b.Emit({Parts(b, x, std::nullopt), b.Axis(b.rank(x) + 1)});
}

void Split(Builder& b) {
  const Ref x = Elements(b);
  const int64_t axis = b.Between(0, b.rank(x) - 1);
  const int64_t size = b.shape(x)[axis];
  const int64_t count = b.Between(1, std::min<int64_t>(size, 4));
  Ints sizes(count, 1);
  for (int64_t left = size - count, i = 0; left > 0; ++i) {
    const int64_t share = b.Between(1, left);
    sizes[i % count] += share;
    left -= share;
  }
  const bool is_even = size % count == 0 && b.Flip();
  b.Emit({x, is_even ? count : Operand(), is_even ? Operand() : sizes, b.Spelled(axis, b.rank(x))},
         count);
}

void Reshape(Builder& b) {
  const Ref x = Elements(b);
  Shape shape = Factorize(b, ElementCount(b.shape(x)));
  if (std::ssize(shape) == b.rank(x) && shape[0] == b.shape(x)[0]) shape[0] = 0;
  if (b.OneIn(3)) shape.back() = -1;
  b.Emit({x, shape});
}

void Transpose(Builder& b) {
  const Ref x = Elements(b);
  b.Emit({x, DrawAxes(b, b.rank(x), b.rank(x))});
}

void ExpandDims(Builder& b) {
  const Ref x = b.Self({kMilAny, 0, 3, false});
  const int64_t added = b.Between(1, 2);
  b.Emit({x, DrawAxes(b, b.rank(x) + added, added)});
}

void Squeeze(Builder& b) {
  const Ref x = Elements(b);
  b.Emit({x, b.Maybe(b.Axes(b.rank(x)))});
}

void Pad(Builder& b) {
  const Ref x = b.Self({kMilFloats, 1, 5, false});
  const auto mode = b.Pick<std::string>({"constant", "reflect", "replicate"});
  const Shape shape = b.shape(x);
  Ints amounts;
  for (int64_t axis = b.rank(x) - b.Between(1, std::min<int64_t>(b.rank(x), 2)); axis < b.rank(x);
       ++axis) {
    const int64_t most = mode == "reflect" ? std::min<int64_t>(shape[axis] - 1, 3) : 3;
    amounts.insert(amounts.end(), {b.Between(0, most), b.Between(0, most)});
  }
  b.Emit({x, amounts, mode, b.Flip() ? Operand() : b.Constant(b.Data(b.dtype(x), {}))});
}

void Gather(Builder& b) {
  const Ref x = Elements(b, 4);
  const int64_t axis = b.Between(0, b.rank(x) - 1);
  const int64_t size = b.shape(x)[axis];
  Shape shape = b.shape(x);
  shape[axis] = b.Size(size + 2);
  if (b.op() == "mil.gather")
    shape = b.Pick<Shape>({{}, {shape[axis]}, {shape[axis]}, {2, b.Size(3)}});
  const int64_t least = b.Flip() ? 0 : -size;
  const Tensor indices = FillBetween(kI32, shape, least, size - 1, b.Bits());
  b.Emit({x, b.Flip() ? b.Input(indices) : b.Constant(indices), b.Spelled(axis, b.rank(x))});
}

void Tile(Builder& b) {
  const Ref x = Elements(b);
  Ints counts(b.rank(x));
  for (int64_t& count : counts) count = b.Pick({1, 1, 1, 2, 3});
  b.Emit({x, counts});
}

void Range1d(Builder& b) {
  const DType dtype = b.Pick(kMilNumbers);
  const double step =
      IsFloat(dtype) ? b.Pick({1.0, 0.5, -0.25, 0.3}) : b.Pick({1.0, 2.0, -1.0, -3.0});
  const auto start = static_cast<double>(b.Between(-5, 5));
  const double end = start + std::copysign(static_cast<double>(b.Size(30)), step);
  const auto scalar = [&](double value) { return b.Constant(Tensor::Full(dtype, {}, value)); };
  b.Emit({scalar(end), scalar(start), scalar(step)});
}

void PixelBuffer(Builder& b) { b.Emit({b.Input(b.Data(kU8, {b.Size(9), b.Size(20), 4}))}); }

}  // namespace

OpTable MilTensors() {
  using enum Role;
  return {
      {"mil.concat", "values axis interleave=0", Concat, kOther, 5},
      {"mil.expand_dims", "x axes", ExpandDims, kView},
      {"mil.gather", "x indices axis=0", Gather, kOther, 4},
      {"mil.gather_along_axis", "x indices axis=0", Gather, kOther, 3},
      {"mil.pad", "x pad mode? constant_val?", Pad, kOther, 5},
      {"mil.pixel_buffer_to_tensor", "input", PixelBuffer, kView, 1},
      {"mil.range_1d", "end start step", Range1d, kOther, 1},
      {"mil.reshape", "x shape", Reshape, kView, 3},
      {"mil.shape", "x", [](Builder& b) { b.Emit({Elements(b)}); }, kOther, 1},
      {"mil.slice_by_index", "x begin end stride=1 begin_mask=0 end_mask=0 squeeze_mask=0",
       SliceByIndex, kView, 6},
      {"mil.split", "x num_splits split_sizes axis", Split, kView, 3},
      {"mil.squeeze", "x axes?", Squeeze, kView},
      {"mil.stack", "values axis", Stack},
      {"mil.tile", "x reps", Tile},
      {"mil.transpose", "x perm", Transpose, kView, 4},
  };
}

}  // namespace difftest::fuzz
