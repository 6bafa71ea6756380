#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/tensor.h"
#include "subject/graph/layout.h"

// The engine's own op set. Each is pure, reads strided views, and fills one dense buffer.
namespace difftest::subject {

struct Input {
  size_t index = 0;
};

struct Literal {
  Tensor value;
};

// [x]: x, cast to the node's dtype.
struct Copy {};

// [base, x]: base, with x written at `destination`. It serves padding and writes through views.
struct Place {
  Layout destination;
};

// [table, indices]: the table's rows. Both are dense, and the indices are i64.
struct Gather {};

// [x...], all of the node's shape: a function of ops/pointwise.cc, computed in f32 or i64.
struct Pointwise {
  std::string_view function;
  DType compute = DType::kF32;
};

// What follows a sum of products while it is still in cache: activation(sum + bias + residual).
struct Epilogue {
  std::optional<size_t> bias = {};      // The input that has one dense value per column.
  std::optional<size_t> residual = {};  // The input that is laid out as the output.
  std::string_view activation = {};     // A pointwise function of one operand.
};

// [x, filter]: x is dense, padded already, and N,H,W,C like the output; the filter is O,I,H,W.
struct Convolution {
  std::array<int64_t, 2> stride = {1, 1};
  std::array<int64_t, 2> dilation = {1, 1};
  int64_t groups = 1;
  Epilogue epilogue = {};
};

// [a, b]: a is ...,M,K with dense rows; b is K,N or has a's leading axes too.
struct MatMul {
  Epilogue epilogue = {};
};

enum class Reduction : uint8_t { kSum, kMean, kMax };

// [x], dense and N,H,W,C: one window per output row and column, already clipped to the image.
struct Pool {
  struct Window {
    int64_t start = 0;
    int64_t count = 0;
    int64_t step = 1;
  };
  Reduction reduction = Reduction::kMax;
  std::vector<Window> rows;
  std::vector<Window> columns;
};

// [x], dense and of rank 2: each row becomes one value.
struct Reduce {
  Reduction reduction = Reduction::kSum;
};

// [x], dense: along the last axis.
struct Softmax {};

// What is left of a node that a pass removed.
struct Removed {};

using Primitive = std::variant<Removed, Input, Literal, Copy, Place, Gather, Pointwise, Convolution,
                               MatMul, Pool, Reduce, Softmax>;

}  // namespace difftest::subject
