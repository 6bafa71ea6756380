#include "subject/kernels/kernel.h"

#include <stdexcept>

#include "subject/engine.h"

namespace difftest::subject {

namespace {

// The first are in the order of Primitive, from Place on. The others are paths through products.
constexpr auto kKernels = std::to_array<std::string_view>({"place",
                                                           "gather",
                                                           "scatter",
                                                           "pointwise",
                                                           "convolution",
                                                           "matmul",
                                                           "pool",
                                                           "reduce",
                                                           "scan",
                                                           "softmax",
                                                           "rank",
                                                           "f32 tile",
                                                           "one-column tile",
                                                           "widening tile",
                                                           "slabs",
                                                           "staged epilogue",
                                                           "code tile",
                                                           "asymmetric code tile",
                                                           "wide product",
                                                           "depthwise",
                                                           "sliding depthwise"});

}  // namespace

std::span<const std::string_view> Kernels() { return kKernels; }

Kernel PlanKernel(const Node& node, const PlanContext& context) {
  if (node.size() == 0) return {};
  Kernel kernel = std::visit(
      [&](const auto& op) -> Kernel {
        if constexpr (requires { Plan(op, node, context); }) return Plan(op, node, context);
        throw std::logic_error("this node computes nothing");
      },
      node.op);
  kernel.paths.push_back(kKernels.at(node.op.index() - Primitive(Place()).index()));
  return kernel;
}

}  // namespace difftest::subject
