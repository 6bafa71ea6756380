#pragma once

#include <array>
#include <cstddef>
#include <functional>

#include "subject/graph/graph.h"
#include "subject/kernels/simd.h"
#include "subject/runtime/thread_pool.h"

namespace difftest::subject {

// What a kernel is given in each run.
struct Buffers {
  std::array<const std::byte*, 4> inputs;  // Whole buffers: the views' offsets are not added.
  std::byte* output;
  std::byte* scratch;
  ThreadPool* pool;

  const float* Floats(size_t i) const { return reinterpret_cast<const float*>(inputs.at(i)); }
  float* FloatOutput() const { return reinterpret_cast<float*>(output); }
};

// One node, with all that can be decided before a run decided. It is never run on an empty output.
// Each output element has one owner and one order of summation, whatever the number of threads.
struct Kernel {
  std::function<void(const Buffers&)> run;
  size_t scratch_bytes = 0;
  bool has_packed_weights = false;  // It no longer reads input 1.
};

struct PlanContext {
  SimdTarget target;
  ThreadPool* pool;
  const float* weights;  // The buffer of input 1 if it may be packed now, else null.
};

Kernel PlanKernel(const Node& node, const PlanContext& context);

Kernel Plan(const Copy& op, const Node& node, const PlanContext& context);
Kernel Plan(const Place& op, const Node& node, const PlanContext& context);
Kernel Plan(const Gather& op, const Node& node, const PlanContext& context);
Kernel Plan(const Pointwise& op, const Node& node, const PlanContext& context);
Kernel Plan(const Convolution& op, const Node& node, const PlanContext& context);
Kernel Plan(const MatMul& op, const Node& node, const PlanContext& context);
Kernel Plan(const Pool& op, const Node& node, const PlanContext& context);
Kernel Plan(const Reduce& op, const Node& node, const PlanContext& context);
Kernel Plan(const Softmax& op, const Node& node, const PlanContext& context);

// A kernel that reads input 1 in an order of its own, `count` floats long. The weights are packed
// now if the context has them, and otherwise into scratch memory in each run.
using PackWeights = std::function<void(const float* weights, float* packed, ThreadPool& pool)>;
using RunPacked = std::function<void(const Buffers& buffers, const float* packed)>;
Kernel WithPackedWeights(const PlanContext& context, int64_t count, PackWeights pack,
                         RunPacked run);

}  // namespace difftest::subject
