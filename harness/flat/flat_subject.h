#pragma once

#include <functional>
#include <map>

#include "harness/flat/flatten.h"
#include "harness/subjects/subject.h"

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
  explicit FlatSubject(fuzz::Settings settings) : settings_(std::move(settings)) {}

  bool Accepts(const Function& function, const Op& op) const final;
  std::vector<std::string> Warnings() const override {
    return {warnings_.begin(), warnings_.end()};
  }
  Observations Run(const reference::Job& job, const std::set<std::string>& without_passes) final;

 protected:
  // By variable. Any may be missing, and there may be more than were asked for.
  using Values = std::map<size_t, Tensor>;
  using Loaded = std::function<Values()>;

  // Readies the case to be run, with `results` as its results. It outlives what this gives.
  virtual Loaded Load(const fuzz::Case& c, const fuzz::Refs& results,
                      const std::set<std::string>& without_passes) = 0;

  // For an engine that reads the job's own format.
  virtual Loaded LoadWhole(const reference::Job& /*job*/, const FlatProgram& flat,
                           const fuzz::Refs& results, const std::set<std::string>& without_passes) {
    return Load(flat.c, results, without_passes);
  }

  virtual bool takes_single_ops() const { return false; }

  const fuzz::Settings& settings() const { return settings_; }
  void Warn(const std::string& warning) { warnings_.insert(warning); }

 private:
  // Empty if it has the step's op and dtypes.
  std::string WhyUnsupported(const fuzz::Case& c, const fuzz::Step& step) const;
  Observations RunWhole(const reference::Job& job, const FlatProgram& flat,
                        const fuzz::Refs& exposed, const std::set<std::string>& without_passes);
  Observations RunOpByOp(FlatProgram flat);
  // With the reason for any result that is missing.
  std::pair<Values, std::string> RunAlone(const fuzz::Case& one);

  fuzz::Settings settings_;
  std::set<std::string> warnings_;
  // What each function last ran with. A run with passes off is to differ in nothing else.
  std::map<const Function*, fuzz::Refs> exposed_;
};

}  // namespace difftest::harness
