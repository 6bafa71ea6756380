// ATen's views, copies and casts, and the ops that make a tensor out of numbers.

#include <algorithm>
#include <limits>

#include "fuzz/builder.h"
#include "fuzz/ops/float8.h"
#include "fuzz/ops/operands.h"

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
  b.Emit({x, DrawAxes(b, b.rank(x), b.rank(x))});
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
  const auto [x, to] = DrawCast(b, kAny);
  const int64_t dtype = ScalarTypeCode(to);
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
  const bool is_real = b.OneIn(3);
  const double unit = is_real ? b.Pick({0.5, 0.1, 0.3}) : 1;
  const auto number = [&](int64_t n) {
    return is_real ? Operand(static_cast<double>(n) * unit) : n;
  };
  const int64_t start = b.op() == "aten.arange" ? 0 : b.Between(-5, 5);
  const int64_t step = b.op().ends_with("step") ? b.Pick({1, 2, 3, -1, -2}) : 1;
  std::vector operands = {number(start + (step > 0 ? 1 : -1) * b.AnyShape(1, true)[0])};
  if (b.op() != "aten.arange") operands.insert(operands.begin(), number(start));
  if (b.op().ends_with("step")) operands.push_back(number(step));
  operands.push_back(
      b.Maybe(ScalarTypeCode(is_real ? b.Pick({kF32, kF64}) : b.Pick({kF32, kF64, kI32, kI64}))));
  b.Emit(operands);
}

void NewFull(Builder& b) {
  const Ref x = b.Self({kNumbersAndBool});
  b.Emit({x, b.AnyShape(b.Between(0, 3), true), b.Number(b.dtype(x))});
}

// Only its shape and its dtype can be judged.
Generator Filled(const Generator& empty) {
  return [empty](Builder& b) {
    empty(b);
    b.Add("aten.ones_like", {b.result().steps.back().results[0]}, kF32, {});
  };
}

void EmptyStrided(Builder& b) {
  const Shape shape = b.AnyShape(2);
  b.Emit({shape, b.Flip() ? Ints{shape[1], 1} : Ints{1, shape[0]}, MaybeDType(b)});
}

void FromNumber(Builder& b) {
  const DType dtype = b.Pick({kF32, kF64, kI64});
  b.result()[b.Emit({b.Number(dtype)})] = {.dtype = dtype, .declares_dtype = true};
}

void DropoutWithMask(Builder& b) { b.Emit({b.Self({kFloats, 0, 5, false}), 0.5, false}, 2); }

void SqueezeSeveral(Builder& b) {
  const Ref x = b.Self({kAny, 1});
  b.Emit(b.op() == "aten.squeeze" ? std::vector<Operand>{x}
                                  : std::vector<Operand>{x, b.Axes(b.rank(x))});
}

void Narrow(Builder& b) {
  const Ref x = b.Self({kAny, 1, 5, false});
  const int64_t axis = b.Between(0, b.rank(x) - 1);
  const int64_t size = b.shape(x)[axis];
  const int64_t start = b.Between(0, size - 1);
  if (b.op() == "aten.narrow") {
    b.Emit({x, b.Spelled(axis, b.rank(x)), b.Spelled(start, size), b.Between(1, size - start)});
  } else {
    b.Emit(
        {x, b.Spelled(axis, b.rank(x)), b.Between(1, std::min<int64_t>(size, 4)), b.Between(1, 3)});
  }
}

void Unflatten(Builder& b) {
  const Ref x = b.Self({kAny, 1, 3, false});
  const int64_t axis = b.Between(0, b.rank(x) - 1);
  Shape sizes = Factorize(b, b.shape(x)[axis]);
  if (b.Flip()) sizes.back() = -1;
  b.Emit({x, b.Spelled(axis, b.rank(x)), sizes});
}

