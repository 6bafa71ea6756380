// ONNX's ops that make tensors, or move their elements.

#include <algorithm>

#include "fuzz/builder.h"
#include "fuzz/ops/operands.h"

namespace difftest::fuzz {
namespace {

using namespace dtypes;

constexpr std::array kBeforeBf16 = {kF32, kF32, kF16, kF64, kI32, kI64, kU8};

Ref Filled(Builder& b, int64_t least_rank = 1) { return b.Self({kNumbers, least_rank, 4, false}); }

void Reshape(Builder& b) {
  const Ref x = Filled(b, 0);
  Shape shape = Factorize(b, ElementCount(b.shape(x)));
  if (b.rank(x) > 0 && shape[0] == b.shape(x)[0] && b.Flip()) shape[0] = 0;
  if (b.OneIn(3)) shape.back() = -1;
  b.Emit({x, shape});
}

void Squeeze(Builder& b) {
  const Ref x = b.Self({kNumbersAndBool});
  Ints axes;
  for (int64_t axis = 0; axis < b.rank(x); ++axis) {
    if (b.shape(x)[axis] == 1 && b.Flip()) axes.push_back(b.Spelled(axis, b.rank(x)));
  }
  b.Emit({x, axes.empty() ? Operand() : axes});
}

void Unsqueeze(Builder& b) {
  const Ref x = b.Self({kNumbersAndBool, 0, 3});
  const int64_t count = b.Between(1, 2);
  b.Emit({x, DrawAxes(b, b.rank(x) + count, count)});
}

void Concat(Builder& b) {
  Refs parts = {b.Self({kNumbersAndBool, 1})};
  Shape shape = b.shape(parts[0]);
  const int64_t axis = b.Between(0, std::ssize(shape) - 1);
  for (int64_t more = b.Between(0, 2); more > 0; --more) {
    shape[axis] = b.Size(shape[axis] + 2);
    parts.push_back(b.Other(b.dtype(parts[0]), shape));
  }
  b.Emit({parts, b.Spelled(axis, std::ssize(shape))});
}

void Split(Builder& b) {
  const Ref x = Filled(b);
  const int64_t axis = b.Between(0, b.rank(x) - 1);
  const int64_t size = b.shape(x)[axis];
  const int64_t first = b.Between(0, size);
  const bool is_even = size > 1 && b.Flip();
  b.Emit({x, is_even ? Operand() : Ints{first, size - first}, axis,
          is_even ? Operand(int64_t{2}) : kNone},
         2);
}

void Slice(Builder& b) {
  const Ref x = Filled(b);
  const Ints axes = b.Axes(b.rank(x));
  Ints starts;
  Ints ends;
  Ints steps;
  for (const int64_t axis : axes) {
    const int64_t size = b.shape(x)[(axis + b.rank(x)) % b.rank(x)];
    const int64_t start = b.Between(0, size - 1);
    steps.push_back(b.Pick({1, 1, 1, 2, 3, -1, -2}));
    starts.push_back(b.OneIn(8) ? b.Pick({-size - 2, size + 2}) : b.Spelled(start, size));
    const int64_t far =
        steps.back() > 0 ? b.Pick({size, INT64_MAX}) : b.Pick({-size - 1, INT64_MIN});
    ends.push_back(b.Flip() ? far : b.Between(-size, size));
  }
  b.Emit({x, starts, ends, axes, steps});
}

void Pad(Builder& b) {
  const Ref x = Filled(b);
  const std::string mode = b.Pick({"constant", "constant", "reflect", "edge", "wrap"});
  Ints pads;
  for (int64_t i = 0; i < 2 * b.rank(x); ++i) {
    const int64_t size = b.shape(x)[i % b.rank(x)];
    const int64_t most = mode == "reflect" || mode == "wrap" ? std::min<int64_t>(size - 1, 2) : 2;
    pads.push_back(b.Flip() ? 0 : b.Between(mode == "constant" && size > 2 ? -1 : 0, most));
  }
  const bool has_value = mode == "constant" && b.Flip();
  b.Emit({x, pads, has_value ? Operand(b.Constant(Tensor::Full(b.dtype(x), {}, 3))) : kNone, kNone,
          mode});
}

void Blocks(Builder& b) {
  const int64_t block = b.Between(1, 3);
  const bool to_space = b.op() == "onnx.DepthToSpace";
  const int64_t each = to_space ? 1 : block;
  const Shape shape = {b.Size(2), b.Size(3) * (to_space ? block * block : 1), b.Size(4) * each,
                       b.Size(4) * each};
  std::vector<Operand> operands = {b.Other(b.Pick(kFloats), shape), block};
  if (to_space) operands.push_back(b.Maybe("CRD"));
  b.Emit(operands);
}

void Progression(Builder& b) {
  const DType dtype = b.Pick({kF32, kF64, kI32, kI64});
  const auto number = [&](double x) { return b.Constant(Tensor::Full(dtype, {}, x)); };
  const double step = (IsFloat(dtype) ? 0.25 : 1) * b.Pick({1, 2, 3, -1, -2});
  const auto start = static_cast<double>(b.Between(-5, 5));
  b.Emit(
      {number(start), number(start + step * static_cast<double>(b.Between(1, 20))), number(step)});
}

// Of that shape. Along `axis`, no two in a row of them are the same place.
Ref Indices(Builder& b, const Shape& shape, int64_t size, int64_t axis = -1) {
  const Tensor indices(kI64, shape);
  const int64_t inner = axis < 0 ? 1 : ElementCount({shape.begin() + axis + 1, shape.end()});
  const Ints order = b.Permutation(size);
  for (int64_t i = 0; i < indices.size(); ++i) {
    const int64_t place = axis < 0 ? b.Between(0, size - 1) : order[(i / inner + i % inner) % size];
    indices.Set(i, static_cast<double>(b.Spelled(place, size)));
  }
  return b.Constant(indices);
}

void Gather(Builder& b) {
  const Ref x = Filled(b);
  const int64_t axis = b.Between(0, b.rank(x) - 1);
  const Shape shape = b.Sizes(b.Between(0, 2), 3);
  b.Emit({x, Indices(b, shape, b.shape(x)[axis]), b.Spelled(axis, b.rank(x))});
}

Operand Combination(Builder& b) { return b.Maybe(b.Pick({"add", "mul", "max", "min"})); }

void ByElements(Builder& b) {
  const bool is_old = b.op() == "onnx.Scatter";
  const Ref x = is_old ? b.Self({kBeforeBf16, 1, 4, false}) : Filled(b);
  const int64_t axis = b.Between(0, b.rank(x) - 1);
  Shape shape = b.shape(x);
  for (int64_t& size : shape) size = b.Flip() ? size : b.Size(size);
  const Ref indices = Indices(b, shape, b.shape(x)[axis], axis);
  if (b.op() == "onnx.GatherElements") {
    b.Emit({x, indices, axis});
  } else if (is_old) {
    b.Emit({x, indices, b.Other(b.dtype(x), shape), axis});
  } else {
    b.Emit({x, indices, b.Other(b.dtype(x), shape), axis, Combination(b)});
  }
}

void ByTuples(Builder& b) {
  const Ref x = Filled(b);
  Shape shape = b.shape(x);
  if (b.op() == "onnx.ScatterND") {
    const int64_t size = std::exchange(shape[0], b.Size(shape[0]));
    b.Emit({x, Indices(b, {shape[0], 1}, size, 0), b.Other(b.dtype(x), shape), Combination(b)});
    return;
  }
  const int64_t batch_axes = b.Between(0, b.rank(x) - 1);
  Shape tuples(shape.begin(), shape.begin() + batch_axes);
  tuples.insert(tuples.end(), {b.Size(3), b.Between(1, b.rank(x) - batch_axes)});
  b.Emit({x, Indices(b, tuples, *std::min_element(shape.begin() + batch_axes, shape.end())),
          batch_axes});
}

void Compress(Builder& b) {
  const Ref x = Filled(b);
  const int64_t axis = b.Between(0, b.rank(x) - 1);
  b.Emit({x, b.Other(kBool, {b.shape(x)[axis]}), b.Maybe(axis)});
}

void OneHot(Builder& b) {
  const int64_t depth = b.Size(9);
  const Shape shape = b.Sizes(b.Between(1, 2), 5);
  b.Emit({Indices(b, shape, depth + 1),
          b.Constant(Tensor::Full(kI64, {}, static_cast<double>(depth))),
          b.Constant(Tensor::Of(kF32, {2}, {-1, 2})), b.Axis(std::ssize(shape) + 1)});
}

// For each of so many rows, a number from 0 to `most`.
Ref Counts(Builder& b, int64_t rows, int64_t most) {
  const Tensor counts(kI64, {rows});
  for (int64_t i = 0; i < rows; ++i) counts.Set(i, static_cast<double>(b.Between(0, most)));
  return b.Input(counts);
}

void ReverseRows(Builder& b) {
  const Ref x = b.Self({kBeforeBf16, 2, 4, false});
  const int64_t time = b.Between(0, 1);
  b.Emit({x, Counts(b, b.shape(x)[1 - time], b.shape(x)[time]), 1 - time, time});
}

void UpdateCache(Builder& b) {
  const Ref cache = Filled(b, 2);
  Shape shape = b.shape(cache);
  const int64_t axis = b.Between(1, b.rank(cache) - 1);
  const int64_t capacity = std::exchange(shape[axis], b.Size(shape[axis]));
  const bool wraps = b.Flip();
  b.Emit({cache, b.Other(b.dtype(cache), shape),
          b.Maybe(Counts(b, shape[0], wraps ? 2 * capacity : capacity - shape[axis])),
          b.Spelled(axis, b.rank(cache)), wraps ? Operand("circular") : kNone});
}

void Columns(Builder& b) {
  const int64_t rank = b.Between(2, 3);
  const Ints block = b.Sizes(rank, 3);
  const Ints dilations = b.Sizes(rank, 2);
  const Ints strides = b.Sizes(rank, 3);
  Ints image;
  Ints pads(2 * rank);
  for (int64_t& pad : pads) pad = b.Between(0, 1);
  int64_t patches = 1;
  for (int64_t i = 0; i < rank; ++i) {
    const int64_t room = b.Between(0, 4);
    image.push_back(dilations[i] * (block[i] - 1) + 1 + room);
    patches *= (room + pads[i] + pads[rank + i]) / strides[i] + 1;
  }
  b.Emit({b.Other(b.Pick(kFloats), {b.Size(2), b.Size(2) * ElementCount(block), patches}), image,
          block, dilations, pads, strides});
}

// (x, and what `argument` gives for it)
Generator With(const std::function<Operand(Builder&, Ref)>& argument, int64_t least_rank = 0) {
  return [=](Builder& b) {
    const Ref x = Filled(b, least_rank);
    b.Emit({x, argument(b, x)});
  };
}

}  // namespace

OpTable OnnxTensors() {
  using enum Role;
  const auto alone = [](Builder& b) { b.Emit({b.Self({kNumbersAndBool, 1})}); };
  return WithPrefix(
      "onnx.",
      {
          {"Col2Im", "input image_shape block_shape dilations=1 pads=0 strides=1", Columns, kOther,
           1},
          {"Compress", "input condition axis?", Compress, kCopy, 1},
          {"Concat", "inputs axis", Concat, kCopy, 4},
          {"ConstantOfShape", "input value?",
           [](Builder& b) {
             b.Emit({b.Sizes(2, 5), b.Constant(Tensor::Full(b.Pick(kNumbers), {1}, 3))});
           },
           kOther, 1},
          {"DepthToSpace", "input blocksize mode?", Blocks, kOther, 1},
          {"Expand", "input shape",
           With([](Builder& b, Ref x) { return b.Partner(b.shape(x), true); }), kView},
          {"EyeLike", "input k=0",
           [](Builder& b) { b.Emit({b.Self({kFloats, 2, 2, false}), b.Between(-2, 2)}); }, kOther,
           1},
          {"Flatten", "input axis?",
           With([](Builder& b, Ref x) { return b.Between(-b.rank(x), b.rank(x)); }), kView},
          {"Gather", "data indices axis=0", Gather, kCopy, 4},
          {"GatherElements", "data indices axis=0", ByElements, kCopy},
          {"GatherND", "data indices batch_dims=0", ByTuples, kCopy},
          {"NonZero", "X", alone, kOther, 1},
          {"OneHot", "indices depth values axis=-1", OneHot, kOther, 1},
          {"Pad", "data pads constant_value? axes? mode?", Pad, kCopy, 4},
          {"Range", "start limit delta", Progression, kOther, 1},
          {"Reshape", "data shape", Reshape, kView, 4},
          {"ReverseSequence", "input sequence_lens batch_axis=1 time_axis=0", ReverseRows, kCopy,
           1},
          {"Scatter", "data indices updates axis=0", ByElements, kAlone, 1, true, 10},
          {"ScatterElements", "data indices updates axis=0 reduction?", ByElements, kCopy},
          {"ScatterND", "data indices updates reduction?", ByTuples, kCopy},
          {"Shape", "data start=0", With([](Builder& b, Ref) { return b.Between(-2, 0); }, 1),
           kOther, 1},
          {"Size", "data", alone, kOther, 1},
          {"Slice", "data starts ends axes? steps?", Slice, kView, 4},
          {"SpaceToDepth", "input blocksize", Blocks, kOther, 1},
          {"Split", "input split? axis=0 num_outputs?", Split, kView},
          {"Squeeze", "data axes?", Squeeze, kView},
          {"TensorScatter", "past_cache update write_indices? axis=-2 mode?", UpdateCache, kAlone,
           1, true, 24},
          {"Tile", "input repeats",
           With([](Builder& b, Ref x) { return b.Sizes(b.rank(x), 2); }, 1), kCopy},
          {"Transpose", "data perm?",
           With([](Builder& b, Ref x) { return b.Maybe(b.Permutation(b.rank(x))); }, 1), kView, 4},
          {"Trilu", "input k? upper=1",
           [](Builder& b) { b.Emit({Filled(b, 2), b.Maybe(b.Between(-3, 3)), b.Flip()}); }},
          {"Unsqueeze", "data axes", Unsqueeze, kView},
      });
}

}  // namespace difftest::fuzz
