#pragma once

#include "harness/engines/engine_subject.h"
#include "harness/engines/faults/fault.h"

namespace difftest::harness {

// Our engine with one fault planted around it: the kernels are the ones that ship. It runs a
// program that the fault concerns without fusion, so that every op has a value to replace.
class FaultSubject : public EngineSubject {
 public:
  FaultSubject(const faults::Fault& fault, const subject::Options& options, int repeat = 1)
      : EngineSubject(options, repeat), fault_(&fault) {}

  std::string name() const override { return "fault:" + fault_->name; }
  bool streams() const override { return false; }
  std::vector<std::string> Warnings() const override;

 protected:
  Observations RunOnce(const reference::Job& job,
                       const std::set<std::string>& without_passes) override;

 private:
  const faults::Fault* fault_;
  bool has_struck_ = false;
};

}  // namespace difftest::harness