void Diagonal(Builder& b) {
  const Ref x = b.Self({kNumbersAndBool, 2});
  const Ints axes = b.Permutation(b.rank(x));
  const int64_t offset = b.Flip() ? 0 : b.Between(-2, 2);
  std::vector<Operand> operands = {x, offset, b.Spelled(axes[0], b.rank(x)),
                                   b.Spelled(axes[1], b.rank(x))};
  if (b.op() == "aten.diagonal_scatter") {
    Shape shape;
    for (int64_t axis = 0; axis < b.rank(x); ++axis) {
      if (axis != axes[0] && axis != axes[1]) shape.push_back(b.shape(x)[axis]);
    }
    shape.push_back(std::max<int64_t>(std::min(b.shape(x)[axes[0]] + std::min<int64_t>(offset, 0),
                                               b.shape(x)[axes[1]] - std::max<int64_t>(offset, 0)),
                                      0));
    operands.insert(operands.begin() + 1, b.Other(b.dtype(x), shape));
  }
  b.Emit(operands);
}

void ReplaceSlice(Builder& b) {
  const Ref x = b.Self({kNumbersAndBool, 1, 5, false});
  const int64_t axis = b.Between(0, b.rank(x) - 1);
  Shape shape = b.shape(x);
  const int64_t size = shape[axis];
  const int64_t start = b.Between(0, size - 1);
  if (b.op() == "aten.select_scatter") {
    shape.erase(shape.begin() + axis);
    b.Emit({x, b.Other(b.dtype(x), shape), b.Spelled(axis, b.rank(x)), b.Spelled(start, size)});
    return;
  }
  const int64_t end = b.Between(start + 1, size);
  const int64_t step = b.Pick({1, 1, 2, 3});
  shape[axis] = (end - start + step - 1) / step;
  b.Emit({x, b.Other(b.dtype(x), shape), b.Spelled(axis, b.rank(x)), b.Spelled(start, size),
          end == size ? Operand() : end, step});
}

// Into at most four parts.
void Split(Builder& b) {
  const bool unbinds = b.op() == "aten.unbind.int";
  const Ref x = b.Self({kAny, 1, 5, false, false, unbinds ? b.Sizes(b.Between(1, 3), 4) : Shape()});
  const Shape shape = b.shape(x);
  const int64_t axis =
      unbinds ? std::ranges::min_element(shape) - shape.begin() : b.Between(0, b.rank(x) - 1);
  const int64_t size = shape[axis];
  const int64_t parts = b.Between(1, 4);
  const int64_t each = (size + parts - 1) / parts;
  if (unbinds) {
    b.Emit({x, b.Spelled(axis, b.rank(x))}, size);
  } else if (b.op() == "aten.split_with_sizes") {
    Ints sizes = {size};
    while (std::ssize(sizes) < parts) {
      sizes.push_back(b.Between(0, sizes[0]));
      sizes[0] -= sizes.back();
    }
    b.Emit({x, sizes, b.Spelled(axis, b.rank(x))}, parts);
  } else {
    b.Emit({x, b.op() == "aten.chunk" ? parts : each, b.Spelled(axis, b.rank(x))},
           (size + each - 1) / each);
  }
}

void AsStrided(Builder& b) {
  const Shape shape = b.Sizes(b.Between(0, 3), 5);
  Ints strides;
  const int64_t offset = b.Between(0, 3);
  int64_t needed = offset + 1;
  for (const int64_t size : shape) needed += (size - 1) * strides.emplace_back(b.Between(0, 6));
  const DType dtype = b.Pick(kAny);
  b.Emit({b.Input(b.Data(dtype, {b.Between(1, 2), needed})), shape, strides, b.Maybe(offset)});
}

