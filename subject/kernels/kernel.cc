#include "subject/kernels/kernel.h"

#include <algorithm>
#include <stdexcept>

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
                                                           "requantizing epilogue",
                                                           "winograd tile",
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

StepCost CostOf(const Node& node, const Kernel& kernel) {
  int64_t operations = node.size();
  size_t bytes = node.size() * SizeOf(node.dtype) + kernel.packed_bytes;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const View& input = node.inputs[i];
    const bool is_table = i == 0 && std::holds_alternative<Gather>(node.op);
    const int64_t read = is_table ? node.size() : input.layout.Distinct().size();
    if (const auto* place = std::get_if<Place>(&node.op);
        place != nullptr && place->is_in_place(i)) {
      bytes -= read * SizeOf(node.dtype);
      continue;
    }
    if (i != 1 || kernel.packed == nullptr) bytes += read * SizeOf(input.dtype);
    operations = std::max(operations, read);
  }
  if (std::holds_alternative<MatMul>(node.op))
    operations = 2 * node.size() * node.inputs[0].shape().back();
  if (std::holds_alternative<Convolution>(node.op))
    operations =
        2 * node.size() * node.inputs[1].layout.size() / std::max<int64_t>(node.shape[3], 1);
  return {.value = node.labels.empty() ? "" : node.labels[0].key,
          .kernel = std::string(kernel.paths.empty() ? "" : kernel.paths[0]),
          .type = Describe(node.dtype, node.shape),
          .operations = static_cast<double>(operations),
          .bytes = static_cast<double>(bytes)};
}

}  // namespace difftest::subject
