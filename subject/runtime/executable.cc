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

namespace {

// All that decides how a matrix product of floats packs its weights, so that the steps of an
// unrolled loop share one copy. Empty for any other node.
std::vector<int64_t> PackingOf(const Node& node) {
  const auto* op = std::get_if<MatMul>(&node.op);
  if (op == nullptr || op->epilogue.codes) return {};
  const View& weights = node.inputs[1];
  std::vector<int64_t> key = {static_cast<int64_t>(weights.node), weights.layout.offset,
                              static_cast<int64_t>(node.inputs[0].dtype)};
  key.insert(key.end(), weights.shape().begin(), weights.shape().end());
  key.insert(key.end(), weights.layout.strides.begin(), weights.layout.strides.end());
  return key;
}

}  // namespace

Executable::Executable(Graph graph, const CompileOptions& options, ThreadPool& pool,
                       const Observer& observer, int64_t length)
    : graph_(std::move(graph)),
      target_(options.target),
      pool_(&pool),
      length_(length),
      buffers_(graph_.nodes.size()),
      constants_(graph_.nodes.size()) {
  // A constant is freed when its last reader has been folded, or has packed it.
  std::vector<int> readers = graph_.Uses();
  std::map<std::vector<int64_t>, std::shared_ptr<void>> packed;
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
    if (auto* literal = std::get_if<Literal>(&graph_.nodes[id].op)) {
      keep(id, std::exchange(literal->value, {}));
      Observe(id, observer);
      if (readers[id] == 0) keep(id, {});
      continue;
    }
    if (const auto* append = std::get_if<Append>(&node.op))
      caches_[append->argument] = {id, Tensor::Full(node.dtype, node.shape, 0)};
    const bool packs = options.pack_weights && !node.runs_once && node.inputs.size() > 1;
    const std::byte* weights = packs ? constants_[node.inputs[1].node].data<std::byte>() : nullptr;
    const std::vector<int64_t> packing =
        weights != nullptr ? PackingOf(node) : std::vector<int64_t>();
    Planned step{id, PlanKernel(node, {target_, pool_, weights,
                                       packing.empty() ? nullptr : &packed[packing]})};
    reached_.insert(step.kernel.paths.begin(), step.kernel.paths.end());
    if (step.kernel.packed != nullptr) reached_.insert(Name(Pass::kPackWeights));
    if (node.runs_once) {
      reached_.insert(Name(Pass::kFoldConstants));
      const std::shared_ptr<void> scratch = Allocate(ScratchBytes(step.kernel));
      step.scratch = static_cast<std::byte*>(scratch.get());
      keep(id, Tensor(node.dtype, node.shape));
      Execute(step);
      Observe(id, observer);
      for (const View& input : node.inputs) release(input);
    } else {
      if (step.kernel.packed != nullptr) release(node.inputs[1]);
      steps_.push_back(std::move(step));
    }
  }
  PlanMemory(options.reuse_memory);
}

// Its scratch memory is followed by the threads' workspaces.
size_t Executable::ScratchBytes(const Kernel& kernel) const {
  return Aligned(kernel.scratch_bytes) + pool_->size() * Aligned(kernel.workspace_bytes);
}

