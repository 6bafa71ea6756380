#include "subject/kernels/kernel.h"

#include <algorithm>
#include <stdexcept>

#include "subject/kernels/gemm.h"

namespace difftest::subject {

namespace {

// The first are in the order of Primitive, from Place on. The others are paths through products.
// clang-format off
constexpr auto kKernels = std::to_array<std::string_view>({
    "place", "append", "gather", "scatter", "pointwise", "convolution", "matmul", "block matmul", "attention",
    "normalize", "pool", "reduce", "scan", "softmax", "rank",
    "f32 tile", "one-column tile", "widening tile", "half weights", "slabs", "transposed rows",
    "staged epilogue", "requantizing epilogue", "winograd tile", "code tile",
    "asymmetric code tile", "wide product", "depthwise", "sliding depthwise", "block tile",
    "block rows", "coded block rows", "4-bit blocks", "8-bit blocks", "attention tile",
    "attention by rows"});
// clang-format on

}  // namespace

std::vector<std::string_view> Kernels(const std::string& simd) {
  std::vector names(kKernels.begin(), kKernels.end());
  if (PairTilesFor(FindSimdTarget(simd))) names.push_back(kPairTile);
  return names;
}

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
  if (std::holds_alternative<Append>(node.op)) {
    operations = node.inputs[0].layout.size();
    bytes = 2 * operations * SizeOf(node.dtype);
  }
  if (std::holds_alternative<Attention>(node.op) && node.size() > 0) {
    const Shape& keys = node.inputs[1].shape();
    operations =
        2 * node.size() / node.shape.back() * keys.end()[-2] * (keys.back() + node.shape.back());
  }
  if (std::holds_alternative<MatMul>(node.op) || std::holds_alternative<BlockMatMul>(node.op))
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
