#pragma once

#include <memory>

#include "harness/subjects/subject.h"
#include "subject/engine.h"

namespace difftest::harness {

// A subject that can run any program, by its name: `engine` or `fault:NAME`. Null for a name of
// another form. Throws InputError for a fault that does not exist.
std::unique_ptr<Subject> MakeLiveSubject(std::string_view name, const subject::Options& options);

}  // namespace difftest::harness
