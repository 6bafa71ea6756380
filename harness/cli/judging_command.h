#pragma once

#include "harness/cli/command.h"
#include "harness/runs/recipe.h"

namespace difftest::harness {

// What `run` and `replay` share: they judge a model, record the run, and print it.
class JudgingCommand : public Command {
 protected:
  ExitStatus JudgeAndPrint(const RunRecipe& recipe, const std::string& save = "");
};

}  // namespace difftest::harness
