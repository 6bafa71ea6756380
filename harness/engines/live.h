#pragma once

#include <memory>
#include <optional>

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

}  // namespace difftest::harness
