#include "harness/subjects/live.h"

#include "harness/faults/fault_subject.h"

namespace difftest::harness {

std::unique_ptr<Subject> MakeLiveSubject(std::string_view name, const subject::Options& options) {
  constexpr std::string_view kFault = "fault:";
  if (name == "engine") return std::make_unique<EngineSubject>(options);
  if (!name.starts_with(kFault)) return nullptr;
  return std::make_unique<FaultSubject>(faults::Find(name.substr(kFault.size())), options);
}

}  // namespace difftest::harness