void Resize(Builder& b) {
  const DType dtype = b.Pick(kNumbersAndBool);
  const Shape shape = b.AnyShape(b.Between(1, 3));
  const Ref copy = b.Add("aten.clone", {b.Input(b.Data(dtype, shape))}, dtype, shape);
  b.Emit({copy, Factorize(b, b.Between(1, ElementCount(shape)))});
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
          {"aten.arange.start", "start end" + options, Arange, kOther, 1},
          {"aten.arange.start_step", "start end step=1" + options, Arange},
          {"aten.as_strided", "self size stride storage_offset?", AsStrided, kAlone},
          {"aten.chunk", "self chunks dim=0", Split, kView, 1},
          {"aten.clone", "self memory_format?", Clone, kCopy, 5},
          {"aten.contiguous", "self memory_format=0", Contiguous, kView},
          {"aten.detach", "self", Identity, kView, 1},
          {"aten.diagonal", "self offset=0 dim1 dim2", Diagonal, kView},
          {"aten.embedding", "weight indices padding_idx=-1 scale_grad_by_freq=0 sparse=0",
           Embedding},
          {"aten.expand", "self size implicit=0", Expand, kView},
          {"aten.flatten.using_ints", "self start_dim=0 end_dim=-1", Flatten, kView},
          {"aten.full", "size fill_value" + options, Full, kOther, 1},
          {"aten.full_like", "self fill_value" + options + " memory_format?", FullLike, kOther, 1},
          {"aten.lift_fresh_copy", "self", Identity, kCopy, 1},
          {"aten.narrow", "self dim start length", Narrow, kView, 1},
          {"aten.new_full", "self size fill_value" + options, NewFull, kOther, 1},
          {"aten.new_ones", "self size" + options, New, kOther, 1},
          {"aten.new_zeros", "self size" + options, New, kOther, 1},
          {"aten.ones", "size" + options, FromSize, kOther, 1},
          {"aten.ones_like", "self" + options + " memory_format?", Like, kOther, 1},
          {"aten.movedim.int", "self source destination", Transpose, kView, 1},
          {"aten.mT", "self", [](Builder& b) { b.Emit({b.Self({kAny, 2})}); }, kView, 1},
          {"aten.numpy_T", "self", [](Builder& b) { b.Emit({b.Self({kAny, 2, 2})}); }, kView, 1},
          {"aten.permute", "self dims", Permute, kView, 4},
          {"aten.repeat", "self repeats", Repeat},
          {"aten.reshape", "self shape", Reshape, kView, 3},
          {"aten.resize_", "self size memory_format?", Resize, kAlone, 1},
          {"aten.scalar_tensor", "s" + options, Full, kOther, 1},
          {"aten.select.int", "self dim index", Select, kView, 3},
          {"aten.slice.Tensor", "self dim start=0 end? step=1", Slice, kView, 5},
          {"aten.split.Tensor", "self split_size dim=0", Split, kView, 1},
          {"aten.split_with_sizes", "self split_sizes dim=0", Split, kView},
          {"aten.squeeze", "self", SqueezeSeveral, kView, 1},
          {"aten.squeeze.dim", "self dim", AlongAxis(0), kView, 1},
          {"aten.squeeze.dims", "self dim", SqueezeSeveral, kView, 1},
          {"aten.t", "self", [](Builder& b) { b.Emit({b.Self({kAny, 0, 2})}); }, kView},
          {"aten.tile", "self dims", Repeat, kOther, 1},
          {"aten.to.dtype", "self dtype non_blocking=0 copy=0 memory_format?", Cast, kView, 3},
          {"aten.transpose.int", "self dim0 dim1", Transpose, kView, 4},
          {"aten.unbind.int", "self dim=0", Split, kView, 1},
          {"aten.unflatten.int", "self dim sizes", Unflatten, kView, 1},
          {"aten.unfold", "self dimension size step", Narrow, kView, 1},
          {"aten.unsqueeze", "self dim", AlongAxis(1), kView},
          {"aten.view", "self size", Reshape, kView, 3},
          {"aten.zeros", "size" + options, FromSize, kOther, 1},
          {"aten.zeros_like", "self" + options + " memory_format?", Like, kOther, 1},
          {"prim.NumToTensor.Scalar", "a", FromNumber, kOther, 1},
          {"prims.collapse", "a start end", Flatten, kView, 1},
          {"prims.convert_element_type", "a dtype", Cast, kCopy},
      });
  std::ranges::move(
      WithFreeStrides({
          {"aten.diagonal_scatter", "self src offset=0 dim1 dim2", Diagonal, kOther, 1},
          {"aten.empty.memory_format", "size" + options + " memory_format?", Filled(FromSize),
           kAlone, 1},
          {"aten.empty_like", "self" + options + " memory_format?", Filled(Like), kAlone, 1},
          {"aten.empty_strided", "size stride" + options, Filled(EmptyStrided), kAlone, 1},
          {"aten.native_dropout", "input p train", DropoutWithMask, kOther, 1},
          {"aten.new_empty", "self size" + options, Filled(New), kAlone, 1},
          {"aten.select_scatter", "self src dim index", ReplaceSlice},
          {"aten.slice_scatter", "self src dim start=0 end? step=1", ReplaceSlice},
      }),
      std::back_inserter(ops));
  return ops;
}

}  // namespace difftest::fuzz
