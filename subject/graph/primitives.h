#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/tensor.h"
#include "subject/graph/block_layout.h"
#include "subject/graph/layout.h"

// The engine's own op set. Each is pure, reads strided views, and fills one dense buffer.
namespace difftest::subject {

// What the kernels compute a dtype in: f32, f64 or i64.
inline DType ComputeType(DType dtype) {
  if (!IsFloat(dtype)) return DType::kI64;
  return dtype == DType::kF64 ? dtype : DType::kF32;
}

inline bool IsComputedInF32(DType dtype) { return dtype == DType::kF32 || IsHalf(dtype); }

enum class Reduction : uint8_t { kSum, kMean, kMax, kMin, kProduct };

struct Input {
  size_t index = 0;
};

struct Literal {
  Tensor value;
};

// [x...]: each is cast to the node's dtype and written at its destination, in order. It serves
// copies, casts, padding, concatenation and writes through views.
struct Place {
  std::vector<Layout> destinations;
  std::set<size_t> in_place = {};  // The inputs whose nodes write there themselves.

  bool is_in_place(size_t input) const { return in_place.contains(input); }
};

// [x, length]: a cache, whose buffer lasts from run to run. x is written after so many of its rows.
struct Append {
  size_t argument = 0;  // That has the earlier rows, in a run that starts anew.
};

// [table, indices]: the table is dense and outer,size,inner. The indices are i64 and of the node's
// shape, outer,count,inner, and pick along the middle axis.
struct Gather {
  bool counts_from_end = false;  // Whether an index may be negative.
};

// [base, indices, values]: Gather's inverse. The base is dense and of the node's shape and dtype,
// and the other two are outer,count,inner. Values replace the base's elements in order, or are
// combined with them, which needs a compute type.
struct Scatter {
  std::optional<Reduction> combine = {};  // Not the mean.
  bool counts_from_end = false;
};

// [x...], all of the node's shape: a function of ops/pointwise.cc.
struct Pointwise {
  std::string_view function;
  DType compute = DType::kF32;
};

// Makes a product one of 8-bit codes, u8 by i8, which are summed exactly in i32.
struct Codes {
  int32_t zero_point = 0;                   // Of input 0.
  std::vector<int32_t> weight_zero_points;  // For each column.
  std::vector<float> scales = {};           // For each column. Without them the result is the i32.
};

// A pointwise function of the sum so far, and of numbers.
struct Stage {
  std::string_view function;
  std::vector<float> constants = {};
};

// What becomes of a sum of products while it is in cache: stages(sum + bias), with a residual added
// on the way, in f32, which is then cast to the node's dtype.
struct Epilogue {
  std::optional<Codes> codes = {};
  std::optional<size_t> bias = {};               // The input that has one dense value per column.
  std::optional<size_t> residual = {};           // The input that is laid out as the output.
  std::array<float, 2> residual_codes = {1, 0};  // Its scale and zero point, if it is 8-bit.
  std::vector<Stage> stages = {};
  size_t stages_before_residual = 0;
};

// Added before and after an axis.
struct Padding {
  int64_t before = 0;
  int64_t after = 0;
};

// [x, filter]: x is N,H,W,C like the output, and the filter is O,I,H,W. Legalize() makes x's
// channels adjacent, and pads it unless the kernel does.
struct Convolution {
  std::array<int64_t, 2> stride = {1, 1};
  std::array<int64_t, 2> dilation = {1, 1};
  std::array<Padding, 2> padding = {};
  int64_t groups = 1;
  Epilogue epilogue = {};
  bool uses_winograd = false;
};

// [a, b]: a is ...,M,K; b is K,N or has a's leading axes too. Legalize() makes a's rows dense.
struct MatMul {
  Epilogue epilogue = {};
  int64_t coarse_block = 0;  // Unless 0, the model lets a be cut to 8 bits in blocks so long.
};

// [a, weights]: the same for a dense a in f32, and the bytes of quantized weights.
struct BlockMatMul {
  BlockLayout layout;
  bool may_quantize = false;  // Each block of a.
  Epilogue epilogue = {};
};

// [queries, keys, values]: softmax(steps(queries · keysᵀ)) · values. Each is a batch of as many
// matrices, whose rows Legalize() makes dense.
struct Attention {
  // A pointwise function of the scores, or none.
  struct Step {
    std::string_view function = {};
    std::vector<std::optional<size_t>> operands = {};  // The scores, or an input of their shape.
    DType rounds_to = DType::kF32;
  };
  // Which rows get weights of zero, where softmax gives NaN.
  enum class Clearing : uint8_t { kNone, kAllMasked, kAnyNaN };

  std::vector<Step> steps = {};
  DType weights = DType::kF32;  // What they are rounded to.
  Clearing clearing = Clearing::kNone;
  std::optional<size_t> length = {};  // The input that says how many of the keys are in use.
};

// [x], a dense matrix: each row, less its mean if it centers, over its root mean square.
struct Normalize {
  bool centers = false;
  float epsilon = 0;
  // The inputs with a value for each column, which Legalize() makes dense and f32.
  std::optional<size_t> gain = {};
  std::optional<size_t> bias = {};
};

// [x], dense and N,H,W,C: one window per output row and column. x is of a compute type, or of one
// that activations are stored in. A maximum has the same type, and a sum the compute type.
struct Pool {
  struct Window {
    int64_t start = 0;  // It is already clipped to the image.
    int64_t count = 0;
    int64_t step = 1;
    int64_t divisor = count;  // Of a mean, which may count padding.
  };
  Reduction reduction = Reduction::kMax;
  std::vector<Window> rows;
  std::vector<Window> columns;

  bool has_empty_window() const {
    return std::ranges::count(rows, 0, &Window::count) +
               std::ranges::count(columns, 0, &Window::count) >
           0;
  }
};

// These four take [x], dense and of a compute type, and work along its last axis.

// Each row becomes one value.
struct Reduce {
  Reduction reduction = Reduction::kSum;
};

// Each element becomes the sum or the product of those up to it.
struct Scan {
  Reduction reduction = Reduction::kSum;
};

struct Softmax {};

// The i64 indices of each row's first few elements, in order. Of equal elements, and of NaNs,
// the earlier comes first.
struct Rank {
  bool largest_first = true;
  bool nan_first = largest_first;
};

// What is left of a node that a pass removed.
struct Removed {};

using Primitive =
    std::variant<Removed, Input, Literal, Place, Append, Gather, Scatter, Pointwise, Convolution,
                 MatMul, BlockMatMul, Attention, Normalize, Pool, Reduce, Scan, Softmax, Rank>;

// Null unless the op is a convolution or a matrix product.
inline Epilogue* EpilogueOf(Primitive& op) {
  if (auto* convolution = std::get_if<Convolution>(&op)) return &convolution->epilogue;
  if (auto* blocks = std::get_if<BlockMatMul>(&op)) return &blocks->epilogue;
  auto* product = std::get_if<MatMul>(&op);
  return product == nullptr ? nullptr : &product->epilogue;
}

}  // namespace difftest::subject
