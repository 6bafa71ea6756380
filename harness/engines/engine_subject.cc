#include "harness/engines/engine_subject.h"

#include <algorithm>
#include <memory>

#include "harness/base/supervisor.h"

namespace difftest::harness {
namespace {

// LibTorch stands in for the ops that it lacks. `observations` is told of them when it compiles.
subject::Engine LoadWithStandIns(const reference::Job& job, const subject::Options& options,
                                 Observations& observations) {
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
  return engine;
}

class EngineStream : public Stream {
 public:
  EngineStream(std::shared_ptr<subject::Engine> engine, const std::vector<Tensor>& inputs,
               const subject::Observer& replace)
      : engine_(std::move(engine)) {
    to_come_ = engine_->Start(inputs, [this, replace](const std::string& key, const Tensor& value) {
      std::optional<Tensor> replacement = replace(key, value);
      ready_[key] = replacement.value_or(value);
      to_come_.erase(key);
      shown_bytes_ += value.bytes().size();
      return replacement;
    });
  }

  std::optional<Tensor> Take(const std::string& key) override {
    if (to_come_.contains(key)) {
      Advance([&] {
        // Each side's threads spin for a while after its turn, so the turns must not be too short.
        constexpr size_t kLeastBytes = size_t{8} << 20;
        const size_t enough = shown_bytes_ + kLeastBytes;
        while ((to_come_.contains(key) || shown_bytes_ < enough) && engine_->Step()) continue;
      });
    }
    const auto entry = ready_.extract(key);
    return entry ? std::optional(entry.mapped()) : std::nullopt;
  }

  const Outputs& outputs() override {
    if (!std::exchange(has_ended_, true)) Advance([&] { outputs_ = engine_->Finish(); });
    return outputs_;
  }

  double seconds() const override { return spent_; }

 private:
  template <typename Work>
  void Advance(const Work& work) {
    const Running running(Side::kSubject);
    const auto start = Clock::now();
    try {
      work();
    } catch (const std::exception& error) {
      ThrowIfShortage(error);
      throw BrokenStream{error.what()};
    }
    spent_ += SecondsSince(start);
  }

  std::shared_ptr<subject::Engine> engine_;
  std::set<std::string> to_come_;
  NamedTensors ready_;  // The engine's order is nearly the program's, so few wait here.
  size_t shown_bytes_ = 0;
  Outputs outputs_;
  bool has_ended_ = false;
  double spent_ = 0;
};

}  // namespace

reference::Profile EngineSubject::profile() const {
  if (std::ranges::count(Passes(), subject::kWinogradPass) == 0) return {};
  return {.winograd_tile = 2, .winograd_channels = subject::kWinogradChannels};
}

subject::Options EngineSubject::OptionsWithout(const std::set<std::string>& passes) const {
  subject::Options options = options_;
  options.disabled_passes.insert(passes.begin(), passes.end());
  return options;
}

std::pair<std::shared_ptr<subject::Engine>, std::vector<Tensor>> EngineSubject::EngineFor(
    const reference::Job& job, const std::set<std::string>& without_passes,
    Observations& observations) {
  std::optional<Decoding> last = std::exchange(decoding_, std::nullopt);
  const bool follows = last && last->function == job.function && last->frame + 1 == job.frame &&
                       last->without_passes == without_passes && last->engine.use_count() == 1;
  const std::map<size_t, Tensor> caches =
      follows ? last->engine->Caches() : std::map<size_t, Tensor>();
  std::vector<Tensor> inputs = job.inputs;
  const auto is_given = [&](const auto& cache) { return cache.second == job.inputs[cache.first]; };
  std::shared_ptr<subject::Engine> engine;
  if (last && !caches.empty() && std::ranges::all_of(caches, is_given)) {
    engine = last->engine;
    for (const auto& [argument, cache] : caches) inputs[argument] = {};
  } else {
    engine = std::make_shared<subject::Engine>(
        LoadWithStandIns(job, OptionsWithout(without_passes), observations));
  }
  if (job.frame) decoding_ = {job.function, *job.frame, without_passes, engine};
  return {engine, inputs};
}

Observations EngineSubject::Start(const reference::Job& job,
                                  const std::set<std::string>& without_passes) {
  if (!streams()) return Run(job, without_passes);
  const Running running(Side::kSubject);
  Observations observations;
  observations.restart = [this, &job, without_passes] { return Start(job, without_passes); };
  const auto [engine, inputs] = EngineFor(job, without_passes, observations);
  observations.stream = std::make_shared<EngineStream>(
      engine, inputs,
      [this](const std::string& key, const Tensor& value) { return Replace(key, value); });
  return observations;
}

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
  return Repeat(job, repeat_, [&] { return RunOnce(job, without_passes); });
}

Observations EngineSubject::RunOnce(const reference::Job& job,
                                    const std::set<std::string>& without_passes) {
  Observations observations;
  const auto [engine, inputs] = EngineFor(job, without_passes, observations);
  observations.outputs = engine->Run(inputs, [&](const std::string& key, const Tensor& value) {
    std::optional<Tensor> replacement = Replace(key, value);
    observations.values[key] = replacement.value_or(value);
    return replacement;
  });
  observations.reached = engine->Reached();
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
