// ATen's ops that read or write elements by indices or by a mask.

#include <algorithm>

#include "fuzz/builder.h"

namespace difftest::fuzz {
namespace {

using namespace dtypes;

Ref Indices(Builder& b, const Shape& shape, int64_t least, int64_t size, DType dtype = kI64) {
  const Tensor values = FillBetween(dtype, shape, least, size - 1, b.Bits());
  return b.OneIn(3) ? b.Constant(values) : b.Input(values);
}

// No index is there twice along the axis.
Ref DistinctIndices(Builder& b, const Shape& shape, int64_t axis, int64_t size) {
  const Tensor values(kI64, shape);
  const int64_t inner = ElementCount({shape.begin() + axis + 1, shape.end()});
  const int64_t first = b.Between(0, size - 1);
  const int64_t direction = b.Flip() ? 1 : size - 1;
  for (int64_t i = 0; i < values.size(); ++i) {
    const int64_t row = i / inner / shape[axis] + i % inner;
    values.data<int64_t>()[i] = (first + row + i / inner % shape[axis] * direction) % size;
  }
  return b.Input(values);
}

Ref Table(Builder& b, DTypes dtypes = kNumbersAndBool) { return b.Self({dtypes, 1, 4, false}); }

// Indices, a mask, or neither for each of the first few axes. `picked` becomes a shape that
// broadcasts to that of x[indices].
Refs Subscripts(Builder& b, Ref x, bool may_repeat, Shape& picked) {
  const Shape shape = b.shape(x);
  const int64_t last = b.Between(0, b.rank(x) - 1);
  picked.assign(shape.begin() + last + 1, shape.end());
  if (b.OneIn(4)) {
    const int64_t first = b.Between(0, last);
    Refs list(first, kGap);
    list.push_back(b.Other(kBool, {shape.begin() + first, shape.begin() + last + 1}));
    return list;
  }
  const Shape common = may_repeat ? b.Sizes(b.Between(0, 2), 4) : Shape{b.Size(shape[last])};
  Refs list;
  for (int64_t axis = 0; axis < last; ++axis)
    list.push_back(b.Flip() ? kGap
                            : Indices(b, b.Partner(common, false), -shape[axis], shape[axis]));
  list.push_back(may_repeat
                     ? Indices(b, common, -shape[last], shape[last], b.OneIn(4) ? kI32 : kI64)
                     : DistinctIndices(b, common, 0, shape[last]));
  // Indices that are apart put their axes first.
  if (std::ranges::is_partitioned(list, [](Ref ref) { return ref == kGap; }))
    picked.insert(picked.begin(), common.begin(), common.end());
  return list;
}

void Index(Builder& b) {
  const Ref x = Table(b);
  Shape picked;
  Refs list = Subscripts(b, x, true, picked);
  // That form takes no mask.
  if (b.op() != "aten.index.Tensor" && b.dtype(list.back()) == kBool)
    list = {Indices(b, {3}, 0, b.shape(x)[0])};
  b.Emit({x, list});
}

void IndexPut(Builder& b) {
  const Ref x = Table(b);
  const bool accumulates = b.OneIn(3);
  Shape picked;
  const Refs list = Subscripts(b, x, accumulates, picked);
  b.Emit({x, list, b.Input(b.Data(b.dtype(x), b.Partner(picked, false))), accumulates});
}

// (self, axis, a vector of indices, ...)
void AtIndices(Builder& b) {
  const bool adds = b.op().starts_with("aten.index_add");
  const bool copies = b.op().starts_with("aten.index_copy");
  const bool fills = b.op().starts_with("aten.index_fill");
  const Ref x = Table(b, adds ? DTypes(kNumbers) : kNumbersAndBool);
  const int64_t axis = b.Between(0, b.rank(x) - 1);
  Shape shape = b.shape(x);
  const int64_t size = shape[axis];
  shape[axis] = b.Size(copies ? size : size + 3);
  std::vector<Operand> operands = {x, b.Spelled(axis, b.rank(x)),
                                   copies ? DistinctIndices(b, {shape[axis]}, 0, size)
                                          : Indices(b, {shape[axis]}, fills ? -size : 0, size)};
  if (fills) operands.push_back(b.Number(b.dtype(x)));
  if (adds || copies) operands.emplace_back(b.Input(b.Data(b.dtype(x), shape)));
  if (adds) operands.push_back(b.OneIn(3) ? b.Number(b.dtype(x)) : Operand(1));
  b.Emit(operands);
}

// (self, axis, indices of self's rank, ...)
void AlongIndices(Builder& b) {
  const bool reduces = b.op().starts_with("aten.scatter_reduce");
  const bool replaces = b.op().ends_with(".src");
  const Ref x = Table(b, reduces ? DTypes(kNumbers) : kNumbersAndBool);
  const int64_t axis = b.Between(0, b.rank(x) - 1);
  Shape shape = b.shape(x);
  const int64_t size = shape[axis];
  for (int64_t& other : shape) other = b.OneIn(4) ? b.Between(1, other) : other;
  shape[axis] = b.Size(replaces ? size : size + 3);
  std::vector<Operand> operands = {
      x, b.Spelled(axis, b.rank(x)),
      replaces ? DistinctIndices(b, shape, axis, size) : Indices(b, shape, 0, size)};
  shape.back() += b.OneIn(4) ? 1 : 0;
  if (b.op() == "aten.gather") {
    operands.emplace_back(false);
  } else {
    operands.push_back(b.op().ends_with(".value") ? b.Number(b.dtype(x))
                                                  : b.Input(b.Data(b.dtype(x), shape)));
  }
  if (reduces)
    operands.insert(operands.end(), {b.Pick({"sum", "mean", "prod", "amax", "amin"}), b.Flip()});
  b.Emit(operands);
}

void ByMask(Builder& b) {
  const Ref x = b.Self({kNumbersAndBool});
  std::vector<Operand> operands = {x, b.Other(kBool, b.Partner(b.shape(x), false))};
  if (b.op() != "aten.masked_select")
    operands.emplace_back(
        b.Input(b.Data(b.dtype(x), {ElementCount(b.shape(x)) + b.Between(0, 2)})));
  b.Emit(operands);
}

void EmbeddingBag(Builder& b) {
  const Ref table = b.Self({kFloats, 2, 2, false});
  const int64_t rows = b.shape(table)[0];
  std::vector<double> offsets = {0};
  for (int64_t bags = b.Between(1, 4); bags > 0; --bags)
    offsets.push_back(offsets.back() +
                      static_cast<double>(b.Between(offsets.size() == 1 ? 1 : 0, 4)));
  const auto count = static_cast<int64_t>(offsets.back());
  const bool has_end = b.Flip();
  if (!has_end) offsets.pop_back();
  const int64_t mode = b.Between(0, 2);
  std::vector<Operand> operands = {
      table,
      Indices(b, {count}, 0, rows),
      b.Input(Tensor::Of(kI64, {std::ssize(offsets)}, offsets)),
      false,
      mode,
      false,
      mode == 0 && b.Flip() ? b.Other(b.dtype(table), {count}) : Operand(),
      has_end};
  const Operand no_padding = b.op() == "aten._embedding_bag" ? Operand(-1) : kNone;
  if (b.op() != "aten.embedding_bag")
    operands.push_back(b.Flip() ? Operand(b.Between(0, rows - 1)) : no_padding);
  const Ref y = b.Emit(operands, 4);
  for (size_t i = 1; i < 4; ++i) b.result().variables[y.index + i].is_ignored = true;
}

}  // namespace

OpTable AtenIndexing() {
  using enum Role;
  const std::string bags =
      "weight indices offsets scale_grad_by_freq=0 mode=0 sparse=0 per_sample_weights? "
      "include_last_offset=0";
  const OpTable writers = {
      {"aten.index_add", "self dim index source alpha=1", AtIndices, kOther, 1},
      {"aten.index_copy", "self dim index source", AtIndices, kOther, 1},
      {"aten.index_fill.int_Scalar", "self dim index value", AtIndices, kOther, 1},
      {"aten.index_put", "self indices values accumulate=0", IndexPut, kOther, 4},
      {"aten.masked_scatter", "self mask source", ByMask, kOther, 1},
      {"aten.scatter.src", "self dim index src", AlongIndices},
      {"aten.scatter.value", "self dim index value", AlongIndices, kOther, 1},
      {"aten.scatter_add", "self dim index src", AlongIndices},
      {"aten.scatter_reduce.two", "self dim index src reduce include_self=1", AlongIndices, kOther,
       3},
  };
  OpTable ops = {
      {"aten._embedding_bag", bags + " padding_idx=-1", EmbeddingBag, kAlone},
      {"aten._unsafe_index.Tensor", "self indices", Index, kOther, 1},
      {"aten.embedding_bag", bags, EmbeddingBag, kAlone, 1},
      {"aten.embedding_bag.padding_idx", bags + " padding_idx?", EmbeddingBag, kAlone, 1},
      {"aten.gather", "self dim index sparse_grad=0", AlongIndices, kOther, 3},
      {"aten.index.Tensor", "self indices", Index, kOther, 5},
      {"aten.index_select", "self dim index", AtIndices},
      {"aten.masked_select", "self mask", ByMask, kOther, 1},
      {"aten.nonzero", "self", [](Builder& b) { b.Emit({b.Self({kNumbersAndBool})}); }, kOther, 1},
  };
  ops.insert(ops.end(), writers.begin(), writers.end());
  ops = WithFreeStrides(ops);
  std::ranges::transform(writers, std::back_inserter(ops), InPlace);
  return ops;
}

}  // namespace difftest::fuzz
