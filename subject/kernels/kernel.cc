#include "subject/kernels/kernel.h"

#include <stdexcept>

namespace difftest::subject {

Kernel PlanKernel(const Node& node, const PlanContext& context) {
  if (node.size() == 0) return {};
  return std::visit(
      [&](const auto& op) -> Kernel {
        if constexpr (requires { Plan(op, node, context); }) return Plan(op, node, context);
        throw std::logic_error("this node computes nothing");
      },
      node.op);
}

}  // namespace difftest::subject
