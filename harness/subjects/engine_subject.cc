#include "harness/subjects/engine_subject.h"

#include <memory>

#include "harness/subjects/repeat.h"

namespace difftest::harness {

std::vector<std::string> EngineSubject::Passes() const {
  std::vector<std::string> enabled;
  if (options_.disabled_passes.contains("all")) return enabled;
  for (const subject::PassInfo& pass : subject::Passes()) {
    if (!options_.disabled_passes.contains(std::string(pass.name))) enabled.emplace_back(pass.name);
  }
  return enabled;
}

Observations EngineSubject::Run(const reference::Job& job,
                                const std::set<std::string>& without_passes) {
  return Repeat(repeat_, [&] { return RunOnce(job, without_passes); });
}

Observations EngineSubject::RunOnce(const reference::Job& job,
                                    const std::set<std::string>& without_passes) {
  subject::Options options = options_;
  options.disabled_passes.insert(without_passes.begin(), without_passes.end());
  Observations observations;
  subject::Engine engine = LoadEngine(job, options);
  engine.SetStandIn(
      {.results =
           [&](const Function& function, const Op& op, const std::vector<Datum>& operands) {
             return reference::RunAlone(*job.program, function, op, operands);
           },
       .note =
           [&](const Op& op, const std::vector<std::string>& keys, const std::string& lack) {
             const std::string cause = lack + "; LibTorch's value stands in";
             for (const std::string& key : keys) observations.stand_ins[key] = cause;
             if (keys.empty()) observations.lacking[&op] = cause;
           }});
  observations.outputs = engine.Run(job.inputs, [&](const std::string& key, const Tensor& value) {
    std::optional<Tensor> replacement = Replace(key, value);
    observations.values[key] = replacement.value_or(value);
    return replacement;
  });
  observations.reached = engine.Reached();
  return observations;
}

subject::Engine LoadEngine(const reference::Job& job, subject::Options options) {
  options.function = job.function->name;
  const std::shared_ptr<const Program> unowned(std::shared_ptr<void>(), job.program);
  subject::Engine engine(unowned, options);
  NamedTensors weights;
  for (size_t i = 0; i < job.weights.size(); ++i)
    weights[job.program->weights[i].name()] = job.weights[i];
  engine.BindWeights(weights);
  return engine;
}

}  // namespace difftest::harness
