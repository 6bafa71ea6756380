#include "subject/runtime/executable.h"

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <utility>

#include "ir/format.h"
#include "subject/kernels/strided.h"
#include "subject/passes/passes.h"
#include "subject/runtime/arena.h"

namespace difftest::subject {

Executable::Executable(Graph graph, const CompileOptions& options, ThreadPool& pool,
                       const Observer& observer)
    : graph_(std::move(graph)),
      target_(options.target),
      pool_(&pool),
      buffers_(graph_.nodes.size()),
      constants_(graph_.nodes.size()) {
  // A constant is freed when its last reader has been folded, or has packed it.
  std::vector<int> readers(graph_.nodes.size());
  for (const View& output : graph_.Outputs()) ++readers[output.node];
  for (const Node& node : graph_.nodes) {
    for (const View& input : node.inputs) ++readers[input.node];
  }
  const auto release = [&](const View& input) {
    if (--readers[input.node] > 0) return;
    constants_[input.node] = {};
    buffers_[input.node] = nullptr;
  };
  const auto keep = [&](NodeId id, const Tensor& value) {
    constants_[id] = value;
    buffers_[id] = value.data<std::byte>();
  };

  for (const NodeId id : graph_.Schedule()) {
    const Node& node = graph_.nodes[id];
    if (std::holds_alternative<Input>(node.op)) {
      inputs_.push_back(id);
      continue;
    }
    if (const auto* literal = std::get_if<Literal>(&node.op)) {
      keep(id, literal->value);
      Observe(id, observer);
      continue;
    }
    const bool packs = options.pack_weights && !node.runs_once && node.inputs.size() > 1;
    const std::byte* weights = packs ? constants_[node.inputs[1].node].data<std::byte>() : nullptr;
    Step step{id, PlanKernel(node, {target_, pool_, weights})};
    reached_.insert(step.kernel.paths.begin(), step.kernel.paths.end());
    if (step.kernel.packed_bytes) reached_.insert(Name(Pass::kPackWeights));
    if (node.runs_once) {
      reached_.insert(Name(Pass::kFoldConstants));
      const std::shared_ptr<void> scratch = Allocate(step.kernel.scratch_bytes);
      step.scratch = static_cast<std::byte*>(scratch.get());
      keep(id, Tensor(node.dtype, node.shape));
      Execute(step);
      Observe(id, observer);
      for (const View& input : node.inputs) release(input);
    } else {
      if (step.kernel.packed_bytes) release(node.inputs[1]);
      steps_.push_back(std::move(step));
    }
  }
  PlanMemory(options.reuse_memory);
}

void Executable::PlanMemory(bool reuse) {
  std::vector<size_t> last_use(graph_.nodes.size());
  for (size_t i = 0; i < steps_.size(); ++i) {
    last_use[steps_[i].node] = i;
    for (const View& input : graph_.nodes[steps_[i].node].inputs) last_use[input.node] = i;
  }
  for (const View& output : graph_.Outputs()) last_use[output.node] = steps_.size();

  std::vector<Lifetime> blocks;  // Each step's result, then its scratch.
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Node& node = graph_.nodes[steps_[i].node];
    blocks.push_back(
        {node.size() * SizeOf(node.dtype), i, reuse ? last_use[steps_[i].node] : steps_.size()});
    blocks.push_back({steps_[i].kernel.scratch_bytes, i, i});
  }
  const ArenaPlan plan = PlanArena(blocks);
  arena_ = Allocate(plan.bytes);
  arena_bytes_ = plan.bytes;
  live_bytes_ = LargestLiveSet(blocks);
  size_t apart = 0;
  for (const Lifetime& block : blocks) apart += block.bytes;
  if (reuse && plan.bytes < apart) reached_.insert(Name(Pass::kReuseMemory));
  for (size_t i = 0; i < steps_.size(); ++i) {
    buffers_[steps_[i].node] = static_cast<std::byte*>(arena_.get()) + plan.offsets[2 * i];
    steps_[i].scratch = static_cast<std::byte*>(arena_.get()) + plan.offsets[2 * i + 1];
  }
}