void Executable::PlanMemory(bool reuse) {
  std::vector<Lifetime> blocks;  // Each step's result, then its scratch.
  std::vector<std::optional<size_t>> block_of(graph_.nodes.size());
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Node& node = graph_.nodes[steps_[i].node];
    block_of[steps_[i].node] = blocks.size();
    const bool lies_elsewhere = node.home || std::holds_alternative<Append>(node.op);
    blocks.push_back(
        {lies_elsewhere ? 0 : node.size() * SizeOf(node.dtype), i, reuse ? i : steps_.size()});
    blocks.push_back({ScratchBytes(steps_[i].kernel), i, i});
  }
  const auto use = [&](NodeId id, size_t step) {
    if (const std::optional<size_t> block = block_of[id]) {
      blocks[*block].first_step = std::min(blocks[*block].first_step, step);
      blocks[*block].last_step = std::max(blocks[*block].last_step, step);
    }
  };
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Node& node = graph_.nodes[steps_[i].node];
    for (const View& input : node.inputs) use(input.node, i);
    if (node.home) use(node.home->node, i);
  }
  for (const View& output : graph_.Outputs()) use(output.node, steps_.size());

  const ArenaPlan plan = PlanArena(blocks);
  arena_ = Allocate(plan.bytes);
  arena_bytes_ = plan.bytes;
  live_bytes_ = LargestLiveSet(blocks);
  size_t apart = 0;
  for (const Lifetime& block : blocks) apart += block.bytes;
  if (reuse && plan.bytes < apart) reached_.insert(Name(Pass::kReuseMemory));
  auto* arena = static_cast<std::byte*>(arena_.get());
  for (size_t i = steps_.size(); i-- > 0;) {  // A home comes after those that it holds.
    const Node& node = graph_.nodes[steps_[i].node];
    buffers_[steps_[i].node] =
        node.home ? buffers_[node.home->node] + node.home->offset * SizeOf(node.dtype)
                  : arena + plan.offsets[2 * i];
    steps_[i].scratch = arena + plan.offsets[2 * i + 1];
  }
  for (const auto& [argument, cache] : caches_)
    buffers_[cache.first] = cache.second.data<std::byte>();
}

void Executable::StartCaches(const Growth& growth) {
  const Tensor& first = arguments_[*growth.caches.begin()];
  goes_on_ = !first.defined();
  length_ = goes_on_ ? held_length_ : first.shape().end()[-2];
  held_length_ = length_ + growth.step;
  for (const auto& [argument, cache] : caches_) {
    const Shape& shape = cache.second.shape();
    if (!goes_on_)
      Insert(arguments_[argument], buffers_[cache.first],
             Layout::Dense(shape).Slice(shape.size() - 2, 0, length_));
  }
  arguments_.push_back(Tensor::Full(DType::kI64, {}, static_cast<double>(length_)));
}

std::map<size_t, Tensor> Executable::Caches() const {
  std::map<size_t, Tensor> contents;
  for (const auto& [argument, cache] : caches_)
    contents[argument] =
        Extract({cache.first, cache.second.dtype(), Layout::Dense(cache.second.shape())});
  return contents;
}

void Executable::Start(const std::vector<Tensor>& inputs, Observer observer) {
  next_step_ = 0;
  arguments_ = inputs;
  observer_ = std::move(observer);
  if (graph_.growth) StartCaches(*graph_.growth);
  for (const NodeId id : inputs_) {
    buffers_[id] = arguments_[std::get<Input>(graph_.nodes[id].op).index].data<std::byte>();
    Observe(id, observer_);
  }
}

bool Executable::Step() {
  if (next_step_ == steps_.size()) return false;
  const Planned& step = steps_[next_step_++];
  ExposeOnly(step);
  Execute(step);
  Observe(step.node, observer_);
  return true;
}

Outputs Executable::Finish() {
  while (Step()) continue;
  ASAN_UNPOISON_MEMORY_REGION(arena_.get(), arena_bytes_);
  Outputs outputs;
  for (const View& result : graph_.results) {
    const bool stays =
        goes_on_ && !observer_ && std::holds_alternative<Append>(graph_.nodes[result.node].op);
    outputs.results.push_back(stays ? Tensor() : Extract(result));
  }
  for (const auto& [index, view] : graph_.mutated_inputs)
    outputs.mutated_inputs[index] = Extract(view);
  arguments_.clear();
  observer_ = {};
  return outputs;
}

std::set<std::string> Executable::KeysOfSteps() const {
  std::set<std::string> keys;
  for (const Planned& step : steps_) {
    for (const Label& label : graph_.nodes[step.node].labels) keys.insert(label.key);
  }
  return keys;
}

