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
#include "subject/graph/layout.h"

// The engine's own op set. Each is pure, reads strided views, and fills one dense buffer.
namespace difftest::subject {

// What the kernels compute a dtype in: f32, f64 or i64.
inline DType ComputeType(DType dtype) {
  if (!IsFloat(dtype)) return DType::kI64;
  return dtype == DType::kF64 ? dtype : DType::kF32;
}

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

using Primitive = std::variant<Removed, Input, Literal, Place, Gather, Scatter, Pointwise,
                               Convolution, MatMul, Pool, Reduce, Scan, Softmax, Rank>;

// Null unless the op is a convolution or a matrix product.
inline Epilogue* EpilogueOf(Primitive& op) {
  if (auto* convolution = std::get_if<Convolution>(&op)) return &convolution->epilogue;
  auto* product = std::get_if<MatMul>(&op);
  return product == nullptr ? nullptr : &product->epilogue;
}

}  // namespace difftest::subject
