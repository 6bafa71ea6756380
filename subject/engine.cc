#include "subject/engine.h"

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

Engine::Engine(Program program, const Options& options)
    : Engine(std::make_shared<const Program>(std::move(program)), options) {}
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

void Engine::SetStandIn(StandIn stand_in) {
  state_->executable.reset();
  state_->stand_in = std::move(stand_in);
}

Outputs Engine::Run(const std::vector<Tensor>& inputs, const Observer& observer) {
  State& state = *state_;
  state.Check(inputs);
  if (auto signature = state.Signature(inputs); !state.executable || signature != state.signature) {
    state.executable.reset();
    Graph graph = Trace(*state.program, *state.function, state.weights, inputs,
                        {state.passes.Has(Pass::kChannelsLast), state.target, state.stand_in});
    const bool is_reusable = !graph.fits_only_its_inputs;
    state.rewrites = Optimize(graph, state.passes);
    const CompileOptions options = {.target = state.target,
                                    .pack_weights = state.passes.Has(Pass::kPackWeights),
                                    .reuse_memory = state.passes.Has(Pass::kReuseMemory)};
    state.executable =
        std::make_unique<Executable>(std::move(graph), options, state.pool, observer);
    state.signature = is_reusable ? std::optional(std::move(signature)) : std::nullopt;
  }
  return state.executable->Run(inputs, observer);
}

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

std::set<std::string> Ops() { return LoweredOps(); }

bool Supports(std::string_view op_name) {
  return FindLowering(op_name, false) != nullptr || FindLowering(op_name, true) != nullptr;
}

}  // namespace difftest::subject
