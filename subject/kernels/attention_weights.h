#pragma once

#include <vector>

#include "subject/kernels/convert.h"
#include "subject/kernels/kernel.h"
#include "subject/kernels/rows.h"
#include "subject/ops/pointwise.h"

namespace difftest::subject {

// A batch of matrices in one of a node's inputs.
struct Matrices {
  Matrices(const Node& node, size_t index);

  const std::byte* Row(const Buffers& buffers, int64_t item, int64_t row) const {
    return buffers.inputs[input] + (offsets[item] + row * pitch) * width;
  }

  size_t input;
  DType dtype;
  int64_t width;  // Of an element, in bytes.
  std::vector<int64_t> offsets;
  int64_t rows;
  int64_t columns;
  int64_t pitch;
  int64_t stride;
};

// Takes the scores of some queries to their weights: through the steps of an Attention, and
// softmax.
class AttentionWeights {
 public:
  AttentionWeights(const Attention& op, const Node& node, SimdTarget target);

  // A multiple of each height of tile.
  static constexpr int64_t kMostQueries = 24;

  struct Block {
    int64_t item;
    int64_t first_query;
    int64_t queries;
    int64_t keys;
  };

  static int64_t SpareFloats(int64_t keys) { return int64_t{kMaxArity + 1} * keys; }

  // It works in place, on rows that start a pitch apart, and changes so many floats of `spare`.
  void Compute(const Buffers& buffers, const Block& block, float* scores, int64_t pitch,
               float* spare) const;

 private:
  struct Operand {
    Matrices matrices;
    ConvertRow widen;
  };

  // To a narrower dtype and back. Both are null for f32.
  struct Rounding {
    Rounding(DType dtype, SimdTarget target);
    void Apply(std::span<float> row, float* spare) const;

    ConvertRow narrow = nullptr;
    ConvertRow widen = nullptr;
  };

  struct Step {
    PointwiseFunction::Rows<float> function;
    std::vector<std::optional<Operand>> operands;  // Empty for the scores.
    Rounding rounding;
  };

  static void Apply(const Step& step, const Buffers& buffers, const Block& block, float* scores,
                    int64_t pitch, float* spare);

  std::vector<Step> steps_;
  SoftmaxOfRows softmax_;
  Attention::Clearing clearing_;
  Rounding rounding_;
};

}  // namespace difftest::subject
