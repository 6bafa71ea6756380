#pragma once

#include <functional>
#include <map>

#include "harness/inputs/flatten.h"
#include "harness/judge/subject.h"

namespace difftest::harness {

// An engine cannot run one of a case's steps.
class UnsupportedStep : public UnsupportedError {
 public:
  UnsupportedStep(const std::string& reason, size_t step) : UnsupportedError(reason), step_(step) {}

  size_t step() const { return step_; }

 private:
  size_t step_;
};

// Someone else's engine. It is given flat programs, and need return only what they return.
class FlatSubject : public Subject {
 public:
  explicit FlatSubject(SubjectSettings settings) : settings_(std::move(settings)) {}

  bool Accepts(const Function& function, const Op& op) const final;
  std::vector<std::string> Warnings() const override {
    return {warnings_.begin(), warnings_.end()};
  }
  // It shows the outputs, and what it was last told to go on showing.
  Observations Run(const reference::Job& job, const std::set<std::string>& without_passes) final;

  // Throws UnsupportedError for an op or a dtype that it lacks.
  FlatProgram Prepare(const reference::Job& job) const;
  Observations RunShowing(const reference::Job& job, const FlatProgram& flat, const Refs& exposed,
                          const std::set<std::string>& without_passes);
  // So that a run with passes off differs in nothing else.
  void GoOnShowing(const reference::Job& job, const Refs& exposed) {
    exposed_[job.function] = exposed;
  }
  bool has_run(const reference::Job& job) const { return exposed_.contains(job.function); }

  // An engine that compiles slowly may want to hear of so many cases before it is asked to run
  // them.
  virtual int batch_size() const { return 1; }
  virtual void Announce(const reference::Job& /*job*/, const FlatProgram& /*flat*/,
                        const Refs& /*results*/) {}
  virtual void EndBatch() {}

  virtual bool takes_single_ops() const { return false; }
  void Warn(const std::string& warning) { warnings_.insert(warning); }

  // By variable. Any may be missing, and there may be more than were asked for.
  using Values = std::map<size_t, Tensor>;
  using Loaded = std::function<Values()>;

 protected:
  // Readies the case to be run, with `results` as its results. It outlives what this gives.
  virtual Loaded Load(const Case& c, const Refs& results,
                      const std::set<std::string>& without_passes) = 0;

  // For an engine that reads the job's own format.
  virtual Loaded LoadWhole(const reference::Job& /*job*/, const FlatProgram& flat,
                           const Refs& results, const std::set<std::string>& without_passes) {
    return Load(flat.c, results, without_passes);
  }

  const SubjectSettings& settings() const { return settings_; }

 private:
  // Empty if it has the step's op and dtypes.
  std::string WhyUnsupported(const Case& c, const Step& step) const;
  Observations RunOpByOp(FlatProgram flat);
  // With the reason for any result that is missing.
  std::pair<Values, std::string> RunAlone(const Case& one);

  SubjectSettings settings_;
  std::set<std::string> warnings_;

  std::map<const Function*, Refs> exposed_;
};

}  // namespace difftest::harness
