// ATen's views, copies and casts, and the ops that make a tensor out of numbers.

#include <algorithm>
#include <limits>

#include "fuzz/builder.h"

namespace difftest::fuzz {
namespace {

using namespace dtypes;

Operand MaybeDType(Builder& b) { return b.Maybe(ScalarTypeCode(b.Pick(kNumbersAndBool))); }

// Contiguous, preserved or channels last.
Operand MaybeFormat(Builder& b, Ref x) { return b.Maybe(b.Between(0, b.rank(x) == 4 ? 2 : 1)); }

void Identity(Builder& b) { b.Emit({b.Self({kAny})}); }

void Reshape(Builder& b) {
  const Ref x = b.Self({kAny});
  const int64_t count = ElementCount(b.shape(x));
  Shape shape = Factorize(b, count);
  if (count > 0 && b.OneIn(3)) shape[b.Between(0, std::ssize(shape) - 1)] = -1;
  b.Emit({x, shape});
}

void Flatten(Builder& b) {
  const Ref x = b.Self({kAny, 1});
  const int64_t first = b.Between(0, b.rank(x) - 1);
  const int64_t last = b.Between(first, b.rank(x) - 1);
  if (b.op() == "prims.collapse") {
    b.Emit({x, first, last});
  } else {
    b.Emit({x, b.Spelled(first, b.rank(x)), b.Spelled(last, b.rank(x))});
  }
}

void Expand(Builder& b) {
  const Ref x = b.Self({kAny, 0, 4});
  Shape shape = b.shape(x);
  for (int64_t& size : shape) {
    if (b.Flip()) size = size == 1 ? b.Between(1, 4) : -1;
  }
  if (b.Flip()) shape.insert(shape.begin(), b.Between(1, 3));
  b.Emit({x, shape, false});
}

void Permute(Builder& b) {
  const Ref x = b.Self({kAny});
  Ints order = b.Permutation(b.rank(x));
  for (int64_t& axis : order) axis = b.Spelled(axis, b.rank(x));
  b.Emit({x, order});
}

void Transpose(Builder& b) {
  const Ref x = b.Self({kAny, 1});
  b.Emit({x, b.Axis(b.rank(x)), b.Axis(b.rank(x))});
}

void Slice(Builder& b) {
  const Ref x = b.Self({kAny, 1});
  const int64_t axis = b.Between(0, b.rank(x) - 1);
  const int64_t size = b.shape(x)[axis];
  const auto spelled = [&](int64_t index) {
    return b.Weighted<Operand>({{6, index},
                                {3, index - size},
                                {2, kNone},
                                {1, -size - b.Between(1, 3)},
                                {1, b.Between(-size, size + 3)}});
  };
  const int64_t start = b.Between(0, size / 2);
  const int64_t end =
      b.OneIn(6) ? std::numeric_limits<int64_t>::max() : b.Between(start + 1, size + 1);
  b.Emit({x, b.Spelled(axis, b.rank(x)), spelled(start), end < size ? spelled(end) : end,
          b.Pick({1, 1, 2, 3})});
}

void Select(Builder& b) {
  const Ref x = b.Self({kAny, 1, 5, false});
  const int64_t axis = b.Between(0, b.rank(x) - 1);
  b.Emit({x, b.Spelled(axis, b.rank(x)), b.Axis(b.shape(x)[axis])});
}

Generator AlongAxis(int64_t added) {
  return [added](Builder& b) {
    const Ref x = b.Self({kAny, 0, 5 - added});
    b.Emit({x, b.Axis(std::max<int64_t>(b.rank(x) + added, 1))});
  };
}

void Contiguous(Builder& b) {
  const Ref x = b.Self({kAny});
  b.Emit({x, b.rank(x) == 4 && b.Flip() ? 2 : 0});
}

void Clone(Builder& b) {
  const Ref x = b.Self({kAny});
  b.Emit({x, MaybeFormat(b, x)});
}

void Dropout(Builder& b) { b.Emit({b.Self({kFloats}), b.Pick({0.0, 0.5}), false}); }

void Cast(Builder& b) {
  const Ref x = b.Self({kAny});
  const int64_t dtype = ScalarTypeCode(b.Pick(kAny));
  if (b.op() == "aten._to_copy") {
    b.Emit({x, dtype, kNone, kNone, kNone, false, MaybeFormat(b, x)});
  } else if (b.op() == "aten.to.dtype") {
    b.Emit({x, dtype, false, b.Flip()});
  } else {
    b.Emit({x, dtype});
  }
}

// x[1:] = x[:-1].clone(), whose copy looks needless.
void CopyShifted(Builder& b, Ref x, int64_t axis) {
  Shape shape = b.shape(x);
  const int64_t size = shape[axis]--;
  const int64_t first = b.Between(0, 1);
  const Ref from =
      b.Add("aten.slice.Tensor", {x, axis, first, size - 1 + first, 1}, b.dtype(x), shape);
  const Ref copy = b.Add("aten.clone", {from}, b.dtype(x), shape);
  b.Emit({b.Add("aten.slice.Tensor", {x, axis, 1 - first, size - first, 1}, b.dtype(x), shape),
          copy, false});
}

void Copy(Builder& b) {
  const Ref x = b.Self({kNumbersAndBool});
  if (b.in_place() && b.rank(x) > 0 && ElementCount(b.shape(x)) > 0 && b.OneIn(4))
    return CopyShifted(b, x, b.Between(0, b.rank(x) - 1));
  const DType dtype = b.OneIn(3) ? b.Pick(kNumbersAndBool) : b.dtype(x);
  b.Emit({x, b.Other(dtype, b.Partner(b.shape(x), false)), false});
}

void FillWith(Builder& b) {
  const Ref x = b.Self({kNumbersAndBool});
  b.Emit({x, b.op().ends_with(".Tensor") ? b.Other(b.dtype(x), {}) : b.Number(b.dtype(x))});
}

void Repeat(Builder& b) {
  const Ref x = b.Self({kNumbersAndBool, 0, 4});
  Ints counts(b.rank(x) + b.Between(0, 1));
  for (int64_t& count : counts) count = b.Weighted<int64_t>({{20, 1}, {8, 2}, {3, 3}, {1, 0}});
  b.Emit({x, counts});
}

void Embedding(Builder& b) {
  const Ref table = b.Self({kFloats, 2, 2, false});
  const int64_t rows = b.shape(table)[0];
  Shape shape(b.Between(0, 2));
  for (int64_t& size : shape) size = b.Size(std::min<int64_t>(b.budget() / b.shape(table)[1], 9));
  const DType dtype = b.Pick({kI64, kI32});
  b.Emit({table, b.Input(FillBetween(dtype, shape, 0, rows - 1, b.Bits())),
          b.Flip() ? -1 : b.Between(0, rows - 1), false, false});
}

void FromSize(Builder& b) { b.Emit({b.AnyShape(b.Between(0, 3), true), MaybeDType(b)}); }

void Like(Builder& b) {
  const Ref x = b.Self({kNumbersAndBool});
  b.Emit({x, MaybeDType(b), kNone, kNone, kNone, MaybeFormat(b, x)});
}

void New(Builder& b) {
  b.Emit({b.Self({kNumbersAndBool}), b.AnyShape(b.Between(0, 3), true), MaybeDType(b)});
}

void Full(Builder& b) {
  const DType dtype = b.Pick(kNumbersAndBool);
  std::vector<Operand> operands = {b.Number(dtype), b.Maybe(ScalarTypeCode(dtype))};
  if (b.op() == "aten.full") operands.insert(operands.begin(), b.AnyShape(b.Between(0, 3), true));
  b.Emit(operands);
}

void FullLike(Builder& b) {
  const Ref x = b.Self({kNumbersAndBool});
  const DType dtype = b.Flip() ? b.dtype(x) : b.Pick(kNumbersAndBool);
  b.Emit({x, b.Number(dtype), dtype == b.dtype(x) ? Operand() : ScalarTypeCode(dtype), kNone, kNone,
          kNone, MaybeFormat(b, x)});
}

void Arange(Builder& b) {
  b.Emit({b.AnyShape(1, true)[0], b.Maybe(ScalarTypeCode(b.Pick({kF32, kF64, kI32, kI64})))});
}

}  // namespace

OpTable AtenMovement() {
  using enum Role;
  const std::string options = " dtype? layout? device? pin_memory?";
  OpTable ops = {
      {"aten.copy", "self src non_blocking=0", Copy, kCopy, 4},
      {"aten.dropout", "input p=0 train=0", Dropout, kView, 1},
      {"aten.fill.Scalar", "self value", FillWith, kOther, 1},
      {"aten.fill.Tensor", "self value", FillWith, kOther, 1},
      {"aten.zero", "self", Identity, kOther, 1},
  };
  for (size_t i = 0, count = ops.size(); i < count; ++i) ops.push_back(InPlace(ops[i]));
  ops.insert(
      ops.end(),
      {
          {"aten._to_copy", "self" + options + " non_blocking=0 memory_format?", Cast, kCopy, 8},
          {"aten._unsafe_view", "self size", Reshape, kView, 1},
          {"aten.alias", "self", Identity, kView, 1},
          {"aten.arange", "end" + options, Arange, kOther, 1},
          {"aten.clone", "self memory_format?", Clone, kCopy, 5},
          {"aten.contiguous", "self memory_format=0", Contiguous, kView},
          {"aten.detach", "self", Identity, kView, 1},
          {"aten.embedding", "weight indices padding_idx=-1 scale_grad_by_freq=0 sparse=0",
           Embedding},
          {"aten.expand", "self size implicit=0", Expand, kView},
          {"aten.flatten.using_ints", "self start_dim=0 end_dim=-1", Flatten, kView},
          {"aten.full", "size fill_value" + options, Full, kOther, 1},
          {"aten.full_like", "self fill_value" + options + " memory_format?", FullLike, kOther, 1},
          {"aten.lift_fresh_copy", "self", Identity, kCopy, 1},
          {"aten.new_ones", "self size" + options, New, kOther, 1},
          {"aten.new_zeros", "self size" + options, New, kOther, 1},
          {"aten.ones", "size" + options, FromSize, kOther, 1},
          {"aten.ones_like", "self" + options + " memory_format?", Like, kOther, 1},
          {"aten.permute", "self dims", Permute, kView, 4},
          {"aten.repeat", "self repeats", Repeat},
          {"aten.reshape", "self shape", Reshape, kView, 3},
          {"aten.scalar_tensor", "s" + options, Full, kOther, 1},
          {"aten.select.int", "self dim index", Select, kView, 3},
          {"aten.slice.Tensor", "self dim start=0 end? step=1", Slice, kView, 5},
          {"aten.squeeze.dim", "self dim", AlongAxis(0), kView, 1},
          {"aten.t", "self", [](Builder& b) { b.Emit({b.Self({kAny, 0, 2})}); }, kView},
          {"aten.to.dtype", "self dtype non_blocking=0 copy=0 memory_format?", Cast, kView, 3},
          {"aten.transpose.int", "self dim0 dim1", Transpose, kView, 4},
          {"aten.unsqueeze", "self dim", AlongAxis(1), kView},
          {"aten.view", "self size", Reshape, kView, 3},
          {"aten.zeros", "size" + options, FromSize, kOther, 1},
          {"aten.zeros_like", "self" + options + " memory_format?", Like, kOther, 1},
          {"prims.collapse", "a start end", Flatten, kView, 1},
          {"prims.convert_element_type", "a dtype", Cast, kCopy},
      });
  return ops;
}

}  // namespace difftest::fuzz
