#pragma once

#include <array>
#include <optional>
#include <vector>

#include "subject/kernels/convert.h"
#include "subject/kernels/kernel.h"
#include "subject/ops/pointwise.h"

namespace difftest::subject {

// A node's Epilogue, resolved for a kernel. Where all is f32 and there are no stages, the kernel
// adds both addends in its registers and writes to the output. Otherwise the sums are staged: they
// go to a small dense buffer of the kernel's, with only the bias added.
class EpiloguePlan {
 public:
  EpiloguePlan(const Epilogue& epilogue, const Node& node, SimdTarget target);

  bool is_staged() const { return store_ != nullptr; }

  // From element `offset` on. Null if the kernel has none to add.
  const float* Bias(const Buffers& buffers, int64_t offset) const {
    return bias_ ? buffers.In(bias_->input) + bias_->offset + offset : nullptr;
  }
  const float* Residual(const Buffers& buffers, int64_t offset) const {
    return residual_ && !is_staged() ? buffers.In(residual_->input) + residual_->offset + offset
                                     : nullptr;
  }

  // A part of the output, in elements.
  struct Patch {
    int64_t offset;
    int64_t rows;
    int64_t columns;
    int64_t stride;
  };
  // Does the rest, if the sums are staged.
  void Finish(const Buffers& buffers, Patch patch, float* staged) const;

 private:
  static constexpr int64_t kChunk = 512;
  using Chunk = std::array<float, kChunk>;

  struct Operand {
    size_t input;
    int64_t offset;
    int64_t width;
  };

  struct StagePlan {
    PointwiseFunction::Rows<float> rows;
    std::vector<Chunk> constants;
  };

  void FinishChunk(const Buffers& buffers, Patch patch, float* staged) const;

  std::optional<Operand> bias_;
  std::optional<Operand> residual_;
  std::vector<StagePlan> stages_;
  PointwiseFunction::Rows<float> add_;
  ConvertRows load_residual_ = nullptr;
  ConvertRows store_ = nullptr;
  int64_t out_width_;
};

}  // namespace difftest::subject
