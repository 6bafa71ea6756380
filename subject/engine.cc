#include "subject/engine.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "ir/format.h"
#include "subject/kernels/simd.h"
#include "subject/lowering/registry.h"
#include "subject/lowering/tracer.h"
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

  void Check(const std::vector<Tensor>& inputs) const {
    if (inputs.size() != function->body.arguments.size()) {
      throw InputError(Format("{} takes {} inputs, not {}", function->name,
                              function->body.arguments.size(), inputs.size()));
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Type& type = Argument(i).type;
      const bool fits = type.is_tensor() ? type.Admits(inputs[i].dtype(), inputs[i].shape())
                                         : inputs[i].shape().empty();
      if (!fits || !inputs[i].defined()) {
        throw InputError(Format("input {} is {}, which is no {}", Argument(i).name,
                                Describe(inputs[i]), type.text));
      }
    }
  }

  // What the compiled code depends on: the tensors' types and the numbers' values.
  std::vector<std::string> Signature(const std::vector<Tensor>& inputs) const {
    std::vector<std::string> parts;
    for (size_t i = 0; i < inputs.size(); ++i) {
      parts.push_back(Describe(inputs[i]));
      if (!Argument(i).type.is_tensor())
        parts.emplace_back(inputs[i].data<char>(), inputs[i].bytes().size());
    }
    return parts;
  }

  // Compiles, unless the code of the last run serves.
  void Prepare(const std::vector<Tensor>& inputs, const Observer& observer) {
    Check(inputs);
    std::vector<std::string> wanted = Signature(inputs);
    if (executable && wanted == signature) return;
    executable.reset();
    Graph graph = Trace(*program, *function, weights, inputs,
                        {passes.Has(Pass::kChannelsLast), target, stand_in});
    const bool is_reusable = !graph.fits_only_its_inputs;
    rewrites = Optimize(graph, passes);
    const CompileOptions options = {.target = target,
                                    .pack_weights = passes.Has(Pass::kPackWeights),
                                    .reuse_memory = passes.Has(Pass::kReuseMemory)};
    executable = std::make_unique<Executable>(std::move(graph), options, pool, observer);
    signature = is_reusable ? std::optional(std::move(wanted)) : std::nullopt;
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
  std::optional<std::vector<std::string>> signature;  // Empty if the code serves no other run.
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
  state_->Prepare(inputs, observer);
  return state_->executable->Run(inputs, observer);
}

std::set<std::string> Engine::Start(const std::vector<Tensor>& inputs, Observer observer) {
  state_->Prepare(inputs, observer);
  state_->executable->Start(inputs, std::move(observer));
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
