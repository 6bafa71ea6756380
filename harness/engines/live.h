#pragma once

#include <memory>
#include <optional>
#include <string>

#include "harness/judge/subject.h"
#include "ir/case/case.h"

namespace difftest::harness {

inline bool IsDump(std::string_view subject) { return subject.starts_with("dump:"); }

inline bool IsOurs(std::string_view subject) {
  return subject == "engine" || subject.starts_with("fault:");
}

// Throws InputError unless the name has the form of a subject that can run any program.
void CheckLiveName(std::string_view name);

// Such a subject, by its name. `timeout` is the user's, if any, and covers the start of a child
// process. Throws InputError.
std::unique_ptr<Subject> MakeLiveSubject(const std::string& name, const SubjectSettings& settings,
                                         std::optional<double> timeout = {});

// The engine that a shell command starts, on the protocol of docs/reference/protocol.md. One child
// serves all of a process's subjects for that command. Throws InputError if it fails its handshake.
// This and the subject's runs throw HarnessFailure where a process or a file cannot be made.
std::unique_ptr<Subject> MakeExecSubject(const std::string& name, const std::string& command,
                                         const SubjectSettings& settings,
                                         std::optional<double> timeout);

// A store may come from anywhere, and a subject's name in it may be a command. Only one that this
// user has given before is run on a store's word.

// Notes that the user gave this subject. It does nothing where there is no home to write to.
void Trust(const std::string& subject);

// Throws InputError if the subject starts a command that the user has not given.
void CheckTrusted(const std::string& subject);

}  // namespace difftest::harness
