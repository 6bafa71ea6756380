#include "subject/engine.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "ir/format.h"
#include "subject/kernels/simd.h"
#include "subject/lowering/registry.h"
#include "subject/lowering/tracer.h"
#include "subject/passes/caches.h"
#include "subject/passes/passes.h"
#include "subject/runtime/executable.h"
#include "subject/runtime/thread_pool.h"

namespace difftest::subject {

struct Engine::State {
  State(std::shared_ptr<const Program> source, const Options& options)
      : program(std::move(source)),
        function(&program->Entry(options.function)),
        passes(options.disabled_passes),
        target(FindSimdTarget(options.simd)),
        pool(options.threads) {
    for (const Weight& weight : program->weights) weights.push_back(weight.data);
  }

  const Value& Argument(size_t i) const { return function->values[function->body.arguments[i]]; }

  const Growth* growth() const {
    return executable && executable->growth() ? &*executable->growth() : nullptr;
  }
  bool IsCache(size_t i) const { return growth() != nullptr && growth()->caches.contains(i); }
  bool IsMask(size_t i) const { return growth() != nullptr && growth()->masks.contains(i); }
  bool GoesOn(const std::vector<Tensor>& inputs) const {
    return growth() != nullptr &&
           std::ranges::none_of(growth()->caches, [&](size_t i) { return inputs[i].defined(); });
  }

  // One like `mask`, for so many keys.
  static Tensor MaskOf(const Tensor& mask, int64_t keys) {
    Shape shape(std::max<size_t>(mask.shape().size(), 1), 1);
    shape.back() = keys;
    return Tensor::Full(mask.dtype(), shape, 1);
  }

  std::map<size_t, Tensor> Caches() const {
    if (growth() == nullptr) return {};
    std::map<size_t, Tensor> held = executable->Caches();
    for (const size_t i : growth()->masks)
      held[i] = MaskOf(first_inputs[i], executable->held_length() + growth()->step);
    return held;
  }

  void Check(const std::vector<Tensor>& inputs) const {
    if (inputs.size() != function->body.arguments.size()) {
      throw InputError(Format("{} takes {} inputs, not {}", function->name,
                              function->body.arguments.size(), inputs.size()));
    }
    const bool goes_on = GoesOn(inputs);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (goes_on && !inputs[i].defined() && (IsCache(i) || IsMask(i))) continue;
      const Type& type = Argument(i).type;
      const bool fits = type.is_tensor() ? type.Admits(inputs[i].dtype(), inputs[i].shape())
                                         : inputs[i].shape().empty();
      if (!fits || !inputs[i].defined()) {
        throw InputError(Format("input {} is {}, which is no {}", Argument(i).name,
                                Describe(inputs[i]), type.text));
      }
    }
  }

  // Whether the code of the last run serves for that input.
  bool Serves(size_t i, const Tensor& given, int64_t length) const {
    const Tensor& first = first_inputs[i];
    if (IsMask(i)) return !given.defined() || given == MaskOf(first, length + growth()->step);
    if (first.defined()) return given == first;
    const Shape shape = IsCache(i) ? WithLength(first.shape(), length) : first.shape();
    return !given.defined() || (given.dtype() == first.dtype() && given.shape() == shape);
  }

  bool Serves(const std::vector<Tensor>& inputs) const {
    if (!executable || !is_reusable) return false;
    int64_t length = 0;
    if (growth() != nullptr) {
      const Shape& cache = inputs[*growth()->caches.begin()].shape();
      length = cache.size() < 2 ? executable->held_length() : cache.end()[-2];
      if (length > growth()->capacity) return false;
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!Serves(i, inputs[i], length)) return false;
    }
    return true;
  }

  // The program for caches of any length, if it has some and allows that.
  std::optional<Graph> Growing(const Graph& fixed, std::vector<Tensor> inputs) {
    std::optional<Growth> found =
        passes.Has(Pass::kAppendInPlace) ? FindCaches(fixed) : std::nullopt;
    if (!found) return std::nullopt;
    const int64_t keys = inputs[*found->caches.begin()].shape().end()[-2] + found->step;
    for (const size_t i : fixed.settled_inputs) {
      if (inputs[i] != MaskOf(inputs[i], keys)) continue;
      found->masks.insert(i);
      inputs[i] = MaskOf(inputs[i], found->capacity + found->step);
    }
    for (const size_t i : found->caches) {
      inputs[i] =
          Tensor(inputs[i].dtype(), WithLength(inputs[i].shape(), found->capacity), nullptr);
    }
    try {
      Graph graph = Trace(*program, *function, weights, inputs,
                          {passes.Has(Pass::kChannelsLast), target, {}, found});
      rewrites = Optimize(graph, passes);
      return graph;
    } catch (const std::runtime_error&) {
      return std::nullopt;  // It has traced at the given length, so it is the growth that fails.
    }
  }

  // Compiles, unless the code of the last run serves. Gives the inputs to run on.
  std::vector<Tensor> Prepare(std::vector<Tensor> inputs, const Observer& observer) {
    Check(inputs);
    if (Serves(inputs)) return inputs;
    if (GoesOn(inputs)) {
      for (auto& [i, held] : Caches()) inputs[i] = inputs[i].defined() ? inputs[i] : held;
    }
    executable.reset();
    ++compilations;
    Graph graph = Trace(*program, *function, weights, inputs,
                        {passes.Has(Pass::kChannelsLast), target, stand_in});
    is_reusable = !graph.has_settled_floats;
    first_inputs.clear();
    for (size_t i = 0; const Tensor& x : inputs) {
      const bool matters = !Argument(i).type.is_tensor() || graph.settled_inputs.contains(i);
      first_inputs.push_back(matters && is_reusable ? x.Clone()
                                                    : Tensor(x.dtype(), x.shape(), nullptr));
      ++i;
    }
    if (std::optional<Graph> growing = Growing(graph, inputs)) {
      graph = *std::move(growing);
    } else {
      rewrites = Optimize(graph, passes);
    }
    const int64_t length =
        graph.growth ? inputs[*graph.growth->caches.begin()].shape().end()[-2] : 0;
    const CompileOptions options = {.target = target,
                                    .pack_weights = passes.Has(Pass::kPackWeights),
                                    .reuse_memory = passes.Has(Pass::kReuseMemory)};
    executable = std::make_unique<Executable>(std::move(graph), options, pool, observer, length);
    return inputs;
  }

  Executable& Running() const {
    if (!executable) throw std::logic_error("no run has been started");
    return *executable;
  }

  std::shared_ptr<const Program> program;
  const Function* function;
  PassSet passes;
  SimdTarget target;
  ThreadPool pool;
  std::vector<Tensor> weights;
  std::optional<StandIn> stand_in;
  // Those that it was compiled for. They have elements only if the code depends on those.
  std::vector<Tensor> first_inputs;
  bool is_reusable = false;
  int compilations = 0;
  std::unique_ptr<Executable> executable;
  std::set<std::string_view> rewrites;
};

