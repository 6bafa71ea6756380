#pragma once

#include <string>

#include "harness/base/fields.h"

namespace difftest::harness {

// Where and with what a run was made.
struct Environment {
  std::string time;  // UTC, in ISO 8601.
  std::string difftest_version;
  std::string libtorch_version;
  std::string cpu;
  std::string git_commit;  // Of the repository around the working folder; empty outside one.
};

Environment DescribeEnvironment();

// The hash of a revision such as HEAD~1 or main; empty if git knows none of that name here.
std::string GitCommit(const std::string& revision);

void ListFields(Fields& fields, Environment& environment);

}  // namespace difftest::harness
