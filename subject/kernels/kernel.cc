#include "subject/kernels/kernel.h"

#include <stdexcept>
#include <utility>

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

Kernel WithPackedWeights(const PlanContext& context, int64_t count, PackWeights pack,
                         RunPacked run) {
  const size_t bytes = count * sizeof(float);
  if (context.weights == nullptr) {
    return {.run =
                [pack = std::move(pack), run = std::move(run)](const Buffers& buffers) {
                  auto* packed = reinterpret_cast<float*>(buffers.scratch);
                  pack(buffers.Floats(1), packed, *buffers.pool);
                  run(buffers, packed);
                },
            .scratch_bytes = bytes};
  }
  const auto packed = std::static_pointer_cast<float>(Allocate(bytes));
  pack(context.weights, packed.get(), *context.pool);
  return {
      .run = [packed, run = std::move(run)](const Buffers& buffers) { run(buffers, packed.get()); },
      .has_packed_weights = true};
}

}  // namespace difftest::subject
