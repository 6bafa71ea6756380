#pragma once

#include <memory>
#include <optional>

#include "harness/judge/subject.h"
#include "ir/case/case.h"

namespace difftest::harness {

// The engine that a shell command starts, on the protocol of docs/reference/protocol.md. One child
// serves all of a process's subjects for that command. Throws InputError if it fails its handshake.
// This and the subject's runs throw HarnessFailure where a process or a file cannot be made.
std::unique_ptr<Subject> MakeExecSubject(const std::string& name, const std::string& command,
                                         const SubjectSettings& settings,
                                         std::optional<double> timeout);

}  // namespace difftest::harness
