#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "subject/engine.h"
#include "subject/graph/graph.h"
#include "subject/kernels/simd.h"
#include "subject/runtime/thread_pool.h"

namespace difftest::subject {

// What a kernel is given in each run.
struct Buffers {
  std::span<const std::byte* const> inputs;  // Whole buffers: the views' offsets are not added.
  std::byte* output;
  std::byte* scratch;
  ThreadPool* pool;
  std::byte* workspaces;  // One for each thread.
  size_t workspace_bytes;

  template <typename T>
  T* Workspace() const {
    return reinterpret_cast<T*>(workspaces + ThreadPool::ThisThread() * workspace_bytes);
  }
  template <typename T = float>
  const T* In(size_t i) const {
    return reinterpret_cast<const T*>(inputs[i]);
  }
  template <typename T = float>
  T* Out() const {
    return reinterpret_cast<T*>(output);
  }
};

// One node, with all that can be decided before a run decided. It is never run on an empty output.
// Each output element has one owner and one order of summation, whatever the number of threads.
struct Kernel {
  std::function<void(const Buffers&)> run;
  size_t scratch_bytes = 0;
  size_t workspace_bytes = 0;    // For each thread.
  const void* packed = nullptr;  // What it reads in place of input 1, if anything.
  size_t packed_bytes = 0;
  std::vector<std::string_view> paths = {};  // Its names among Kernels().
};

struct PlanContext {
  SimdTarget target;
  ThreadPool* pool;
  const std::byte* weights;       // The buffer of input 1 if it may be packed now, else null.
  std::shared_ptr<void>* packed;  // Unless null: where nodes that pack them alike share the result.
};

Kernel PlanKernel(const Node& node, const PlanContext& context);

// All but its time.
StepCost CostOf(const Node& node, const Kernel& kernel);

Kernel Plan(const Place& op, const Node& node, const PlanContext& context);
Kernel Plan(const Append& op, const Node& node, const PlanContext& context);
Kernel Plan(const Gather& op, const Node& node, const PlanContext& context);
Kernel Plan(const Scatter& op, const Node& node, const PlanContext& context);
Kernel Plan(const Pointwise& op, const Node& node, const PlanContext& context);
Kernel Plan(const Convolution& op, const Node& node, const PlanContext& context);
Kernel Plan(const MatMul& op, const Node& node, const PlanContext& context);
Kernel Plan(const BlockMatMul& op, const Node& node, const PlanContext& context);
Kernel Plan(const Attention& op, const Node& node, const PlanContext& context);
Kernel Plan(const Normalize& op, const Node& node, const PlanContext& context);
Kernel Plan(const Pool& op, const Node& node, const PlanContext& context);
Kernel Plan(const Reduce& op, const Node& node, const PlanContext& context);
Kernel Plan(const Scan& op, const Node& node, const PlanContext& context);
Kernel Plan(const Softmax& op, const Node& node, const PlanContext& context);
Kernel Plan(const Rank& op, const Node& node, const PlanContext& context);

// Calls `visit.operator()<T>()` with the C++ type of a compute type.
template <typename Visitor>
auto VisitComputeType(DType dtype, const Visitor& visit) {
  if (dtype == DType::kF32) return visit.template operator()<float>();
  return dtype == DType::kF64 ? visit.template operator()<double>()
                              : visit.template operator()<int64_t>();
}

// A kernel that reads input 1 in an order of its own. `plan` has paths(), packed_bytes(),
// workspace_bytes(), Pack(weights, packed, pool) and Run(buffers, packed). The weights are packed
// now if the context has them, and otherwise into scratch memory in each run.
template <typename Plan>
Kernel WithPackedWeights(const PlanContext& context, Plan plan) {
  const size_t bytes = plan.packed_bytes();
  Kernel kernel = {.run = {}, .workspace_bytes = plan.workspace_bytes(), .paths = plan.paths()};
  if (context.weights == nullptr) {
    kernel.scratch_bytes = bytes;
    kernel.run = [plan = std::move(plan)](const Buffers& buffers) {
      plan.Pack(buffers.inputs[1], buffers.scratch, *buffers.pool);
      plan.Run(buffers, buffers.scratch);
    };
    return kernel;
  }
  std::shared_ptr<void> packed = context.packed != nullptr ? *context.packed : nullptr;
  if (packed == nullptr) {
    packed = Allocate(bytes);
    plan.Pack(context.weights, static_cast<std::byte*>(packed.get()), *context.pool);
    if (context.packed != nullptr) *context.packed = packed;
  }
  kernel.packed = packed.get();
  kernel.packed_bytes = bytes;
  kernel.run = [packed, plan = std::move(plan)](const Buffers& buffers) {
    plan.Run(buffers, static_cast<const std::byte*>(packed.get()));
  };
  return kernel;
}

}  // namespace difftest::subject
