#pragma once

#include <array>
#include <optional>
#include <vector>

#include "subject/kernels/kernel.h"
#include "subject/ops/pointwise.h"

namespace difftest::subject {

// A part of a product's output, seen as a matrix with a row for each pixel.
struct Patch {
  int64_t row;
  int64_t column;
  int64_t rows;
  int64_t columns;
};

// Rows that start a pitch apart, in elements.
template <typename T>
struct Rows {
  T* first = nullptr;
  int64_t pitch = 0;
};

// The steps that one pass over the sums does in registers, in this order. Any may be left out.
struct Sweep {
  struct Operands {
    Rows<const float> sums;
    const float* bias;
    Rows<const std::byte> residual;
    Rows<std::byte> out;
    int64_t rows;
    int64_t columns;
  };

  bool adds_bias = false;
  bool adds_residual = false;
  std::array<float, 2> residual_codes = {1, 0};  // The constants of "dequantize", if it is 8-bit.
  // The activation is one of these two.
  std::optional<std::array<float, 2>> limits = {};
  bool is_hardswish = false;
  // The constants of "div", "quantize" and "dequantize".
  std::optional<float> divisor = {};
  std::optional<std::array<float, 4>> quantizer = {};
  std::optional<std::array<float, 2>> dequantizer = {};
  void (*run)(const Sweep&, const Operands&) = nullptr;
};

// A node's Epilogue, resolved for a kernel. The kernel leaves its sums in L1, a tile at a time, and
// this takes them to the output. The usual stages take one sweep, and any others one more each.
class EpiloguePlan {
 public:
  EpiloguePlan(const Epilogue& epilogue, const Node& node, SimdTarget target);

  std::vector<std::string_view> paths() const;

  // It may change the sums.
  void Finish(const Buffers& buffers, const Patch& patch, Rows<float> sums) const;

 private:
  static constexpr int64_t kChunk = 512;

  struct Operand {
    size_t input = 0;
    int64_t offset = 0;
    int64_t width = 0;
  };

  // A sweep, and then any pointwise function, if it is not the last.
  struct Round {
    Sweep sweep = {};
    PointwiseFunction::Rows<float> function = nullptr;
    std::vector<std::array<float, kChunk>> constants = {};

    void Apply(float* sums, int64_t count) const;
  };

  void Add(const Stage& stage, SimdTarget target);

  Operand bias_;
  Operand residual_;
  std::vector<Round> rounds_;
  int64_t columns_;
  int64_t out_pitch_;
  int64_t out_width_;
};

}  // namespace difftest::subject
