#pragma once

#include "harness/judge/result.h"
#include "harness/judge/subject.h"
#include "ir/error.h"

// The rows of a function that never came before the judge.
namespace difftest::harness {

// Why the op cannot run; empty if its name is known to both sides.
std::string WhyUnsupported(const Op& op, bool in_subject);

// Of the op that `error` names, and of every other that a side does not know.
std::vector<OpResult> UnsupportedRows(const Program& program, const Function& entry,
                                      Subject& subject, const UnsupportedError& error);

// One row for all of a function, where no op can be named.
OpResult FunctionRow(const Function& function, Verdict verdict, const std::string& cause);

}  // namespace difftest::harness