Engine::Engine(Program program, const Options& options) {
  const auto own = std::make_shared<Program>(std::move(program));
  state_ = std::make_unique<State>(own, options);
  for (Weight& weight : own->weights) weight.data = {};  // So that they can be released.
}

Engine::Engine(std::shared_ptr<const Program> program, const Options& options)
    : state_(std::make_unique<State>(std::move(program), options)) {}
Engine::Engine(Engine&&) noexcept = default;
Engine& Engine::operator=(Engine&&) noexcept = default;
Engine::~Engine() = default;

void Engine::BindWeights(const NamedTensors& weights) {
  state_->executable.reset();
  for (size_t i = 0; const Weight& weight : state_->program->weights) {
    for (const std::string& name : weight.names) {
      const auto found = weights.find(name);
      if (found == weights.end()) continue;
      if (found->second.dtype() != weight.dtype || found->second.shape() != weight.shape) {
        throw InputError(Format("weight '{}' is {}, but the model needs {}", name,
                                Describe(found->second), Describe(weight.dtype, weight.shape)));
      }
      state_->weights[i] = found->second;
    }
    ++i;
  }
}

void Engine::ReleaseWeights() { std::ranges::fill(state_->weights, Tensor()); }

void Engine::SetStandIn(StandIn stand_in) {
  state_->executable.reset();
  state_->stand_in = std::move(stand_in);
}

Outputs Engine::Run(const std::vector<Tensor>& inputs, const Observer& observer) {
  const std::vector<Tensor> arguments = state_->Prepare(inputs, observer);
  return state_->executable->Run(arguments, observer);
}

std::map<size_t, Tensor> Engine::Caches() const { return state_->Caches(); }

int Engine::compilations() const { return state_->compilations; }

std::set<std::string> Engine::Start(const std::vector<Tensor>& inputs, Observer observer) {
  const std::vector<Tensor> arguments = state_->Prepare(inputs, observer);
  state_->executable->Start(arguments, std::move(observer));
  return state_->executable->KeysOfSteps();
}

bool Engine::Step() { return state_->Running().Step(); }

Outputs Engine::Finish() { return state_->Running().Finish(); }

Costs Engine::Measure(const std::vector<Tensor>& inputs, int runs) {
  Run(inputs);
  return state_->executable->Measure(inputs, runs);
}

std::set<std::string_view> Engine::Reached() const {
  std::set<std::string_view> names = state_->rewrites;
  if (state_->executable)
    names.insert(state_->executable->reached().begin(), state_->executable->reached().end());
  return names;
}

void Validate(const Options& options) {
  const PassSet passes(options.disabled_passes);
  FindSimdTarget(options.simd);
}

ValueSizes SizesOfValues(const Program& program, const Function& function,
                         const std::vector<Tensor>& inputs) {
  ValueSizes sizes;
  for (const Node& node : TraceShapes(program, function, inputs).nodes) {
    if (node.inputs.empty()) continue;
    auto bytes = static_cast<double>(SizeOf(node.dtype));
    for (const int64_t side : node.shape) bytes *= static_cast<double>(side);
    sizes.total_bytes += node.labels.empty() ? 0 : bytes;
    sizes.largest_bytes = std::max(sizes.largest_bytes, bytes);
  }
  return sizes;
}

std::set<std::string> Ops() { return LoweredOps(); }

bool Supports(std::string_view op_name) {
  return FindLowering(op_name, false) != nullptr || FindLowering(op_name, true) != nullptr;
}

}  // namespace difftest::subject
