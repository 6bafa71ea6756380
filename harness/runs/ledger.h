#pragma once

#include <set>
#include <string>
#include <vector>

#include "harness/runs/run.h"

namespace difftest::harness {

// Enters what was judged of each function, frame and sample in a run's result.
class Ledger {
 public:
  struct Sample {
    bool is_first = true;
    std::string name = {};  // Empty if there is only one.
  };

  Ledger(RunResult& result, const Subject& subject, const RunOptions& options)
      : result_(result), subject_(subject), options_(options) {}

  void Add(const reference::Job& job, const Observations& observations, const Judgement& judgement,
           const Sample& sample);
  void AddRows(std::vector<OpResult> rows, const Sample& sample);
  void LeaveUndecided() { outputs_are_decided_ = false; }
  void WarnOfUnusedValues();
  // Gives the result its verdict.
  void Close(const Program& program);

  // The tensors are kept only if they are to be saved.
  const NamedTensors& observed() const { return observed_; }

 private:
  void KeepValues(const reference::Job& job, const Observations& observations,
                  const Judgement& judgement);
  void WarnOfWhatProvesLittle(const reference::Job& job, const Judgement& judgement);

  RunResult& result_;
  const Subject& subject_;
  const RunOptions& options_;
  NamedTensors observed_;
  std::set<std::string> used_keys_;
  bool outputs_are_decided_ = true;
};

}  // namespace difftest::harness
