#pragma once

#include <vector>

#include "subject/graph/graph.h"

// The files of this folder compose primitives into what the lowerings of every format need. They
// throw InputError for operands that do not fit. Unless it says otherwise, a result lies in memory
// like its operand, so that images stay channels last.
namespace difftest::subject {

// `padding` has an entry for each axis. The result has the dtype of `fill`, which has rank 0.
View Pad(Graph& graph, const View& x, const std::vector<Padding>& padding, const View& fill);
// The same, row-major.
View PadDense(Graph& graph, const View& x, const std::vector<Padding>& padding, const View& fill);

View Concatenate(Graph& graph, const std::vector<View>& parts, size_t axis, DType dtype);

// The axis is replaced by those of `indices`.
View Take(Graph& graph, const View& x, size_t axis, const View& indices, Gather op = {});
View Take(Graph& graph, const View& x, size_t axis, const std::vector<int64_t>& indices);
// `indices` has x's shape but along the axis, and one index for each element of the result.
View TakeAlong(Graph& graph, const View& x, size_t axis, const View& indices, Gather op = {});

// The inverses of these two. The values broadcast, and a result that is combined is left in its
// compute type. Put's indices are a vector.
View Put(Graph& graph, const View& x, size_t axis, const View& indices, const View& values,
         const Scatter& op = {});
View PutAlong(Graph& graph, const View& x, size_t axis, const View& indices, const View& values,
              const Scatter& op = {});

// Constant vectors of i64: those values, or the first multiples of `step`.
View Integers(Graph& graph, const std::vector<int64_t>& values);
View Counting(Graph& graph, int64_t count, int64_t step = 1);

View Reverse(Graph& graph, const View& x, size_t axis);
View SwapAxes(const View& x, int64_t a, int64_t b);
// `count` axes from `first` on become one axis, or axes of those sizes.
View MergeAxes(Graph& graph, const View& x, size_t first, size_t count);
View ReshapeAxes(Graph& graph, const View& x, size_t first, size_t count, const Shape& sizes);

// Repeats all of each axis: a b becomes a b a b.
View Repeat(Graph& graph, const View& x, const std::vector<int64_t>& counts);
// Repeats each element until x broadcasts to `shape`: a b becomes a a b b.
View Stretch(Graph& graph, const View& x, const Shape& shape);

// A number, or a vector along `axis`, so that it broadcasts to a tensor of that rank.
View AlongAxis(Graph& graph, const View& x, size_t axis, size_t rank);

// A size of -1 becomes what makes `shape` hold `count` elements.
Shape ResolveOpenSize(Shape shape, int64_t count);
// Axes that may count from the end, and have to name each axis once.
Axes ToPermutation(const std::vector<int64_t>& axes, size_t rank);

}  // namespace difftest::subject
