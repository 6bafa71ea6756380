#pragma once

#include <set>
#include <string>

#include "harness/inputs/recording.h"
#include "harness/judge/subject.h"

namespace difftest::harness {

// What a Python function gave. Its outputs are judged at the end, and not at their ops, since a
// kernel need not compute one from another.
class RecordedSubject : public Subject {
 public:
  // Throws InputError.
  RecordedSubject(const RecordedFiles& files, Recording recording);

  std::string name() const override { return std::string(kPythonPrefix) + recording_.subject; }
  std::string version() const override { return "PyTorch " + recording_.pytorch; }
  bool is_live() const override { return false; }
  reference::Profile profile() const override { return recording_.DeclaredProfile(); }
  Observations Run(const reference::Job& job, const std::set<std::string>& without_passes) override;

  const Recording& recording() const { return recording_; }
  // What the reference gave in PyTorch.
  Observations OfPyTorch(const Function& function) const;
  // Later runs do not show these values.
  void Withhold(std::set<std::string> keys) { withheld_ = std::move(keys); }

 private:
  Observations Observed(NamedTensors values, const Function& function) const;

  Recording recording_;
  std::string path_;
  NamedTensors values_;
  NamedTensors of_pytorch_;
  std::set<std::string> withheld_;
};

}  // namespace difftest::harness