void Executable::Bind(const std::vector<Tensor>& inputs, const Observer& observer) {
  for (const NodeId id : inputs_) {
    buffers_[id] = inputs[std::get<Input>(graph_.nodes[id].op).index].data<std::byte>();
    Observe(id, observer);
  }
}

Outputs Executable::Run(const std::vector<Tensor>& inputs, const Observer& observer) {
  Bind(inputs, observer);
  for (const Step& step : steps_) {
    ExposeOnly(step);
    Execute(step);
    Observe(step.node, observer);
  }
  ASAN_UNPOISON_MEMORY_REGION(arena_.get(), arena_bytes_);
  Outputs outputs;
  for (const View& result : graph_.results) outputs.results.push_back(Extract(result));
  for (const auto& [index, view] : graph_.mutated_inputs)
    outputs.mutated_inputs[index] = Extract(view);
  return outputs;
}

Costs Executable::Measure(const std::vector<Tensor>& inputs, int runs) {
  using Clock = std::chrono::steady_clock;
  Bind(inputs, {});
  std::vector<std::vector<double>> seconds(steps_.size());
  for (int run = 0; run < runs; ++run) {
    for (size_t i = 0; i < steps_.size(); ++i) {
      const Clock::time_point start = Clock::now();
      Execute(steps_[i]);
      seconds[i].push_back(std::chrono::duration<double>(Clock::now() - start).count());
    }
  }

  Costs costs = {.arena_bytes = arena_bytes_, .live_bytes = live_bytes_};
  for (const Tensor& constant : constants_) costs.constant_bytes += constant.bytes().size();
  for (size_t i = 0; i < steps_.size(); ++i) {
    costs.constant_bytes += steps_[i].kernel.packed_bytes.value_or(0);
    std::ranges::sort(seconds[i]);
    costs.steps.push_back(CostOf(graph_.nodes[steps_[i].node], steps_[i].kernel));
    costs.steps.back().seconds = seconds[i].at(runs / 2);
  }
  return costs;
}

// AddressSanitizer cannot see inside an arena unless it is told. In other builds this is nothing.
void Executable::ExposeOnly(const Step& step) const {
  ASAN_POISON_MEMORY_REGION(arena_.get(), arena_bytes_);
  const auto expose = [&](NodeId id) {
    const Node& node = graph_.nodes[id];
    if (buffers_[id] != nullptr)
      ASAN_UNPOISON_MEMORY_REGION(buffers_[id], node.size() * SizeOf(node.dtype));
  };
  expose(step.node);
  for (const View& input : graph_.nodes[step.node].inputs) expose(input.node);
  ASAN_UNPOISON_MEMORY_REGION(step.scratch, step.kernel.scratch_bytes);
}

void Executable::Execute(const Step& step) {
  const Node& node = graph_.nodes[step.node];
  if (node.size() == 0) return;
  operands_.clear();
  for (const View& input : node.inputs) operands_.push_back(buffers_[input.node]);
  step.kernel.run({operands_, buffers_[step.node], step.scratch, pool_});
}

void Executable::Observe(NodeId id, const Observer& observer) const {
  if (!observer) return;
  const Node& node = graph_.nodes[id];
  for (const Label& label : node.labels) {
    const Tensor value = Extract({id, node.dtype, label.layout});
    const std::optional<Tensor> replacement = observer(label.key, value);
    if (!replacement) continue;
    if (!label.owns_buffer) {
      throw std::invalid_argument(Format("{} has no memory of its own to replace", label.key));
    }
    if (replacement->dtype() != value.dtype() || replacement->shape() != value.shape()) {
      throw std::invalid_argument(Format("{} cannot replace {}, which is {}",
                                         Describe(*replacement), label.key, Describe(value)));
    }
    StridedCopy(Layout::Dense(value.shape()), node.dtype, label.layout, node.dtype, target_)
        .Run(replacement->data<std::byte>(), buffers_[id], *pool_);
  }
}

Tensor Executable::Extract(const View& view) const {
  Tensor tensor(view.dtype, view.shape());
  StridedCopy(view.layout, view.dtype, Layout::Dense(view.shape()), view.dtype, target_)
      .Run(buffers_[view.node], tensor.data<std::byte>(), *pool_);
  return tensor;
}

}  // namespace difftest::subject
