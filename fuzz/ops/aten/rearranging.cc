// ATen's ops that join, pad, reorder and sort.

#include <algorithm>

#include "fuzz/builder.h"

namespace difftest::fuzz {
namespace {

using namespace dtypes;

void Join(Builder& b) {
  const bool stacks = b.op() == "aten.stack";
  const Ref x = b.Self({kNumbersAndBool, stacks ? 0 : 1, 4});
  const int64_t rank = b.rank(x) + (stacks ? 1 : 0);
  const int64_t axis = b.Between(0, rank - 1);
  Refs parts = {x};
  for (int64_t more = b.Pick({0, 1, 1, 1, 2, 3}); more > 0; --more) {
    Shape shape = b.shape(x);
    if (!stacks && b.Flip()) shape[axis] = b.Between(0, 3);
    if (!stacks && b.OneIn(20)) shape = {0};
    const DType dtype = b.OneIn(8) ? b.Pick(kNumbersAndBool) : b.dtype(x);
    const Ref part = b.Other(dtype, shape);
    parts.insert(b.OneIn(3) ? parts.begin() : parts.end(), part);
  }
  b.Emit({parts, b.Spelled(axis, rank)});
}

void Flip(Builder& b) {
  const Ref x = b.Self({kNumbersAndBool, 1});
  b.Emit({x, b.Axes(b.rank(x))});
}

void Roll(Builder& b) {
  const Ref x = b.Self({kNumbersAndBool, 1});
  const Ints axes = b.OneIn(5) ? Ints() : b.Axes(b.rank(x));
  Ints shifts(std::max<size_t>(axes.size(), 1));
  for (int64_t& shift : shifts) shift = b.Between(-9, 9);
  b.Emit({x, shifts, axes});
}

void PadWithNumber(Builder& b) {
  const Ref x = b.Self({kNumbersAndBool, 1});
  Ints amounts;
  for (int64_t axis = b.Between(0, b.rank(x) - 1); axis < b.rank(x); ++axis) {
    const int64_t least = b.shape(x)[axis] > 2 ? -1 : 0;
    amounts.insert(amounts.begin(), {b.Between(least, 2), b.Between(least, 2)});
  }
  b.Emit({x, amounts, b.Number(b.dtype(x))});
}

void Triangle(Builder& b) { b.Emit({b.Self({kNumbersAndBool, 2}), b.Between(-3, 3)}); }

void RepeatEach(Builder& b) {
  const Ref x = b.Self({kNumbersAndBool, 1, 4});
  b.Emit({x, b.Between(1, 3), b.OneIn(4) ? Operand() : b.Axis(b.rank(x))});
}

void Differences(Builder& b) {
  const Ref x = b.Self({kNumbersAndBool, 1, 4, false});
  const int64_t axis = b.Between(0, b.rank(x) - 1);
  Shape end = b.shape(x);
  end[axis] = b.Between(1, 2);
  const auto maybe_end = [&] { return b.Flip() ? Operand() : b.Other(b.dtype(x), end); };
  b.Emit({x, b.Pick({1, 1, 2}), b.Spelled(axis, b.rank(x)), maybe_end(), maybe_end()});
}

void Sort(Builder& b) {
  const Ref x = b.Self({kNumbers});
  std::vector<Operand> operands = {x, b.Axis(std::max<int64_t>(b.rank(x), 1)), b.Flip()};
  if (b.op().ends_with(".stable")) operands.insert(operands.begin() + 1, true);
  b.Emit(operands, b.op().starts_with("aten.sort") ? 2 : 1);
}

void TopK(Builder& b) {
  const Ref x = b.Self({kNumbers, 1, 5, false});
  const int64_t axis = b.Between(0, b.rank(x) - 1);
  b.Emit({x, b.Size(b.shape(x)[axis]), b.Spelled(axis, b.rank(x)), !b.OneIn(3), true}, 2);
}

void Extreme(Builder& b) {
  const Ref x = b.Self({kNumbers, 0, 5, false});
  const bool gives_values = b.op().ends_with(".dim");
  b.Emit({x, !gives_values && b.OneIn(4) ? Operand() : b.Axis(std::max<int64_t>(b.rank(x), 1)),
          b.Flip()},
         gives_values ? 2 : 1);
}

void Eye(Builder& b) {
  std::vector<Operand> operands = {b.Between(0, 9)};
  if (b.op().ends_with(".m")) operands.emplace_back(b.Between(0, 9));
  operands.push_back(b.Maybe(ScalarTypeCode(b.Pick(kNumbersAndBool))));
  b.Emit(operands);
}

void OneHot(Builder& b) {
  const int64_t classes = b.Size(9);
  b.Emit(
      {b.Input(FillBetween(kI64, b.Sizes(b.Between(0, 2), 5), 0, classes - 1, b.Bits())), classes});
}

}  // namespace

OpTable AtenRearranging() {
  using enum Role;
  return WithFreeStrides({
      {"aten.argmax", "self dim? keepdim=0", Extreme, kReduction, 3},
      {"aten.argmin", "self dim? keepdim=0", Extreme, kReduction},
      {"aten.argsort", "self dim=-1 descending=0", Sort, kOther, 1},
      {"aten.argsort.stable", "self stable dim=-1 descending=0", Sort, kOther, 1},
      {"aten.cat", "tensors dim=0", Join, kCopy, 6},
      {"aten.constant_pad_nd", "self pad value=0", PadWithNumber, kCopy, 3},
      {"aten.diff", "self n=1 dim=-1 prepend? append?", Differences, kOther, 1},
      {"aten.eye", "n dtype? layout? device? pin_memory?", Eye, kOther, 1},
      {"aten.eye.m", "n m dtype? layout? device? pin_memory?", Eye, kOther, 1},
      {"aten.flip", "self dims", Flip, kCopy},
      {"aten.max.dim", "self dim keepdim=0", Extreme, kReduction},
      {"aten.min.dim", "self dim keepdim=0", Extreme, kReduction},
      {"aten.one_hot", "self num_classes", OneHot, kOther, 1},
      {"aten.repeat_interleave.self_int", "self repeats dim? output_size?", RepeatEach, kOther, 1},
      {"aten.roll", "self shifts dims", Roll, kCopy, 1},
      {"aten.sort", "self dim=-1 descending=0", Sort},
      {"aten.sort.stable", "self stable dim=-1 descending=0", Sort, kOther, 1},
      {"aten.stack", "tensors dim=0", Join, kCopy},
      {"aten.topk", "self k dim=-1 largest=1 sorted=1", TopK, kOther, 3},
      {"aten.tril", "self diagonal=0", Triangle, kOther, 1},
      {"aten.triu", "self diagonal=0", Triangle, kOther, 1},
  });
}

}  // namespace difftest::fuzz
