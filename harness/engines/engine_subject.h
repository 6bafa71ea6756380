#pragma once

#include <functional>
#include <utility>

#include "harness/judge/subject.h"
#include "subject/engine.h"

namespace difftest::harness {

// Our own engine, as it ships.
class EngineSubject : public Subject {
 public:
  explicit EngineSubject(subject::Options options, int repeat = 1)
      : options_(std::move(options)), repeat_(repeat) {}

  std::string name() const override { return "engine"; }
  bool is_ours() const override { return true; }
  bool Supports(std::string_view op_name) const override { return subject::Supports(op_name); }
  // LibTorch stands in for an op that it lacks.
  bool Accepts(const Function& /*function*/, const Op& /*op*/) const override { return true; }
  std::vector<std::string> Passes() const override;
  reference::Profile profile() const override;
  Observations Run(const reference::Job& job, const std::set<std::string>& without_passes) final;
  bool streams() const override { return repeat_ == 1; }
  Observations Start(const reference::Job& job, const std::set<std::string>& without_passes) final;

 protected:
  subject::Options OptionsWithout(const std::set<std::string>& passes) const;
  virtual Observations RunOnce(const reference::Job& job,
                               const std::set<std::string>& without_passes);
  // Lets a test plant a fault: the engine goes on from what this returns.
  virtual std::optional<Tensor> Replace(const std::string& /*key*/, const Tensor& /*value*/) {
    return std::nullopt;
  }

 private:
  // An engine that keeps caches serves the frames after its own too.
  struct Decoding {
    const Function* function;
    int frame;
    std::set<std::string> without_passes;
    std::shared_ptr<subject::Engine> engine;
  };

  // An engine for the job, and the inputs that it does not hold already.
  std::pair<std::shared_ptr<subject::Engine>, std::vector<Tensor>> EngineFor(
      const reference::Job& job, const std::set<std::string>& without_passes,
      Observations& observations);

  subject::Options options_;
  int repeat_;
  std::optional<Decoding> decoding_;
};

// An engine with the job's function and weights. The job's program has to outlive it.
subject::Engine LoadEngine(const reference::Job& job, subject::Options options);

// Runs a subject so many times, and gives the first run that differs from the very first, or else
// that one. It notes which values changed.
// If the profile lets its order vary, only a run that is wrong counts as different.
Observations Repeat(const reference::Job& job, int count, const std::function<Observations()>& run);

}  // namespace difftest::harness
