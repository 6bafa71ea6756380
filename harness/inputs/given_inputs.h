#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "harness/inputs/prepare.h"
#include "ir/program.h"
#include "ir/tensor.h"
#include "ir/type.h"

namespace difftest::harness {

// The tensors of --inputs and --input, which remember what was asked of them.
class GivenInputs {
 public:
  // Throws InputError.
  GivenInputs(const Program& program, const std::vector<const Function*>& functions,
              const DataOptions& options);

  const std::string& path() const { return path_; }
  const std::vector<std::filesystem::path>& samples() const { return samples_; }

  // Undefined if there is none for that argument.
  Tensor Take(const Value& argument, std::optional<int> frame);
  // The same for a weight that is only the default of an input.
  Tensor Take(const Weight& weight);

  // The arguments that have a tensor of their own in a frame after the first, by name.
  const std::set<std::string>& given_by_frame() const { return given_by_frame_; }

  // Once all were asked for. Throws InputError if none was taken, or if one is left over while an
  // argument went without.
  void ReportUnused(std::vector<std::string>& warnings) const;

 private:
  std::string path_;
  std::vector<std::filesystem::path> samples_;
  NamedTensors tensors_;
  std::set<std::string> wanted_;
  std::set<std::string> given_by_frame_;
  std::set<std::string> missing_;
  std::set<std::string> missing_stems_;  // Their keys and names, without the frame.
};

// What `path` holds if it is a folder of samples, each with all of a run's inputs, in order; and
// else nothing. docs/reference/model-data.md says how one is told from a folder of arguments.
std::vector<std::filesystem::path> SamplesIn(const std::filesystem::path& path,
                                             const Function& function);

}  // namespace difftest::harness
