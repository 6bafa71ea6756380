#pragma once

#include "subject/kernels/kernel.h"
#include "subject/ops/pointwise.h"

namespace difftest::subject {

// A node's Epilogue, resolved for a kernel.
class EpiloguePlan {
 public:
  EpiloguePlan(const Epilogue& epilogue, const Node& node, SimdTarget target)
      : bias_(Find(epilogue.bias, node)),
        residual_(Find(epilogue.residual, node)),
        activation_(epilogue.activation.empty() ? nullptr
                                                : FindPointwise(epilogue.activation, target).f32) {}

  // From element `offset` on. Null if there is none.
  const float* Bias(const Buffers& buffers, int64_t offset) const {
    return At(bias_, buffers, offset);
  }
  const float* Residual(const Buffers& buffers, int64_t offset) const {
    return At(residual_, buffers, offset);
  }

  // Applies the activation in place to `rows` rows that lie `stride` apart.
  void Activate(float* out, int64_t rows, int64_t columns, int64_t stride) const {
    if (activation_ == nullptr) return;
    if (columns == stride) return activation_(&out, out, rows * columns);
    for (; rows > 0; --rows, out += stride) activation_(&out, out, columns);
  }

 private:
  struct Operand {
    size_t input;
    int64_t offset;
  };

  static std::optional<Operand> Find(std::optional<size_t> input, const Node& node) {
    if (!input) return std::nullopt;
    return Operand{*input, node.inputs[*input].layout.offset};
  }

  static const float* At(const std::optional<Operand>& operand, const Buffers& buffers,
                         int64_t offset) {
    return operand ? buffers.Floats(operand->input) + operand->offset + offset : nullptr;
  }

  std::optional<Operand> bias_;
  std::optional<Operand> residual_;
  PointwiseFunction::Rows<float> activation_;
};

}  // namespace difftest::subject