Costs Executable::Measure(const std::vector<Tensor>& inputs, int runs) {
  using Clock = std::chrono::steady_clock;
  Start(inputs, {});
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
  std::set<const void*> packed;
  for (size_t i = 0; i < steps_.size(); ++i) {
    if (packed.insert(steps_[i].kernel.packed).second)
      costs.constant_bytes += steps_[i].kernel.packed_bytes;
    std::ranges::sort(seconds[i]);
    costs.steps.push_back(CostOf(graph_.nodes[steps_[i].node], steps_[i].kernel));
    costs.steps.back().seconds = seconds[i].at(runs / 2);
  }
  return costs;
}

// AddressSanitizer cannot see inside an arena unless it is told. In other builds this is nothing.
void Executable::ExposeOnly(const Planned& step) const {
  ASAN_POISON_MEMORY_REGION(arena_.get(), arena_bytes_);
  const auto expose = [&](NodeId id) {
    if (const std::optional<Home>& home = graph_.nodes[id].home) id = home->node;
    const Node& node = graph_.nodes[id];
    if (buffers_[id] != nullptr)
      ASAN_UNPOISON_MEMORY_REGION(buffers_[id], node.size() * SizeOf(node.dtype));
  };
  expose(step.node);
  for (const View& input : graph_.nodes[step.node].inputs) expose(input.node);
  ASAN_UNPOISON_MEMORY_REGION(step.scratch, ScratchBytes(step.kernel));
}

void Executable::Execute(const Planned& step) {
  const Node& node = graph_.nodes[step.node];
  if (node.size() == 0) return;
  operands_.clear();
  for (const View& input : node.inputs) operands_.push_back(buffers_[input.node]);
  step.kernel.run({operands_, buffers_[step.node], step.scratch, pool_,
                   step.scratch + Aligned(step.kernel.scratch_bytes),
                   Aligned(step.kernel.workspace_bytes)});
}

void Executable::Observe(NodeId id, const Observer& observer) const {
  const Node& node = graph_.nodes[id];
  if (!observer || node.labels.empty()) return;
  if (!node.home) {
    Show(node, buffers_[id], observer);
    return;
  }
  const int64_t columns = node.shape.back();
  const Layout there = {{node.size() / columns, columns}, {node.home->pitch, 1}};
  const Tensor dense = Extract(buffers_[id], node.dtype, there);
  if (Show(node, dense.data<std::byte>(), observer)) Insert(dense, buffers_[id], there);
}

bool Executable::Show(const Node& node, std::byte* buffer, const Observer& observer) const {
  bool has_changed = false;
  for (const Label& label : node.labels) {
    const Tensor value = Extract(buffer, node.dtype, InUse(label.layout));
    const std::optional<Tensor> replacement = observer(label.key, value);
    if (!replacement) continue;
    if (!label.owns_buffer) {
      throw std::invalid_argument(Format("{} has no memory of its own to replace", label.key));
    }
    if (replacement->dtype() != value.dtype() || replacement->shape() != value.shape()) {
      throw std::invalid_argument(Format("{} cannot replace {}, which is {}",
                                         Describe(*replacement), label.key, Describe(value)));
    }
    Insert(*replacement, buffer, InUse(label.layout));
    has_changed = true;
  }
  return has_changed;
}

Tensor Executable::Extract(const std::byte* buffer, DType dtype, const Layout& layout) const {
  Tensor tensor(dtype, layout.shape);
  StridedCopy(layout, dtype, Layout::Dense(layout.shape), dtype, target_)
      .Run(buffer, tensor.data<std::byte>(), *pool_);
  return tensor;
}

void Executable::Insert(const Tensor& tensor, std::byte* buffer, const Layout& layout) const {
  StridedCopy(Layout::Dense(layout.shape), tensor.dtype(), layout, tensor.dtype(), target_)
      .Run(tensor.data<std::byte>(), buffer, *pool_);
}

}  // namespace difftest::subject
