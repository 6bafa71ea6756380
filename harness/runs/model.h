#pragma once

#include <memory>

#include "harness/inputs/recording.h"
#include "harness/runs/host.h"
#include "harness/runs/language/gguf_run.h"
#include "harness/runs/recipe.h"
#include "harness/runs/record.h"
#include "harness/runs/reduce.h"

namespace difftest::harness {

// What a command wants of a run besides its verdicts.
struct RunExtras {
  bool measures_drift = false;
  bool is_thorough = false;  // See PrecisionOptions.
  std::string save = {};
};

// A model or a case folder with its subject, as a recipe describes them.
class Model {
 public:
  // Throws InputError.
  Model(const RunRecipe& recipe, const Host& host);
  // A call that the Python package has just recorded. Nothing can repeat it.
  Model(const RecordedFiles& files, int threads, Diagnosing diagnosing);

  // Those that the recipe's path stands for.
  std::vector<std::filesystem::path> files() const { return {program_.path, options_.data.inputs}; }

  // In a child process where that is possible, so that a crash is a verdict.
  RunRecord Judge(const RunExtras& extras = {});

  std::optional<Finding> Reduce(const WantedFailure& wanted, double seconds);

 private:
  void OpenCase(const CaseFolder& folder, const Host& host);
  void OpenGguf(const RunRecipe& given);
  void OpenLanguageModel();
  void MakeSubject();
  void OpenRecording(const RecordedFiles& files);
  RunResult Run();
  RunRecord NewRecord() const;

  RunRecipe recipe_;  // With a case's settings where no option is given.
  Words command_;
  bool may_fork_ = false;
  bool is_case_ = true;
  RunOptions options_;
  reference::Profile given_profile_;  // See Plan.
  Program program_;                   // Of a GGUF file it has only the path.
  std::optional<GgufOptions> gguf_;
  Prompt prompt_;
  std::unique_ptr<Subject> subject_;
};

}  // namespace difftest::harness
