#pragma once

#include "subject/kernels/kernel.h"

namespace difftest::subject {

// A convolution in f32 with one input and one output channel in each group.
inline bool IsDepthwise(const Node& node) {
  const auto* op = std::get_if<Convolution>(&node.op);
  return op != nullptr && ComputeType(node.inputs[0].dtype) == DType::kF32 &&
         node.inputs[0].shape()[3] == op->groups && node.shape[3] == op->groups;
}

// It pads and widens its input as it reads.
Kernel PlanDepthwise(const Convolution& op, const Node& node, const PlanContext& context);

}  // namespace difftest::subject
