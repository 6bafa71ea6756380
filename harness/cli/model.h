#pragma once

#include <memory>

#include "harness/cli/commands.h"
#include "harness/reduce/reduce.h"
#include "harness/run.h"

namespace difftest::harness {

// A model or a case folder with its subject, as the options of `run` describe them.
class Model {
 public:
  // Throws InputError.
  Model(const Arguments& given, const Console& console);

  // In a child process where that is possible, so that a crash is a verdict. Gives the run's JSON.
  // See PrecisionOptions for `is_thorough`.
  Json Judge(bool measures_drift, bool is_thorough = false);

  std::optional<Finding> Reduce(const Quarry& quarry, double seconds);

 private:
  Arguments arguments_;
  bool may_fork_;
  std::vector<std::string> command_;
  bool is_case_;
  RunOptions options_;
  Program program_;
  std::unique_ptr<Subject> subject_;
};

}  // namespace difftest::harness
